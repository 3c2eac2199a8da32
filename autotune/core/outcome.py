"""A task with its search result and today's verdict."""

from dataclasses import dataclass

from autotune.core.evidence import MeasuredGain
from autotune.core.judging import Docket, Standing
from autotune.core.reach import counts_in_totals, reach_fields, reach_warning
from autotune.core.tasks import Task
from autotune.core.verdicts import Verdict, cautions, is_served, speedup_of
from results_db.facts import Baseline, Comparison, SearchResult
from search_spaces.fields import Record
from search_spaces.reach import Reach


@dataclass(frozen=True, slots=True)
class Outcome:
    """Times are modelled, except that a measured winner's gain and totals are the device's."""

    task: Task
    result: SearchResult  # The search; its tilings and times may have been superseded.
    standing: Standing
    cached: bool
    served: bool  # The policy admits the winner.
    reach: Reach | None
    device_notes: list[str]
    device_best: MeasuredGain | None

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
    def modelled_speedup(self) -> float | None:
        return speedup_of(self.baseline, self.standing.winner)

    @property
    def speedup(self) -> float | None:
        gain = self.standing.measured
        return gain.speedup if gain else self.modelled_speedup

    @property
    def before_us(self) -> float:
        """Where CANN fails there is no time to save, so both sides count the repair's."""
        gain = self.standing.measured
        return gain.baseline_us if gain else self.baseline.time_us or self.best_us

    @property
    def after_us(self) -> float:
        gain = self.standing.measured
        return gain.time_us if gain else self.best_us

    @property
    def is_deployed(self) -> bool:
        return self.served and counts_in_totals(self.reach)

    @property
    def deployed_us(self) -> float:
        return self.after_us if self.is_deployed else self.before_us

    @property
    def pinned(self) -> Comparison | None:
        """The best tiling under --pin, if the baseline was kept all the same."""
        return self.standing.loser if self.result.options.get("pins") else None

    @property
    def alternative_speedups(self) -> dict[str, float]:
        return {name: us / self.best_us for name, us in self.baseline.alternatives_us.items()}

    @property
    def notes(self) -> list[str]:
        standing = self.standing
        modelled = [] if standing.measured else cautions(self.baseline, standing.winner)
        remarks = (standing.overruled, reach_warning(self.reach) if standing.winner else None)
        return [*self.task.entry.notes, *modelled, *self.device_notes, *filter(None, remarks)]

    def _occasional_fields(self) -> Record:
        entry, standing, pinned = self.task.entry, self.standing, self.pinned
        fields = {
            "reason": standing.reason,
            "modelled_speedup": standing.measured and self.modelled_speedup,
            "pinned": pinned
            and {
                "tiling": pinned.tiling,
                "time_us": pinned.time_us,
                "speedup": speedup_of(self.baseline, pinned),
            },
            "measured_loser": None if standing.measured else _timed(self.device_best),
            "weight_sets": entry.weight_sets,
            "tokens": entry.tokens,
        }
        return {name: value for name, value in fields.items() if value} | reach_fields(self.reach)

    def to_json(self) -> Record:
        result, baseline = self.result, self.baseline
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
            "measured": _timed(self.standing.measured),
            "verdict": self.verdict,
            "gap": result.gap,
            "trials": result.trials,
            "space_size": result.space_size,
            "cached": self.cached,
            "notes": self.notes,
            **self._occasional_fields(),
        }


def _timed(gain: MeasuredGain | None) -> Record | None:
    if gain is None:
        return None
    return {"baseline_us": gain.baseline_us, "best_us": gain.time_us, "speedup": gain.speedup}


def outcome_of(task: Task, result: SearchResult, docket: Docket, *, cached: bool) -> Outcome:
    standing = docket.measured() or docket.modelled(result)
    served = is_served(standing.verdict, marginal=docket.policy.marginal)
    return Outcome(
        task,
        result,
        standing,
        cached,
        served,
        docket.reach,
        docket.device_notes(standing),
        docket.device_best(),
    )
