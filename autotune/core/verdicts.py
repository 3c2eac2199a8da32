"""How far a modelled gain can be believed."""

from typing import Any, Literal

import numpy as np

from autotune.core.case import Case
from cost import pipeline
from results_db.facts import Baseline, Comparison

Verdict = Literal["measured", "clear", "repair", "marginal", "kept"]

MIN_SPEEDUP = 1.15  # On published timings, a smaller predicted gain was no evidence of a real one.
MIN_SPEEDUP_WITH_RATES_MOVED = 1.10
RATE_UNCERTAINTY = 0.3
SUSPICIOUS_SPEEDUP = 2.0


def compare(case: Case, baseline: Baseline, baseline_tiling: Any, tiling: Any) -> Comparison:
    work = case.work(tiling)
    least_speedup = blind_spot = None
    if baseline.time_us is not None:
        machines = case.machine.with_each_rate_moved(RATE_UNCERTAINTY)
        baseline_us = pipeline.time_us(machines, case.work(baseline_tiling))
        least_speedup = float(np.min(baseline_us / pipeline.time_us(machines, work)))
        before, after = (
            case.model.blind_spot(case.problem, case.platform, either)
            for either in (baseline_tiling, tiling)
        )
        blind_spot = before if before != after else None
    return Comparison(
        tiling=case.write(tiling),
        time_us=float(pipeline.time_us(case.machine, work)),
        least_speedup=least_speedup,
        blind_spot=blind_spot,
    )


def speedup_of(baseline: Baseline, winner: Comparison | None) -> float | None:
    if baseline.time_us is None:
        return None
    return baseline.time_us / winner.time_us if winner else 1.0


def verdict_of(baseline: Baseline, winner: Comparison | None, min_speedup: float) -> Verdict:
    if winner is None:
        return "kept"
    if baseline.fault is not None:
        return "repair"
    speedup = speedup_of(baseline, winner) or 0.0
    if speedup <= 1:
        return "kept"
    robust = (winner.least_speedup or 0.0) >= MIN_SPEEDUP_WITH_RATES_MOVED
    comparable = not baseline.approximate and winner.blind_spot is None
    return "clear" if speedup >= min_speedup and robust and comparable else "marginal"


def is_served(verdict: Verdict, *, marginal: bool) -> bool:
    return verdict != "kept" and (marginal or verdict != "marginal")


def cautions(baseline: Baseline, winner: Comparison | None) -> list[str]:
    """What the reader of a verdict should also know."""
    notes = []
    if baseline.fault is not None:
        notes.append(f"the baseline cannot run ({baseline.fault})")
    if baseline.approximate:
        notes.append("the baseline is approximate; give CANN's real tiling for a clear verdict")
    speedup = speedup_of(baseline, winner) or 0.0
    if winner and winner.blind_spot and speedup >= MIN_SPEEDUP:
        notes.append(f"the baseline runs on {winner.blind_spot}, which the model does not cover")
    if speedup > SUSPICIOUS_SPEEDUP:
        notes.append("a modelled speed-up above 2 should be measured before it is deployed")
    return notes
