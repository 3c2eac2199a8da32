"""From a range to its pieces."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from autotune.core.baselines import Incumbent
from autotune.search.job import Job, Runnable
from autotune.search.options import SearchOptions
from autotune.search.ranges.cutting import cheapest_cuts
from autotune.search.ranges.gathering import RangeTask
from autotune.search.ranges.pieces import Weighing
from autotune.search.ranges.sizes import Stretch
from autotune.search.ranges.survey import Baselines, Survey, cells_of, plan_of
from autotune.search.run import Deadline
from autotune.search.workers import Workers
from results_db.facts import StoredPiece
from search_spaces.arithmetic import CUBE_EDGE, round_up
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record
from search_spaces.stretching import Plan

R = TypeVar("R")

MAX_PIECES = 64
_PRICE_OF_PIECE = 1e-5  # As a share of the mean time: a piece must save more than this.
_SAMPLE_SPACING = 1.05
_HOTTEST_SAMPLED = 32
_SIZES_PER_SURVEY = 64
_EVEN_WEIGHT = 0.1  # The part of the weight that all sizes share, however seldom they are called.


def _samples(sizes: range, counts: Counter[int]) -> list[int]:
    """The sizes to search alone: a few per cent apart, and the most called ones."""
    samples, size = {sizes.start, sizes[-1]}, sizes.start
    while (size := round_up(int(size * _SAMPLE_SPACING) + 1, CUBE_EDGE)) < sizes.stop:
        # Rows of a ragged length are copied differently, so every other sample is ragged.
        samples.add(size - len(samples) % 2)
    if len(counts) < len(sizes) or len(set(counts.values())) > 1:
        samples.update(size for size, _ in counts.most_common(_HOTTEST_SAMPLED))
    return sorted(samples)


def _batches(cells: list[range]) -> list[list[range]]:
    batches: dict[int, list[range]] = {}
    for cell in cells:
        batches.setdefault(cell.start // _SIZES_PER_SURVEY, []).append(cell)
    return list(batches.values())


@dataclass(kw_only=True)
class RangeSearch:
    options: SearchOptions
    workers: Workers
    deadline: Deadline
    on_progress: Callable[[int, int], None]
    trials: int = 0

    def pieces(self, task: RangeTask) -> list[StoredPiece]:
        stretch, sizes, counts = task.stretch, task.sizes, task.counts
        shares = dict.fromkeys(sizes, 0.0) | task.shares
        plans = self._plans(stretch, _samples(sizes, counts))
        cuts, baselines = self._cut(stretch, sizes, plans, shares) if plans else ({sizes: None}, {})
        return self._all(
            [
                Weighing(
                    stretch,
                    piece,
                    plan,
                    {size: shares[size] for size in piece},
                    {size: baselines[size] for size in piece if size in baselines},
                )
                for piece, plan in cuts.items()
            ]
        )

    def _plans(self, stretch: Stretch, samples: list[int]) -> list[Record]:
        """A sample that cannot be searched only gives no plan, unless that goes for all."""
        cases = filter(None, map(stretch.at, samples))
        jobs = [Job(case, Incumbent(), self.options) for case in cases]
        searches = self._each(jobs)
        if all(isinstance(searched, str) for searched in searches):
            raise AutotuneError(searches[-1])
        plans: dict[tuple[int, ...], Record] = {}
        for job, searched in zip(jobs, searches, strict=True):
            if isinstance(searched, str):
                continue
            self.trials += searched.result.trials
            if best := searched.result.winner:
                found = stretch.plans_from(job.case, job.case.read(best.tiling))
                plans |= {tuple(plan.values()): plan for plan in found}
        return list(plans.values())

    def _cut(
        self, stretch: Stretch, sizes: range, plans: list[Record], shares: dict[int, float]
    ) -> tuple[dict[range, Plan | None], Baselines]:
        columns = {name: np.array([plan[name] for plan in plans]) for name in plans[0]}
        cells, even = cells_of(sizes), _EVEN_WEIGHT / len(sizes)

        def survey(batch: list[range]) -> Survey:
            weights = {s: even + (1 - _EVEN_WEIGHT) * shares[s] for cell in batch for s in cell}
            return Survey(stretch, columns, self.options.pins, batch, weights)

        surveys = self._all([survey(batch) for batch in _batches(cells)])
        losses = np.concatenate([each.losses for each in surveys])
        cuts = {
            range(cells[first].start, cells[last].stop): plan_of(option, plans)
            for first, last, option in cheapest_cuts(losses, MAX_PIECES, _PRICE_OF_PIECE)
        }
        return cuts, {size: known for each in surveys for size, known in each.baselines.items()}

    def _each(self, jobs: Sequence[Runnable[R]]) -> list[R | str]:
        """In the order of the jobs: a result, or why there is none."""
        finished: dict[int, R | str] = {}
        for index, result in self.workers.run(jobs):
            finished[index] = result
            self.on_progress(len(finished), len(jobs))
            self.deadline.check()
        return [finished[index] for index in range(len(jobs))]

    def _all(self, jobs: Sequence[Runnable[R]]) -> list[R]:
        results = self._each(jobs)
        if failure := next((each for each in results if isinstance(each, str)), None):
            raise AutotuneError(failure)
        return [each for each in results if not isinstance(each, str)]
