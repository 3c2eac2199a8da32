"""From a case and its baseline to a result that can be stored."""

import time
from math import inf
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autotune.core.baselines import Incumbent, alternatives, cost_baseline
from autotune.core.case import Case
from autotune.core.verdicts import compare
from autotune.search.frontier import Frontier
from autotune.search.landscape import Landscape
from autotune.search.options import SearchOptions
from results_db.facts import Baseline, SearchResult, digest
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

Trials: TypeAlias = "list[FrozenTrial]"

_EXHAUSTIVE_BATCH = 4096
# Columns and single tilings round differently; a gain this small is a tie.
_TIE = 1e-12


class Deadline:
    """Checked between batches, which works in a process or a thread and needs no signal."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise AutotuneError(f"the search passed the timeout of {self._seconds:g} s")


def search_fingerprint(case: Case, incumbent: Incumbent, options: SearchOptions) -> str:
    return digest([case.model_fingerprint, vars(options), incumbent.source, incumbent.record])


def stored_options(case: Case, options: SearchOptions) -> Record:
    return vars(options) | ({"weight_sets": case.weight_sets} if case.weight_sets else {})


def search(
    case: Case,
    incumbent: Incumbent,
    options: SearchOptions,
    timeout_seconds: float = inf,
    kept_trials: "Trials | None" = None,
) -> SearchResult:
    """The study's trials are added to `kept_trials`, if that is given."""
    deadline = Deadline(timeout_seconds)
    baseline, baseline_tiling = cost_baseline(case, incumbent)
    landscape = Landscape(case, baseline_tiling, options.limits, deadline.check)
    must_replace = baseline.fault is not None or not baseline.time_us
    # Whoever pins a field wants to see the best tiling that has it, even a slower one.
    to_beat = inf if must_replace or options.pins else (baseline.time_us or inf) * (1 - _TIE)
    frontier = Frontier(landscape, to_beat)
    gap = explore(frontier, options, kept_trials)
    deadline.check()
    found = [] if frontier.best is None else [_checked(case, landscape.tiling(*frontier.best))]
    if baseline.alternatives_us and not options.pins:
        found += _faster_offers(case, baseline, frontier.best_us)
    if not found and must_replace:
        raise AutotuneError(
            f"the baseline cannot run ({baseline.fault}); no legal tiling was found"
        )
    if options.pins and not found:
        pins = " and ".join(f"{name}={value}" for name, value in options.pins.items())
        tried = f" among the {frontier.trials} choices tried" if gap else ""
        raise AutotuneError(f"no legal tiling has {pins}{tried}")
    winner = compare(case, baseline, baseline_tiling, found[-1]) if found else None
    return SearchResult(
        key=case.key,
        fingerprint=search_fingerprint(case, incumbent, options),
        model=case.model_fingerprint,
        options=stored_options(case, options),
        baseline=baseline,
        winner=winner,
        gap=gap,
        trials=frontier.trials,
        space_size=landscape.size,
        progress=frontier.progress,
    )


def _checked(case: Case, tiling: Any) -> Any:
    """Once more in exact integers: a column that wrapped must never yield a winner."""
    if not (judgement := case.judge(tiling)).may_win:
        raise AutotuneError(f"the search's winner breaks {judgement.summary}")
    return tiling


def _faster_offers(case: Case, baseline: Baseline, best_us: float) -> list[Any]:
    """CANN's other tilings may lie outside our pruned space. The fastest comes last."""
    times_us = {name: us for name, us in baseline.alternatives_us.items() if us < best_us}
    offered = alternatives(case) if times_us else {}
    ordered = (offered[name] for name in sorted(times_us, key=times_us.__getitem__, reverse=True))
    return [tiling for tiling in ordered if case.judge(tiling).may_win]


def explore(frontier: Frontier, options: SearchOptions, kept_trials: "Trials | None") -> float:
    """Returns the gap that is left."""
    if options.sampler != "exhaustive":
        from autotune.search.study import run_study  # Optuna is slow to import.

        study = run_study(frontier, options, label=kept_trials is not None)
        if kept_trials is not None:
            kept_trials.extend(study.get_trials(deepcopy=False))
        return frontier.gap()
    landscape = frontier.landscape
    for start in range(0, landscape.choice_count, _EXHAUSTIVE_BATCH):
        rows = np.arange(start, min(start + _EXHAUSTIVE_BATCH, landscape.choice_count))
        for row, completion in zip(rows.tolist(), landscape.complete(rows), strict=True):
            frontier.record(row, completion)
    return 0.0
