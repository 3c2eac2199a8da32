"""The whole repository, each problem with all that bears on its verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from autotune.core.baselines import bank_address, imported_incumbent
from autotune.core.case import Case
from autotune.core.judging import Docket, Policy
from autotune.core.scope import Scope
from results_db import Repository
from results_db.banks import Bank
from results_db.facts import BankEntry
from results_db.repository import Knowledge
from search_spaces.fields import restore_problem
from search_spaces.registry import load_operator

Address = tuple[Bank, str]
_NOTHING_KNOWN = Knowledge()


class Item(NamedTuple):
    name: str
    guessed: tuple[str, ...]
    docket: Docket
    address: Address | None  # None where CANN reads no bank.

    @property
    def label(self) -> str:
        case = self.docket.case
        return f"{self.name} ({case.op} on {case.platform.name})"

    def without_results(self) -> "Item":
        """The problem and its baseline alone, in a tenth of the memory."""
        return self._replace(docket=replace(self.docket, known=_NOTHING_KNOWN))


class Winner(NamedTuple):
    item: Item
    tiling: Any
    measured: bool


def served_winner(item: Item) -> Winner | None:
    if (standing := item.docket.served()) is None or standing.winner is None:
        return None
    tiling = item.docket.case.read(standing.winner.tiling)
    return Winner(item, tiling, standing.measured is not None)


def imported_by_address(repository: Repository) -> dict[Address, list[BankEntry]]:
    entries = defaultdict(list)
    for entry in repository.all_imported():
        entries[Bank(entry.soc, entry.cores, entry.bank_op), entry.bank_key].append(entry)
    return dict(entries)


def stock(repository: Repository, policy: Policy, scope: Scope) -> Iterator[Item]:
    imported = imported_by_address(repository)
    for stored, known in repository.contents():
        if scope.covers(stored.platform.name, stored.platform.cube_cores):
            problem = restore_problem(load_operator(stored.op).problem_type, stored.fields)
            case = Case(stored.op, problem, scope.machine_of(stored.platform))
            address = bank_address(case)
            incumbent = imported_incumbent(case, imported.get(address, []) if address else [])
            yield Item(stored.name, stored.guessed, Docket(case, incumbent, known, policy), address)
