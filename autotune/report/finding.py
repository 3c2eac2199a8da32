"""One outcome, with all that a reader is shown of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from autotune.core.evidence import MeasuredGain
from autotune.core.outcome import Outcome
from autotune.core.verdicts import RATE_UNCERTAINTY
from autotune.report.anatomy import Anatomy, side_by_side
from autotune.report.reasons import why_faster
from autotune.report.text import counted, input_name
from autotune.serving.recall import is_current
from autotune.serving.tuned_share import workload_of
from search_spaces.fields import Record

Status = Literal["deployed", "not counted", "held back", "shared entry"]
Saving = Literal["measured", "modelled", "unreached", "held", "marginal"]


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    exported: bool = False  # The report's export writes an entry that this problem looks up.
    held_back: str | None = None  # Why it does not write this problem's served winner.
    entry_of: str | None = None  # The problem for which that entry was chosen, if not this one.

    @property
    def workload(self) -> str:
        return input_name(workload_of(self.outcome.task.entry))

    @property
    def status(self) -> Status | None:
        """What the export does for the problem, if it has any part in it."""
        if self.outcome.is_deployed:
            return "deployed"
        if not self.exported:
            return "held back" if self.held_back else None
        return "not counted" if self.outcome.served else "shared entry"

    @property
    def timed(self) -> MeasuredGain | None:
        """The device's times for the winner or, where the baseline stays, for the best loser."""
        standing = self.outcome.standing
        return standing.measured if standing.winner else self.outcome.device_best

    @cached_property
    def before(self) -> Anatomy | None:
        """None where CANN fails on the problem."""
        baseline = self.outcome.baseline
        if baseline.tiling is None:
            return None
        return Anatomy(
            self.outcome.task.case, baseline.source, baseline.tiling, bool(baseline.time_us)
        )

    @cached_property
    def after(self) -> Anatomy | None:
        winner = self.outcome.standing.winner
        return (
            Anatomy(self.outcome.task.case, "tuned", winner.tiling, is_timed=True)
            if winner
            else None
        )

    @property
    def sides(self) -> list[Anatomy]:
        return [side for side in (self.before, self.after) if side]

    @property
    def bottleneck(self) -> str | None:
        """Of the best tiling."""
        best = self.after or self.before
        return best.breakdown.bottleneck if best and best.breakdown else None

    @cached_property
    def changes(self) -> dict[str, list[object]]:
        """The fields in which the two tilings differ."""
        fields = side_by_side(self.sides, lambda side: side.decided)
        return {name: values for name, values in fields.items() if values[0] != values[-1]}

    @cached_property
    def roofline_us(self) -> float:
        return self.outcome.task.case.roofline_us()

    @property
    def saved_us(self) -> float:
        """By what is deployed, weighted by count."""
        outcome = self.outcome
        return outcome.task.entry.count * (outcome.before_us - outcome.deployed_us)

    @property
    def forgone_us(self) -> float:
        """What a winner that is not deployed would save, weighted by count."""
        outcome = self.outcome
        return outcome.task.entry.count * (outcome.deployed_us - outcome.after_us)

    @property
    def saving(self) -> Saving:
        """The kind of `saved_us`, or of `forgone_us` if nothing is deployed."""
        outcome = self.outcome
        if outcome.is_deployed:
            return "measured" if outcome.standing.measured else "modelled"
        if outcome.served:
            return "unreached"
        return "held" if self.held_back else "marginal"

    @cached_property
    def why(self) -> str:
        outcome = self.outcome
        if fault := outcome.baseline.fault:
            remedy = "the tuned tiling is legal" if self.after else "nothing replaces it"
            return f"The baseline cannot run ({fault}); {remedy}."
        if self.before and self.after:
            return why_faster(self.before, self.after)
        if overruled := outcome.standing.overruled:
            return f"The baseline stays: {overruled}."
        return (
            f"The baseline stays: it is bound by {self.bottleneck}, and takes "
            f"{outcome.best_us / self.roofline_us:.2f} times the roofline's time."
        )

    @property
    def robustness(self) -> str | None:
        """Often the reason that a large gain is only marginal."""
        winner = self.outcome.standing.winner
        if winner is None or winner.least_speedup is None or self.outcome.baseline.fault:
            return None
        return (
            f"With any one machine rate moved {RATE_UNCERTAINTY:.0%}, the modelled speed-up is "
            f"at least {winner.least_speedup:.2f}."
        )

    @property
    def gap(self) -> float | None:
        return self.outcome.result.gap if is_current(self.outcome) else None

    @property
    def progress(self) -> list[tuple[int, float]]:
        """(trial, best time so far), with the baseline as trial 0."""
        result = self.outcome.result
        start_us = None if result.baseline.fault else result.baseline.time_us
        steps = [*([(0, start_us)] if start_us else []), *result.progress]
        return steps if is_current(self.outcome) else []

    @property
    def proof(self) -> str:
        result = self.outcome.result
        effort = f"{counted(result.trials, 'trial')} over {counted(result.space_size, 'candidate')}"
        if self.gap is None:
            return (
                f"{effort}, under another model or baseline. The times here are today's; "
                "tune again to prove a gap."
            )
        found = f"; the best came at trial {result.progress[-1][0]}" if result.progress else ""
        return (
            f"{effort}{found}. Proved within {self.gap:.2%} of the best, "
            "for this model and the pruned space."
        )

    @property
    def notes(self) -> list[str]:
        guessed = ", ".join(self.outcome.task.entry.guessed)
        own = (
            guessed and f"guessed fields: {guessed}",
            self.held_back and f"the export holds it back: {self.held_back}",
            self.entry_of and f"it gets the winner of {self.entry_of}, since one entry serves both",
        )
        return [*self.outcome.notes, *filter(None, own)]

    def to_json(self) -> Record:
        """The line of `tune --json`, and more."""
        line = self.outcome.to_json()
        for name, side in (("baseline", self.before), ("best", self.after or self.before)):
            line[name] |= side.to_json() if side else {}
        return line | {
            "cores": self.outcome.task.case.platform.cube_cores,
            "workload": self.workload,
            "deployed": self.outcome.is_deployed,
            "exported": self.exported,
            "held_back": self.held_back,
            "deployed_us": self.outcome.deployed_us,
            "roofline_us": self.roofline_us,
            "gap": self.gap,
            "progress": self.progress,
            "why": self.why,
            "notes": self.notes,
        }
