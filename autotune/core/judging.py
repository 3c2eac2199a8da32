"""From stored facts to today's verdicts, under today's rules, model and baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from autotune.core.baselines import Incumbent, cost_baseline
from autotune.core.case import Case
from autotune.core.evidence import Evidence, MeasuredGain
from autotune.core.verdicts import MIN_SPEEDUP, Verdict, compare, is_served, verdict_of
from results_db.facts import Baseline, Comparison, SearchResult
from results_db.repository import Knowledge
from search_spaces.releases import Release


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """Which stored winners replace the baseline."""

    min_speedup: float = MIN_SPEEDUP
    marginal: bool = False
    cann: Release | None = None  # The user's CANN, if they said which.


class Standing(NamedTuple):
    baseline: Baseline
    winner: Comparison | None
    verdict: Verdict
    measured: MeasuredGain | None = None
    overruled: str | None = None  # Why the device rules out the search's winner.


@dataclass(frozen=True)
class Docket:
    """All that bears on one problem's verdict."""

    case: Case
    incumbent: Incumbent
    known: Knowledge
    policy: Policy

    @cached_property
    def todays_baseline(self) -> tuple[Baseline, Any]:
        return cost_baseline(self.case, self.incumbent)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.known.measurements, self.incumbent.record)

    def measured(self) -> Standing | None:
        """The tiling that gained most on the device, if it is still legal."""
        for gain in self._evidence.gains() if self.known.measurements else ():
            tiling = self.case.read(gain.tiling)
            if self.case.judge(tiling).may_win:
                baseline, baseline_tiling = self.todays_baseline
                winner = compare(self.case, baseline, baseline_tiling, tiling)
                return Standing(baseline, winner, "measured", gain)
        return None

    def modelled(self, result: SearchResult) -> Standing:
        """Stored times are reused only where the model and the baseline are still the same."""
        case, baseline, winner = self.case, result.baseline, result.winner
        # A tiling that CANN was seen to use stays the baseline until something else is given.
        seen = (
            self.incumbent.source == "heuristic"
            and baseline.source == "given"
            and not baseline.fault
        )
        same_baseline = seen or self.incumbent.is_source_of(baseline)
        if result.model != case.model_fingerprint or not same_baseline:
            baseline, baseline_tiling = (
                cost_baseline(case, Incumbent("given", baseline.tiling))
                if seen
                else self.todays_baseline
            )
            tiling = winner and case.read(winner.tiling)
            still_legal = tiling is not None and case.judge(tiling).may_win
            winner = compare(case, baseline, baseline_tiling, tiling) if still_legal else None
        verdict = verdict_of(baseline, winner, self.policy.min_speedup)
        if winner is None or verdict == "kept":
            return Standing(baseline, None, "kept")
        objection = self._evidence.failure(winner.tiling)
        if objection is None and verdict != "repair" and self._evidence.is_no_gain(winner.tiling):
            objection = "was not faster than the baseline beyond noise"
        if objection is not None:
            overruled = f"on the device, the modelled winner {objection}"
            return Standing(baseline, None, "kept", overruled=overruled)
        return Standing(baseline, winner, verdict)

    def servable(self) -> Iterator[Standing]:
        standings = (self.modelled(result) for result in self.known.results if result.winner)
        return (
            each for each in standings if is_served(each.verdict, marginal=self.policy.marginal)
        )

    def served(self) -> Standing | None:
        """A measured winner, else the fastest modelled one that the policy admits."""
        return self.measured() or min(
            self.servable(),
            key=lambda each: each.winner.time_us if each.winner else 0,
            default=None,
        )
