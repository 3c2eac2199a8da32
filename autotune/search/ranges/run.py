"""From a range to its pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.baselines import Incumbent
from autotune.search.job import Job, R, Runnable, all_results
from autotune.search.landscape import Times
from autotune.search.options import SearchOptions
from autotune.search.ranges.cutting import cheapest_cuts
from autotune.search.ranges.gathering import RangeTask
from autotune.search.ranges.losses import losses_at, option_count, plan_of
from autotune.search.ranges.pieces import Surveyed, surveyed
from autotune.search.ranges.sampling import neighbourhoods, sizes_to_search, sizes_to_survey
from autotune.search.ranges.sizes import Stretch
from autotune.search.ranges.survey import Findings, Survey, joined
from autotune.search.run import Deadline
from autotune.search.workers import Workers
from results_db.facts import StoredPiece
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record

MAX_PIECES = 64
_PRICE_OF_PIECE = 1e-5  # As a share of the mean time: a piece must save more than this.
_SIZES_PER_SURVEY = 32
_EVEN_WEIGHT = 0.1  # The part of the weight that all sizes share, however seldom they are called.


def _losses(whole: Surveyed) -> Iterator[Times]:
    size_count = sum(map(len, whole.spans))
    for span, share, *found in zip(whole.spans, whole.shares, *whole.findings, strict=True):
        weight = _EVEN_WEIGHT * len(span) / size_count + (1 - _EVEN_WEIGHT) * share
        yield weight * losses_at(Findings(*found))


@dataclass(kw_only=True)
class RangeSearch:
    options: SearchOptions
    workers: Workers
    deadline: Deadline
    on_progress: Callable[[int, int], None]
    trials: int = 0

    def pieces(self, task: RangeTask) -> list[StoredPiece]:
        stretch, counts = task.stretch, task.counts
        plans = self._plans(stretch, sizes_to_search(task.sizes, counts, stretch.alignment))
        sizes = sizes_to_survey(task.sizes, counts)
        spans = neighbourhoods(sizes)
        shares = np.array([sum(counts[size] for size in span) for span in spans]) / counts.total()
        whole = surveyed(stretch, sizes, spans, shares, self._survey(stretch, sizes, plans))
        cuts = cheapest_cuts(_losses(whole), option_count(len(plans)), MAX_PIECES, _PRICE_OF_PIECE)
        return [
            whole.part(places).as_piece(plans, plan_of(option, len(plans)))
            for places, option in cuts
        ]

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
            # Where CANN's own tiling is the best, it may beat CANN's at other sizes.
            best = searched.result.winner or searched.result.baseline
            found = stretch.plans_from(job.case, job.case.read(best.tiling or {}))
            plans |= {tuple(plan.values()): plan for plan in found}
        return list(plans.values())

    def _survey(self, stretch: Stretch, sizes: list[int], plans: list[Record]) -> Findings:
        columns = {name: np.array([plan[name] for plan in plans]) for name in plans[0]}
        starts = range(0, len(sizes), _SIZES_PER_SURVEY)
        batches = (sizes[start : start + _SIZES_PER_SURVEY] for start in starts)
        jobs = [Survey(stretch, columns, self.options.pins, batch) for batch in batches]
        return joined(all_results(self._each(jobs)))

    def _each(self, jobs: Sequence[Runnable[R]]) -> list[R | str]:
        """In the order of the jobs: a result, or why there is none."""
        finished: dict[int, R | str] = {}
        for index, result in self.workers.run(jobs):
            finished[index] = result
            self.on_progress(len(finished), len(jobs))
            self.deadline.check()
        return [finished[index] for index in range(len(jobs))]
