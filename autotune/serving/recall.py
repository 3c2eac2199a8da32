"""Outcomes from what the repository already holds. Nothing here searches or writes."""

from collections.abc import Sequence
from math import inf

from autotune.core.baselines import Incumbent
from autotune.core.judging import Docket, Policy, docket_of
from autotune.core.outcome import Outcome, outcome_of
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.serving.workloads import remembered_tasks
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.facts import SearchResult
from results_db.repository import Knowledge
from search_spaces.fields import Record

NOT_TUNED = "not tuned yet; run `autotune tune` on the same input, chip and repository"


def is_current(outcome: Outcome) -> bool:
    """Whether the search ran under today's model and baseline, so that its gap still holds."""
    result, today = outcome.result, outcome.baseline
    same_model = result.model == outcome.task.case.model_fingerprint
    return same_model and result.baseline.tiling == today.tiling


def _chosen(task: Task, docket: Docket) -> Outcome | None:
    """Of a problem's results, the one that `tile` serves, else the best."""

    def rank(outcome: Outcome) -> tuple[bool, float, bool, bool, float]:
        winner = outcome.standing.winner
        return (
            not outcome.served,
            winner.time_us if winner else inf,
            not docket.incumbent.is_source_of(outcome.baseline),
            not is_current(outcome),
            outcome.result.gap,
        )

    results = docket.known.results or _in_place_of_a_search(docket)
    outcomes = (outcome_of(task, each, docket, cached=True) for each in results)
    return min(outcomes, key=rank, default=None)


def _in_place_of_a_search(docket: Docket) -> list[SearchResult]:
    """A device's win is exported even if the search behind it is in another repository."""
    if (standing := docket.measured()) is None:
        return []
    unsearched: Record = {"fingerprint": "", "model": "", "gap": 0, "trials": 0, "space_size": 0}
    contest: Record = {"baseline": standing.baseline, "winner": standing.winner}
    return [SearchResult(key=docket.case.key, options={}, **contest, **unsearched)]


def recall_each(
    lines: Sequence[Task | Rejection], repository: Repository, policy: Policy
) -> list[Outcome | Rejection]:
    known = repository.knowledge_of([line.case.key for line in lines if isinstance(line, Task)])

    # One query for all is much quicker than one for each problem, and mostly finds nothing.
    has_no_imports = len(known) > 1 and not repository.all_imported()

    def docket(task: Task, own: Knowledge) -> Docket:
        if has_no_imports and task.entry.tiling is None:
            return Docket(task.case, Incumbent(), own, policy, task.entry.observed_kernel)
        return docket_of(task, repository, own, policy)

    def recalled(task: Task) -> Outcome | Rejection:
        outcome, own = None, known[task.case.key]
        if own.results or own.measurements:
            outcome = _chosen(task, docket(task, own))
        return outcome or task.skip(NOT_TUNED)

    return [recalled(line) if isinstance(line, Task) else line for line in lines]


def recall_all(repository: Repository, policy: Policy, scope: Scope) -> list[Outcome]:
    """Every remembered workload as it was tuned, then each other tuned problem, counted once."""
    recalled = recall_each(remembered_tasks(repository, scope), repository, policy)
    return [each for each in recalled if isinstance(each, Outcome)]
