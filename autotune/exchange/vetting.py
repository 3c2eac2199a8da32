"""Whether a served winner may leave the repository."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from autotune.exchange.stock import Item, Winner
from cost.replay import Replay, replay

_FEW_REPLAYS = 1000  # Starting workers takes about as long as this many.


@dataclass(slots=True, kw_only=True)
class Vetting:
    """The checks asked for, and what they had to say, as (problem, remark) pairs."""

    allow_guessed: bool = False
    allow_shared_keys: bool = False
    replay: bool = True
    held_back: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    _replays: dict[str, Replay] = field(default_factory=dict)  # By the problem's key.

    def hold_back(self, item: Item, reason: str) -> None:
        self.held_back.append((item.label, reason))

    def replay_all(self, winners: Sequence[Winner]) -> None:
        """Call before `passes`. Replays are much of a large export, so they share the cores."""
        if not self.replay:
            return
        from joblib import Parallel, delayed

        winners = [winner for winner in winners if not self._bars_guesses(winner.item)]
        cases = [winner.item.docket.case for winner in winners]
        replays = Parallel(n_jobs=1 if len(winners) < _FEW_REPLAYS else -1)(
            delayed(replay)(case.op, case.problem, case.platform, winner.tiling, arithmetic=False)
            for case, winner in zip(cases, winners, strict=True)
        )
        self._replays.update(zip((case.key for case in cases), replays, strict=True))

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
