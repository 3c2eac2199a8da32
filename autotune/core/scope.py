"""The chips that a command is about, and the rates that they are modelled with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cost.machine import Machine, machine_for
from search_spaces.platforms import Platform, load_platform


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
        named = not self.socs or any(platform.name == soc for platform in self.platforms)
        return named and self.cores in (None, cores)
