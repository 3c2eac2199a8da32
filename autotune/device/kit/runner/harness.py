"""Telling a broken harness from a broken tiling: first of all, some baseline has to run."""

from __future__ import annotations

from .manifest import Kit, KitError, Result, Trial

_MOST_FAILURES = 3


class Harness:
    """A way of timing, and whether it has been seen to work."""

    def __init__(self, kit: Kit, name: str) -> None:
        self._kit, self._name = kit, name
        self.works = False
        self._failures: list[Result] = []

    def note_baseline(self, result: Result, waiting: list[Trial]) -> None:
        """While nothing has run, tries the likeliest of `waiting` next, and soon gives up."""
        self.works |= result.ok
        if not self.works:
            self._failures.append(result)
            self._bring_forward(waiting, self._kit.problems[result.trial.problem].op)
            if len(self._failures) >= _MOST_FAILURES:
                self.require_working()

    def _bring_forward(self, waiting: list[Trial], failed_op: str) -> None:
        """The cheapest problem, of another operator if any: a costly one may just lack memory."""

        def promise(trial: Trial) -> tuple[bool, int]:
            return self._kit.problems[trial.problem].op != failed_op, trial.problem

        failed = [each.trial for each in self._failures]
        likeliest = max((each for each in waiting if each not in failed), key=promise, default=None)
        waiting.sort(key=lambda trial: trial != likeliest)

    def require_working(self) -> None:
        if self._failures and not self.works:
            first = self._failures[0]
            name = self._kit.problems[first.trial.problem].name
            raise KitError(
                f"{self._name} runs no baseline, so no tiling is blamed; "
                f"on {name}: {first.status} ({first.detail})"
            )
