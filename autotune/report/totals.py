"""Totals, weighted by count. Routes, chips and token counts are never summed together."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from autotune.core.outcome import Outcome
from autotune.core.reach import counts_in_totals
from autotune.core.verdicts import Verdict
from cost import accuracy
from search_spaces.platforms import Platform

_MOST_STEPS = 16


@dataclass(frozen=True)
class Total:
    platform: Platform
    route: str
    tokens: int | None  # Of one step of a language model.
    outcomes: list[Outcome]

    def _weighted(self, time_us: Callable[[Outcome], float]) -> float:
        return sum(outcome.task.entry.count * time_us(outcome) for outcome in self.outcomes)

    @cached_property
    def baseline_us(self) -> float:
        return self._weighted(lambda outcome: outcome.before_us)

    @cached_property
    def deployed_us(self) -> float:
        return self._weighted(lambda outcome: outcome.deployed_us)

    @cached_property
    def best_us(self) -> float:
        """Marginal gains included."""
        return self._weighted(
            lambda each: each.after_us if counts_in_totals(each.reach) else each.before_us
        )

    def _saved_us(self, counts: Callable[[Outcome], object]) -> float:
        return self._weighted(lambda each: each.before_us - each.after_us if counts(each) else 0)

    @cached_property
    def measured_saving_us(self) -> float:
        """The part of the deployed saving that a device has shown."""
        return self._saved_us(lambda each: each.is_deployed and each.standing.measured)

    @cached_property
    def doubtful_saving_us(self) -> float:
        """The part of the deployed saving whose reach is unknown."""
        return self._saved_us(lambda e: e.is_deployed and e.reach and e.reach.level == "unknown")

    @cached_property
    def unreached_saving_us(self) -> float:
        """Left out of the deployed time, since CANN is unlikely to read the entries or will not."""
        return self._saved_us(lambda each: each.served and not each.is_deployed)

    @cached_property
    def memory_limit_us(self) -> float:
        """What memory-bound problems need to move each tensor once. No tiling saves any of it."""
        return self._weighted(lambda each: min(each.task.case.memory_limit_us(), each.deployed_us))

    @cached_property
    def roofline_us(self) -> float:
        return self._weighted(lambda outcome: outcome.task.case.roofline_us())

    @property
    def basis(self) -> str:
        if not (measured := self.verdicts["measured"]):
            return "modelled"
        return "measured" if measured == len(self.outcomes) else "measured and modelled"

    @property
    def speedup(self) -> float:
        return self.baseline_us / self.deployed_us

    @cached_property
    def alternatives_us(self) -> dict[str, float]:
        """With each of CANN's other tilings where it offers one, and the baseline elsewhere."""
        names = {name for each in self.outcomes for name in each.baseline.alternatives_us}
        return {name: self._alternative_us(name) for name in sorted(names)}

    def _alternative_us(self, name: str) -> float:
        def time_us(outcome: Outcome) -> float:
            # No device timed it, so on a measured row it keeps its modelled ratio to the baseline.
            modelled_us = outcome.baseline.time_us or outcome.best_us
            ratio = outcome.baseline.alternatives_us.get(name, modelled_us) / modelled_us
            return ratio * outcome.before_us

        return self._weighted(time_us)

    @cached_property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(outcome.verdict for outcome in self.outcomes)

    @cached_property
    def approximate_baselines(self) -> int:
        return sum(outcome.baseline.approximate for outcome in self.outcomes)

    @cached_property
    def accuracy(self) -> dict[str, str]:
        """How far each operator's model is known to match devices."""
        machines = {each.task.case.op: each.task.case.machine for each in self.outcomes}
        return {op: accuracy.statement(op, machines[op]) for op in sorted(machines)}


def totals(outcomes: Iterable[Outcome]) -> list[Total]:
    groups: dict[tuple[Platform, str, int | None], list[Outcome]] = {}
    for outcome in outcomes:
        case = outcome.task.case
        groups.setdefault(
            (case.platform, case.operator.route, outcome.task.entry.tokens), []
        ).append(outcome)
    return [Total(*group, members) for group, members in groups.items()]


def selected_steps(steps: Sequence[Total]) -> list[Total]:
    """In order of tokens. Of many, only the ends and the powers of two."""
    ordered = sorted(steps, key=lambda step: step.tokens or 0)
    if len(ordered) <= _MOST_STEPS:
        return ordered
    inner = (step for step in ordered[1:-1] if (step.tokens or 0).bit_count() == 1)
    return [ordered[0], *inner, ordered[-1]]
