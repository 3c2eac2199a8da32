"""The chips that a command is about, and the rates that they are modelled with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from autotune.core.case import Case
from cost.machine import Machine, machine_for
from results_db.facts import StoredProblem
from search_spaces.fields import restore_problem
from search_spaces.platforms import Platform, load_platform, soc_name_in
from search_spaces.registry import load_operator
from search_spaces.releases import LATEST


@dataclass(frozen=True)
class Scope:
    socs: Sequence[str] = ()  # Names or platform files.
    cores: int | None = None
    machine_of: Callable[[Platform], Machine] = machine_for

    @cached_property
    def platforms(self) -> list[Platform]:
        return [load_platform(soc, self.cores) for soc in self.socs]

    @property
    def is_narrowed(self) -> bool:
        return bool(self.socs) or self.cores is not None

    def covers(self, soc: str, cores: int) -> bool:
        """For what is stored: every chip, unless the user named some."""
        wanted = (soc_name_in(LATEST, platform.name) for platform in self.platforms)
        named = not self.socs or soc_name_in(LATEST, soc) in wanted
        return named and self.cores in (None, cores)

    def case_of(self, stored: StoredProblem) -> Case:
        problem = restore_problem(load_operator(stored.op).problem_type, stored.fields)
        return Case(stored.op, problem, self.machine_of(stored.platform))
