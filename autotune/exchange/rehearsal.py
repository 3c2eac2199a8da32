"""What an export would write, found by running it into a folder that is then thrown away."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from autotune.core.baselines import bank_address
from autotune.core.case import Case
from autotune.core.judging import Policy
from autotune.core.scope import Scope
from autotune.core.sharing import required_format, tiling_from
from autotune.core.tasks import Task
from autotune.exchange.export import FORMAT_OF_ROUTE, export
from autotune.exchange.vetting import Vetting
from autotune.serving.stock import Address, Item
from results_db import Repository
from results_db.facts import StoredRange
from search_spaces.fields import Record


class Delivery(NamedTuple):
    """The tiling that a problem gets from an export."""

    tiling: Record
    chosen_for: str  # The name of the problem whose winner it is.


class Rehearsal:
    """Of one route. `vetting` must be new, since the export fills it."""

    def __init__(
        self,
        route: str,
        repository: Repository,
        policy: Policy,
        scope: Scope,
        vetting: Vetting,
        tasks: Sequence[Task] | None,
    ) -> None:
        with TemporaryDirectory() as folder:
            done = export(
                FORMAT_OF_ROUTE[route],
                repository,
                Path(folder),
                policy,
                scope,
                vetting,
                False,
                tasks,
            )
        self.entries = sum(file.entries for file in done.files)
        self.caveats = done.caveats if done.files else []
        self._passed = vetting.passed
        self._remarks = done.remarks
        self._objections = {each.key: each.reason for each in done.remarks}

    @cached_property
    def _by_address(self) -> dict[Address, Item]:
        return {item.address: item for item in self._passed.values() if item.address}

    def objection(self, case: Case) -> str | None:
        return self._objections.get(case.key)

    def pieces_held_back(self, stored: StoredRange) -> dict[int, str]:
        """Why, by the piece's first size."""
        own = [each for each in self._remarks if each.key == stored.key]
        return {
            piece.first: remark.reason
            for piece in stored.pieces
            for remark in own
            if remark.name.endswith(f"={piece.first}..{piece.last}")
        }

    def delivery(self, case: Case) -> Delivery | None:
        """A problem also gets the entry of any other that has its CANN key."""
        if item := self._passed.get(case.key):
            return Delivery(_winner(item), item.name)
        address = bank_address(case) if self._by_address else None
        if not (address and (item := self._by_address.get(address))):
            return None
        tiling = tiling_from(case, _knowledge(item.docket.case, _winner(item)))
        return Delivery(case.write(tiling), item.name)


def is_same_entry(case: Case, record: Record, other: Record) -> bool:
    """Two tilings can differ in a field that a bank entry does not hold."""
    if record == other or case.operator.route != "bank":
        return record == other
    return _knowledge(case, record) == _knowledge(case, other)


def _knowledge(case: Case, record: Record) -> Record:
    return required_format(case.op).knowledge(case.problem, case.platform, case.read(record))


def _winner(item: Item) -> Record:
    standing = item.docket.served
    assert standing is not None
    assert standing.winner is not None
    return standing.winner.tiling
