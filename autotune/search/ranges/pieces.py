"""What a piece's verdict rests on. A piece is as strong as its weakest size."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from statistics import fmean
from typing import Any, NamedTuple

from autotune.core.case import Case
from autotune.core.verdicts import MIN_SPEEDUP_WITH_RATES_MOVED, compare
from autotune.search.ranges.sizes import Stretch, heuristic_baseline
from autotune.search.ranges.survey import SIZES_PER_SEARCH, Baselines
from cost import pipeline
from results_db.facts import Baseline, Comparison, StoredPiece
from search_spaces.stretching import Plan

_NO_PROBLEM = Baseline(source="heuristic", tiling=None, time_us=None)


class _Size(NamedTuple):
    size: int
    case: Case
    baseline: Baseline
    baseline_tiling: Any
    tiling: Any  # None where the heuristic answers.
    time_us: float | None

    @property
    def speedup(self) -> float:
        if self.baseline.fault or not (self.baseline.time_us and self.time_us):
            return inf
        return self.baseline.time_us / self.time_us

    def compared(self) -> Comparison:
        return compare(self.case, self.baseline, self.baseline_tiling, self.tiling)


class Weighing(NamedTuple):
    """A job for a worker: one plan against the heuristic, at every size of a piece."""

    stretch: Stretch
    sizes: range
    plan: Plan | None
    shares: Mapping[int, float]  # Of the range's calls, by size.
    baselines: Baselines  # Those that are known already.

    @property
    def case(self) -> Case:
        return self.stretch.case

    @property
    def effort(self) -> float:
        return len(self.sizes) / SIZES_PER_SEARCH

    def run(self) -> StoredPiece:
        sizes = [self._costed(*each) for each in self.stretch.cases(self.sizes)]
        planned = [each for each in sizes if each.tiling is not None]
        weakest_size, baseline, winner = self.sizes.start, _NO_PROBLEM, None
        if planned:
            weakest_size, baseline, winner = _weakest(planned)
        elif sizes:
            weakest_size, baseline = sizes[0].size, sizes[0].baseline
        return StoredPiece(
            first=self.sizes.start,
            last=self.sizes[-1],
            plan=dict(self.plan) if self.plan and planned else None,
            weakest_size=weakest_size,
            baseline=baseline,
            winner=winner,
            share=sum(self.shares.get(size, 0.0) for size in self.sizes),
            # Where CANN's tiling has no time, ours stands in for it, so that no gain is claimed.
            baseline_us=self._mean({s.size: s.baseline.time_us or s.time_us for s in sizes}),
            time_us=self._mean({each.size: each.time_us for each in sizes}),
        )

    def _costed(self, size: int, case: Case) -> _Size:
        baseline, baseline_tiling = self.baselines.get(size) or heuristic_baseline(case)
        time_us = baseline.time_us
        if (tiling := self.stretch.legal_tiling(case, self.plan)) is not None:
            time_us = float(pipeline.time_us(case.machine, case.work(tiling)))
        return _Size(size, case, baseline, baseline_tiling, tiling, time_us)

    def _mean(self, times_us: dict[int, float | None]) -> float | None:
        timed = {size: time_us for size, time_us in times_us.items() if time_us is not None}
        shares = [self.shares.get(size, 0.0) for size in timed]
        return fmean(timed.values(), shares if any(shares) else None) if timed else None


def _weakest(sizes: list[_Size]) -> tuple[int, Baseline, Comparison]:
    """The size with the least speed-up, burdened with the doubts that any other size has."""
    weakest = min(sizes, key=lambda each: each.speedup)
    faulty = next((each for each in sizes if each.baseline.fault), None)
    if faulty and weakest.speedup > 1:
        return faulty.size, faulty.baseline, faulty.compared()
    winner = weakest.compared()
    # Below this, the piece is marginal under any policy, so the other sizes add nothing.
    if weakest.speedup >= MIN_SPEEDUP_WITH_RATES_MOVED:
        others = [each.compared() for each in sizes]
        winner = replace(
            winner,
            least_speedup=min(each.least_speedup or 0.0 for each in others),
            blind_spot=next(filter(None, (each.blind_spot for each in others)), None),
        )
    approximate = any(each.baseline.approximate for each in sizes)
    return weakest.size, replace(weakest.baseline, approximate=approximate), winner
