"""One search for all the sizes that CANN looks up under one bank key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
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
from results_db.facts import Baseline, SearchResult, digest

_FINALISTS = 3
_MOST_TRIED = 24  # For legality on every size, before the heuristic is left in place.
_CLOSE = 1.03  # Sizes of one key differ too little to reverse a larger lead.


class Sharer(NamedTuple):
    case: Case
    incumbent: Incumbent
    calls: int


class _Size(NamedTuple):
    sharer: Sharer
    baseline: Baseline
    baseline_tiling: Any

    @property
    def to_beat_us(self) -> float:
        return inf if self.baseline.fault else self.baseline.time_us or inf


class _Finalist(NamedTuple):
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
    """Searches the first size, then takes the finalist that is fastest over all of them."""
    sizes = [_Size(each, *cost_baseline(each.case, each.incumbent)) for each in sharers]
    case, deadline = sharers[0].case, Deadline(timeout_seconds)
    landscape = Landscape(case, sizes[0].baseline_tiling, options.limits, deadline.check)
    frontier = _RememberingFrontier(landscape, max(size.to_beat_us for size in sizes))
    gap = explore(frontier, options, kept_trials)
    finalists = islice(_finalists(frontier, sizes), _FINALISTS)
    chosen = min(finalists, key=lambda each: each.total_us, default=None)
    results = []
    for place, fingerprint in enumerate(shared_fingerprints(sharers, options)):
        size, winner = sizes[place], None
        own = size.sharer.case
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


def _finalists(frontier: _RememberingFrontier, sizes: Sequence[_Size]) -> Iterator[_Finalist]:
    leader_us = inf
    for time_us, tiling in frontier.fastest_first():
        if time_us > leader_us * _CLOSE:
            return
        if finalist := _on_every_size(tiling, sizes):
            leader_us = min(leader_us, time_us)
            yield finalist


def _on_every_size(tiling: Any, sizes: Sequence[_Size]) -> _Finalist | None:
    """None unless the entry is legal for every problem with its key, and slows no tuned size."""
    case = sizes[0].sharer.case
    format_ = required_format(case.op)
    knowledge = format_.knowledge(case.problem, case.platform, tiling)
    tilings, times_us = [], []
    for size in sizes:
        own = size.sharer.case
        tilings.append(read := tiling_from(own, knowledge))
        times_us.append(time_us := own.time_us(read) or inf)
        if time_us > size.to_beat_us * (1 + PROVED_GAP) or misfit(own, knowledge, as_winner=True):
            return None
    tuned = {size.sharer.case.problem for size in sizes}
    others = (each for each in format_.sharers(case.problem, case.platform) if each not in tuned)
    if any(misfit(replace(case, problem=problem), knowledge) for problem in others):
        return None
    total_us = sum(size.sharer.calls * us for size, us in zip(sizes, times_us, strict=True))
    return _Finalist(total_us, tilings, times_us)
