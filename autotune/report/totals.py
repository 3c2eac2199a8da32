"""Modelled totals, weighted by count. Routes and chips are never summed together."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from autotune.core.outcome import Outcome
from autotune.core.verdicts import Verdict, is_served
from cost import accuracy
from search_spaces.platforms import Platform


def baseline_us(outcome: Outcome) -> float:
    """Where CANN fails there is no time to save, so both sides count the repair's."""
    return outcome.baseline.time_us or outcome.best_us


def deployed_us(outcome: Outcome) -> float:
    """A served winner, else the baseline."""
    return outcome.best_us if is_served(outcome.verdict, marginal=False) else baseline_us(outcome)


@dataclass(frozen=True)
class Total:
    platform: Platform
    route: str
    outcomes: list[Outcome]

    def _weighted(self, time_us: Callable[[Outcome], float]) -> float:
        return sum(outcome.task.entry.count * time_us(outcome) for outcome in self.outcomes)

    @cached_property
    def baseline_us(self) -> float:
        return self._weighted(baseline_us)

    @cached_property
    def deployed_us(self) -> float:
        return self._weighted(deployed_us)

    @cached_property
    def best_us(self) -> float:
        """Marginal gains included."""
        return self._weighted(lambda outcome: outcome.best_us)

    @cached_property
    def roofline_us(self) -> float:
        return self._weighted(lambda outcome: outcome.task.case.roofline_us())

    @property
    def speedup(self) -> float:
        return self.baseline_us / self.deployed_us

    @cached_property
    def alternatives_us(self) -> dict[str, float]:
        """With each of CANN's other tilings where it offers one, and the baseline elsewhere."""
        names = {name for each in self.outcomes for name in each.baseline.alternatives_us}
        return {name: self._alternative_us(name) for name in sorted(names)}

    def _alternative_us(self, name: str) -> float:
        return self._weighted(
            lambda outcome: outcome.baseline.alternatives_us.get(name, baseline_us(outcome))
        )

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
    groups: dict[tuple[Platform, str], list[Outcome]] = {}
    for outcome in outcomes:
        case = outcome.task.case
        groups.setdefault((case.platform, case.operator.route), []).append(outcome)
    return [Total(platform, route, members) for (platform, route), members in groups.items()]
