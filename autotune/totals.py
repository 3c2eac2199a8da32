"""Modelled totals, weighted by count. Routes and chips are never summed together."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from autotune.outcome import Outcome
from autotune.verdicts import Verdict, is_served


@dataclass(slots=True, kw_only=True)
class Total:
    soc: str
    cores: int
    route: str
    baseline_us: float = 0.0
    deployed_us: float = 0.0  # Served winners, and the baseline elsewhere.
    best_us: float = 0.0  # Marginal gains included.
    verdicts: Counter[Verdict] = field(default_factory=Counter)

    @property
    def speedup(self) -> float:
        return self.baseline_us / self.deployed_us


def totals(outcomes: Iterable[Outcome]) -> list[Total]:
    by_group: dict[tuple[str, int, str], Total] = {}
    for outcome in outcomes:
        case, count, best_us = outcome.task.case, outcome.task.entry.count, outcome.best_us
        soc, cores, route = group = (
            case.platform.name,
            case.platform.cube_cores,
            case.operator.route,
        )
        total = by_group.setdefault(group, Total(soc=soc, cores=cores, route=route))
        # Where CANN fails there is no time to save, so both sides count the repair's.
        baseline_us = outcome.baseline.time_us or best_us
        served = is_served(outcome.verdict, marginal=False)
        total.baseline_us += count * baseline_us
        total.deployed_us += count * (best_us if served else baseline_us)
        total.best_us += count * best_us
        total.verdicts[outcome.verdict] += 1
    return list(by_group.values())
