"""Every plan against the heuristic at every size, summed over cells of neighbouring sizes."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from autotune.core.case import Case
from autotune.core.verdicts import MIN_SPEEDUP, MIN_SPEEDUP_WITH_RATES_MOVED, compare
from autotune.search.landscape import Times
from autotune.search.ranges.sizes import Stretch, heuristic_baseline
from cost import pipeline
from results_db.facts import Baseline
from search_spaces.rules import all_hold
from search_spaces.space import pick
from search_spaces.stretching import Plan

SIZES_PER_SEARCH = 10  # Costing this many sizes takes about as long as one search.
_CELLS_PER_DOUBLING = 128
# At this loss against a size's best plan, the loss counts double: no size may be given up.
_PAINFUL_LOSS = 0.02
_WORTH_OF_CLEAR = 0.02  # Of a gain that is served by default, against one under --marginal.
_LOSS_OF_A_FAULT = 10.0
_LEAST_GAIN = 1 + 1e-9  # Columns and single tilings round differently.

Baselines = dict[int, tuple[Baseline, Any]]  # By size, each with its tiling.


def cells_of(sizes: range) -> list[range]:
    """Pieces begin and end between cells: single sizes at first, and later wider, aligned runs."""

    def ends_cell(size: int) -> bool:
        width = 1 << max(0, ((size - sizes.start) // _CELLS_PER_DOUBLING).bit_length() - 1)
        return size % width == 0 or size == sizes[-1]

    stops = [size + 1 for size in sizes if ends_cell(size)]
    return list(map(range, [sizes.start, *stops], stops))


def plan_of(option: int, plans: Sequence[Plan]) -> Plan | None:
    """A cell's options are the heuristic, then every plan, then every plan as a clear gain."""
    return plans[(option - 1) % len(plans)] if option else None


class Surveyed(NamedTuple):
    losses: Times  # By cell and option; infinite where the option will not do.
    baselines: Baselines


class Survey(NamedTuple):
    """A job for a worker."""

    stretch: Stretch
    plans: Plan  # As columns.
    pins: Mapping[str, int | str]
    cells: Sequence[range]
    weights: Mapping[int, float]

    @property
    def case(self) -> Case:
        return self.stretch.case

    @property
    def effort(self) -> float:
        return sum(map(len, self.cells)) / SIZES_PER_SEARCH

    def run(self) -> Surveyed:
        plan_count = len(next(iter(self.plans.values())))
        losses, baselines = np.zeros((len(self.cells), 1 + 2 * plan_count)), {}
        for cell, sizes in zip(losses, self.cells, strict=True):
            for size, case in self.stretch.cases(sizes):
                baselines[size] = heuristic_baseline(case)
                cell += self.weights[size] * self._losses(case, *baselines[size])
        return Surveyed(losses, baselines)

    def _times_us(self, case: Case, tilings: Any) -> Times:
        rules = case.operator.rules(case.problem, case.platform, tilings)
        decided = case.operator.decisions(case.problem, case.platform, tilings)
        pinned = (decided[name] == pin for name, pin in self.pins.items())
        allowed = all_hold((*pinned, *(rule.holds for rule in rules)))
        return np.where(allowed, pipeline.time_us(case.machine, case.work(tilings)), inf)

    def _losses(self, case: Case, baseline: Baseline, baseline_tiling: Any) -> Times | float:
        """What each option loses at one size, as a share of the best time there."""
        tilings = self.stretch.tiling(case, self.plans)
        times_us = self._times_us(case, tilings)
        if (best_us := times_us.min()) == inf:
            return 0.0  # The heuristic answers here, whatever the piece has.
        if baseline.fault or baseline.time_us is None:
            lost = _pain(times_us / best_us - 1)
            return np.concatenate([[_pain(_LOSS_OF_A_FAULT)], lost, lost])
        speedups = baseline.time_us / times_us
        best_us = min(best_us, baseline.time_us)
        lost = np.where(speedups > _LEAST_GAIN, _pain(times_us / best_us - 1), inf)
        clear = speedups >= MIN_SPEEDUP
        if clear.any():
            # The best plan's margin when rates move stands in for that of the others.
            best = pick(tilings, (int(times_us.argmin()),))
            margin = compare(case, baseline, baseline_tiling, best).least_speedup or 0.0
            clear &= margin * best_us / times_us >= MIN_SPEEDUP_WITH_RATES_MOVED
        unimproved = baseline.time_us / best_us - 1
        forgone = _WORTH_OF_CLEAR * unimproved * clear.any()
        return np.concatenate(
            [[_pain(unimproved) + forgone], lost + forgone, np.where(clear, lost, inf)]
        )


def _pain(loss: Any) -> Any:
    return loss * (1 + loss / _PAINFUL_LOSS)
