"""A task with its search result and today's verdict."""

from dataclasses import dataclass

from autotune.tasks import Task
from autotune.verdicts import Verdict, cautions, speedup_of
from results_db.facts import SearchResult
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True)
class Outcome:
    task: Task
    result: SearchResult
    verdict: Verdict
    cached: bool

    @property
    def speedup(self) -> float | None:
        return speedup_of(self.result.baseline, self.result.winner)

    @property
    def alternative_speedups(self) -> dict[str, float]:
        alternatives = self.result.baseline.alternatives_us
        return {name: time_us / self.result.best_us for name, time_us in alternatives.items()}

    @property
    def best_tiling(self) -> Record:
        best = self.result.winner or self.result.baseline
        assert best.tiling is not None  # A search with neither is an error, and is never stored.
        return best.tiling

    @property
    def notes(self) -> list[str]:
        return [*self.task.entry.notes, *cautions(self.result.baseline, self.result.winner)]

    def to_json(self) -> Record:
        result, baseline = self.result, self.result.baseline
        return self.task.identity() | {
            "count": self.task.entry.count,
            "route": self.task.case.operator.route,
            "baseline": {
                "source": baseline.source,
                "approximate": baseline.approximate,
                "tiling": baseline.tiling,
                "time_us": baseline.time_us,
            },
            "best": {"tiling": self.best_tiling, "time_us": result.best_us},
            "speedup": self.speedup,
            "speedup_over": self.alternative_speedups,
            "verdict": self.verdict,
            "gap": result.gap,
            "trials": result.trials,
            "space_size": result.space_size,
            "cached": self.cached,
            "notes": self.notes,
        }
