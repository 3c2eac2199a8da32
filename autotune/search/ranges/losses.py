"""What each way of answering a size loses, as a share of the best time at that size.

A size's options are the heuristic, then every plan, then every plan as a clear gain. A piece keeps
to one option, so the third kind gathers sizes into pieces that are served by default.
"""

from math import inf

import numpy as np

from autotune.core.verdicts import MIN_SPEEDUP, MIN_SPEEDUP_WITH_RATES_MOVED
from autotune.search.landscape import Times
from autotune.search.ranges.survey import Findings

_PAINFUL_LOSS = 0.02  # A loss this large counts double, so that no size is given up for the mean.
_WORTH_OF_CLEAR = 0.02  # Of a gain that is served by default, against one under --marginal.
_LOSS_OF_A_FAULT = 10.0
LEAST_GAIN = 1 + 1e-9  # Columns and single tilings round differently.


def option_count(plan_count: int) -> int:
    return 1 + 2 * plan_count


def plan_of(option: int, plan_count: int) -> int | None:
    return (option - 1) % plan_count if option else None


def losses_at(size: Findings) -> Times:
    """By option; infinite where the option will not do."""
    times_us = size.times_us
    if (best_us := times_us.min()) == inf:
        return np.zeros(option_count(len(times_us)))  # The heuristic answers in any piece.
    if size.faulty:
        lost = _pain(times_us / best_us - 1)
        return np.concatenate([_pain(np.array([_LOSS_OF_A_FAULT])), lost, lost])
    speedups, best_us = size.baseline_us / times_us, min(best_us, size.baseline_us)
    lost = np.where(speedups > LEAST_GAIN, _pain(times_us / best_us - 1), inf)
    clear = (speedups >= MIN_SPEEDUP) & (size.least_speedups >= MIN_SPEEDUP_WITH_RATES_MOVED)
    clear &= not size.doubtful
    unimproved = np.array([size.baseline_us / best_us - 1])
    forgone = _WORTH_OF_CLEAR * unimproved * clear.any()
    return np.concatenate([_pain(unimproved) + forgone, lost + forgone, np.where(clear, lost, inf)])


def _pain(loss: Times) -> Times:
    return loss * (1 + loss / _PAINFUL_LOSS)
