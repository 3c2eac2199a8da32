"""One search for all the sizes that CANN looks up under one bank key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile
from math import inf
from typing import Any, NamedTuple

from autotune.core.baselines import Incumbent, cost_baseline
from autotune.core.case import Case
from autotune.core.sharing import misfit, required_format, tiling_from
from autotune.core.verdicts import compare
from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.landscape import Completion, Landscape
from autotune.search.options import SearchOptions
from autotune.search.run import Deadline, Trials, explore, search_fingerprint, stored_options
from cost.work import Work
from results_db.facts import Baseline, SearchResult, digest
from search_spaces.fields import Record

_RIVALS = 2
_MOST_TRIED = 24  # For legality on every size, before the heuristic is left in place.
_CLOSE = 1.03  # Sizes of one key differ too little to reverse a larger lead.


class Sharer(NamedTuple):
    case: Case
    incumbent: Incumbent
    calls: int


class _RememberingCase(Case):
    """For single tilings, whose work is needed once for a time and again for a verdict."""

    @cached_property
    def _work_of(self) -> dict[Any, Work]:
        return {}

    def work(self, tiling: Any) -> Work:
        if tiling not in self._work_of:
            self._work_of[tiling] = super().work(tiling)
        return self._work_of[tiling]


class _Size(NamedTuple):
    case: Case
    calls: int
    baseline: Baseline
    baseline_tiling: Any

    @property
    def to_beat_us(self) -> float:
        return inf if self.baseline.fault else self.baseline.time_us or inf


class _Finalist(NamedTuple):
    knowledge: Record
    total_us: float
    tilings: list[Any]  # As each size reads the entry.
    times_us: list[float]


class _RememberingFrontier(Frontier):
    def __init__(self, landscape: Landscape, to_beat_us: float) -> None:
        super().__init__(landscape, to_beat_us)
        self._to_beat_us = to_beat_us
        self._found: list[tuple[float, int, Completion]] = []

    def record(self, row: int, completion: Completion) -> None:
        super().record(row, completion)
        if completion.time_us < self._to_beat_us:
            self._found.append((completion.time_us, row, completion))

    def fastest_first(self) -> Iterator[tuple[float, Any]]:
        for time_us, row, completion in sorted(self._found)[:_MOST_TRIED]:
            yield time_us, self.landscape.tiling(row, completion)


def shared_fingerprints(sharers: Sequence[Sharer], options: SearchOptions) -> list[str]:
    """A size's answer depends on which others were tuned with it."""
    company = digest(sorted((each.case.key, each.calls) for each in sharers))
    return [digest([search_fingerprint(*each[:2], options), company]) for each in sharers]


def search_shared(
    sharers: Sequence[Sharer],
    options: SearchOptions,
    timeout_seconds: float,
    kept_trials: "Trials | None",
) -> list[SearchResult]:
    """Takes the sizes from the largest down. It searches the first, and chooses on all."""
    sizes = list(map(_size_of, sharers))
    case, deadline = sharers[0].case, Deadline(timeout_seconds)
    landscape = Landscape(case, sizes[0].baseline_tiling, options.limits, deadline.check)
    frontier = _RememberingFrontier(landscape, max(size.to_beat_us for size in sizes))
    gap = explore(frontier, options, kept_trials)
    chosen = _best_on_all(frontier, sizes)
    results = []
    for place, fingerprint in enumerate(shared_fingerprints(sharers, options)):
        size, winner = sizes[place], None
        own = size.case
        if chosen and chosen.times_us[place] < size.to_beat_us:
            winner = compare(own, size.baseline, size.baseline_tiling, chosen.tilings[place])
        results.append(
            SearchResult(
                key=own.key,
                fingerprint=fingerprint,
                model=own.model_fingerprint,
                options=stored_options(own, options) | {"sizes_sharing_search": len(sizes)},
                baseline=size.baseline,
                winner=winner,
                gap=gap,
                trials=0 if place else frontier.trials,
                space_size=landscape.size,
                progress=[] if place else frontier.progress,
            )
        )
    return results


def _size_of(sharer: Sharer) -> _Size:
    own = sharer.case
    case = _RememberingCase(own.op, own.problem, own.machine, own.weight_sets)
    return _Size(case, sharer.calls, *cost_baseline(case, sharer.incumbent))


def _best_on_all(frontier: _RememberingFrontier, sizes: Sequence[_Size]) -> _Finalist | None:
    """The leader at the searched size, unless a close rival is faster over all the sizes."""
    candidates = frontier.fastest_first()
    timed = (_timed(tiling, sizes) for _, tiling in candidates)
    best = next((each for each in timed if each and _suits_all(each, sizes)), None)
    if best is None or len(sizes) == 1:
        return best
    close_us = best.times_us[0] * _CLOSE
    for _, tiling in islice(takewhile(lambda each: each[0] <= close_us, candidates), _RIVALS):
        rival = _timed(tiling, sizes, best)
        if rival and rival.total_us < best.total_us and _suits_all(rival, sizes):
            best = rival
    return best


def _timed(
    tiling: Any, sizes: Sequence[_Size], leader: _Finalist | None = None
) -> _Finalist | None:
    """None if it slows a size, or if it trails the leader at both ends of the sizes."""
    case = sizes[0].case
    knowledge = required_format(case.op).knowledge(case.problem, case.platform, tiling)
    tilings, times_us = [], []
    for size in reversed(sizes):
        tilings.append(read := tiling_from(size.case, knowledge))
        times_us.append(time_us := size.case.time_us(read) or inf)
        trails = leader and size is sizes[-1] and time_us >= leader.times_us[-1]
        if trails or time_us > size.to_beat_us * (1 + PROVED_GAP):
            return None
    total_us = sum(size.calls * us for size, us in zip(reversed(sizes), times_us, strict=True))
    return _Finalist(knowledge, total_us, tilings[::-1], times_us[::-1])


def _suits_all(finalist: _Finalist, sizes: Sequence[_Size]) -> bool:
    """Whether the entry is legal for every problem with its key, tuned or not."""
    if any(misfit(size.case, finalist.knowledge, as_winner=True) for size in sizes):
        return False
    case, tuned = sizes[0].case, {size.case.problem for size in sizes}
    others = set(required_format(case.op).sharers(case.problem, case.platform)) - tuned
    return not any(misfit(replace(case, problem=each), finalist.knowledge) for each in others)
