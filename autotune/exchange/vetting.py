"""Whether a served winner may leave the repository."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from autotune.core.case import Case
from autotune.search.workers import start_worker
from autotune.serving.stock import Item, Winner
from cost.replay import Replay, replay
from search_spaces.fields import Record

_FEW_REPLAYS = 1000  # Starting workers takes about as long as this many.
_REPLAYS_PER_BATCH = 100


class Remark(NamedTuple):
    """What became of a problem's entry, if it was not simply written."""

    name: str
    fate: Literal["held_back", "removed"]
    reason: str

    def to_json(self) -> Record:
        return {"name": self.name, self.fate: self.reason}


@dataclass(slots=True, kw_only=True)
class Vetting:
    """The checks asked for, and what they had to say."""

    allow_guessed: bool = False
    allow_shared_keys: bool = False
    replay: bool = True
    remarks: list[Remark] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    _replays: dict[str, Replay] = field(default_factory=dict)  # By the problem's key.

    def hold_back(self, item: Item, reason: str) -> None:
        self.remarks.append(Remark(item.label, "held_back", reason))

    def replay_all(self, winners: Iterable[Winner]) -> None:
        """Call before `passes`. Reads every winner, whether or not replays are asked for."""
        self._replays.update(
            _replayed(
                (item.docket.case, tiling)
                for item, tiling, _ in winners
                if self.replay and not self._bars_guesses(item)
            )
        )

    def _bars_guesses(self, item: Item) -> bool:
        return bool(item.guessed) and not self.allow_guessed

    def passes(self, item: Item) -> bool:
        if self._bars_guesses(item):
            guessed = ", ".join(item.guessed)
            self.hold_back(item, f"{guessed} had to be guessed; state them, or --allow-guessed")
            return False
        if not self.replay:
            return True
        result = self._replays[item.docket.case.key]
        if result.ok is None:
            self.warnings.append((item.label, f"exported without a replay. {result.reason}"))
        elif not result.ok:
            self.hold_back(item, f"it does not survive a replay. {result.reason}")
        return result.ok is not False


def _replay_one(candidate: tuple[Case, Any]) -> tuple[str, Replay]:
    case, tiling = candidate
    return case.key, replay(case.op, case.problem, case.platform, tiling, arithmetic=False)


def _replayed(candidates: Iterator[tuple[Case, Any]]) -> list[tuple[str, Replay]]:
    """In a large export, workers replay while this process is still reading the repository."""
    first = list(islice(candidates, _FEW_REPLAYS))
    if len(first) < _FEW_REPLAYS:
        return list(map(_replay_one, first))
    from joblib.externals.loky import ProcessPoolExecutor

    with ProcessPoolExecutor(initializer=start_worker, initargs=(os.getpid(),)) as workers:
        every = chain(first, candidates)
        return list(workers.map(_replay_one, every, chunksize=_REPLAYS_PER_BATCH))
