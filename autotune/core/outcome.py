"""A task with its search result and today's verdict."""

from dataclasses import dataclass

from autotune.core.judging import Docket, Standing
from autotune.core.tasks import Task
from autotune.core.verdicts import Verdict, cautions, speedup_of
from results_db.facts import Baseline, SearchResult
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True)
class Outcome:
    """Times are modelled, except those under `standing.measured`."""

    task: Task
    result: SearchResult  # The search; its tilings and times may have been superseded.
    standing: Standing
    cached: bool

    @property
    def verdict(self) -> Verdict:
        return self.standing.verdict

    @property
    def baseline(self) -> Baseline:
        return self.standing.baseline

    @property
    def best_tiling(self) -> Record | None:
        """None only where CANN fails and the device has ruled out our repair."""
        return (self.standing.winner or self.baseline).tiling

    @property
    def best_us(self) -> float:
        return (self.standing.winner or self.baseline).time_us or self.result.best_us

    @property
    def speedup(self) -> float | None:
        return speedup_of(self.baseline, self.standing.winner)

    @property
    def alternative_speedups(self) -> dict[str, float]:
        return {name: us / self.best_us for name, us in self.baseline.alternatives_us.items()}

    @property
    def notes(self) -> list[str]:
        standing = self.standing
        modelled = [] if standing.measured else cautions(self.baseline, standing.winner)
        return [*self.task.entry.notes, *modelled, *filter(None, [standing.overruled])]

    def to_json(self) -> Record:
        result, baseline, gain = self.result, self.baseline, self.standing.measured
        return self.task.identity() | {
            "count": self.task.entry.count,
            "route": self.task.case.operator.route,
            "baseline": {
                "source": baseline.source,
                "approximate": baseline.approximate,
                "tiling": baseline.tiling,
                "time_us": baseline.time_us,
            },
            "best": {"tiling": self.best_tiling, "time_us": self.best_us},
            "speedup": self.speedup,
            "speedup_over": self.alternative_speedups,
            "measured": gain
            and {"baseline_us": gain.baseline_us, "best_us": gain.time_us, "speedup": gain.speedup},
            "verdict": self.verdict,
            "gap": result.gap,
            "trials": result.trials,
            "space_size": result.space_size,
            "cached": self.cached,
            "notes": self.notes,
        }


def outcome_of(task: Task, result: SearchResult, docket: Docket, *, cached: bool) -> Outcome:
    return Outcome(task, result, docket.measured() or docket.modelled(result), cached)
