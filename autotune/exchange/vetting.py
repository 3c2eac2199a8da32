"""Whether a served winner may leave the repository."""

from dataclasses import dataclass, field
from typing import Any

from autotune.case import Case
from autotune.exchange.stock import Item
from cost.replay import replay


@dataclass(slots=True, kw_only=True)
class Vetting:
    """The checks asked for, and what they had to say, as (problem, remark) pairs."""

    allow_guessed: bool = False
    allow_shared_keys: bool = False
    replay: bool = True
    held_back: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)

    def hold_back(self, item: Item, reason: str) -> None:
        self.held_back.append((item.label, reason))

    def passes(self, item: Item, tiling: Any) -> bool:
        if item.stored.guessed and not self.allow_guessed:
            guessed = ", ".join(item.stored.guessed)
            self.hold_back(item, f"{guessed} had to be guessed; state them, or --allow-guessed")
            return False
        return not self.replay or self._replays(item, item.docket.case, tiling)

    def _replays(self, item: Item, case: Case, tiling: Any) -> bool:
        result = replay(case.op, case.problem, case.platform, tiling, arithmetic=False)
        if result.ok is None:
            self.warnings.append((item.label, f"exported without a replay. {result.reason}"))
        elif not result.ok:
            self.hold_back(item, f"it does not survive a replay. {result.reason}")
        return result.ok is not False
