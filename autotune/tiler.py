"""The repository-first tiler: a served result, else an imported entry, else the heuristic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from autotune.baselines import Incumbent, cost_baseline, find_incumbent
from autotune.case import Case
from autotune.tasks import Task
from autotune.verdicts import MIN_SPEEDUP, Verdict, compare, is_served, verdict_of
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.facts import Baseline, Comparison, SearchResult
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """Which stored winners replace the baseline."""

    min_speedup: float = MIN_SPEEDUP
    marginal: bool = False


class Standing(NamedTuple):
    """A stored winner under today's rules, model and baseline."""

    result: SearchResult
    baseline: Baseline
    winner: Comparison
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Answer:
    task: Task
    source: str
    tiling: Record
    legal: bool
    time_us: float | None
    approximate: bool = False

    def to_json(self) -> Record:
        return self.task.identity() | {
            "source": self.source,
            "tiling": self.tiling,
            "legal": self.legal,
            "time_us": self.time_us,
            "approximate": self.approximate,
        }


def standings(
    case: Case, incumbent: Incumbent, results: Sequence[SearchResult], min_speedup: float
) -> Iterator[Standing]:
    """Stored times are reused only where the model and the baseline are still the same."""
    todays_baseline = cache(lambda: cost_baseline(case, incumbent))
    for result in results:
        if (winner := result.winner) is None:
            continue
        baseline = result.baseline
        # A tiling that CANN was seen to use stays the baseline until something else is given.
        seen = incumbent.source == "heuristic" and baseline.source == "given" and not baseline.fault
        same_baseline = seen or incumbent.is_source_of(baseline)
        if result.model != case.model_fingerprint or not same_baseline:
            tiling = case.read(winner.tiling)
            if not case.judge(tiling).may_win:
                continue
            baseline, baseline_tiling = (
                cost_baseline(case, Incumbent("given", baseline.tiling))
                if seen
                else todays_baseline()
            )
            winner = compare(case, baseline, baseline_tiling, tiling)
        yield Standing(result, baseline, winner, verdict_of(baseline, winner, min_speedup))


def served(
    case: Case, incumbent: Incumbent, results: Sequence[SearchResult], policy: Policy
) -> Standing | None:
    eligible = (
        standing
        for standing in standings(case, incumbent, results, policy.min_speedup)
        if is_served(standing.verdict, marginal=policy.marginal)
    )
    return min(eligible, key=lambda standing: standing.winner.time_us, default=None)


def answer(task: Task, repository: Repository | None, policy: Policy) -> Answer | Rejection:
    """Without a repository, the heuristic alone answers."""
    case = task.case
    try:
        fallback = Incumbent()
        if repository is not None:
            incumbent = find_incumbent(case, task.entry.tiling, repository)
            if standing := served(case, incumbent, repository.results(case.key), policy):
                return Answer(task, "tuned", standing.winner.tiling, True, standing.winner.time_us)
            fallback = find_incumbent(case, None, repository)
        baseline, tiling = cost_baseline(case, fallback)
    except AutotuneError as error:
        return task.reject(error)
    if baseline.tiling is None:
        return task.reject(baseline.fault)
    legal = case.judge(tiling).legal
    return Answer(
        task, baseline.source, baseline.tiling, legal, baseline.time_us, baseline.approximate
    )
