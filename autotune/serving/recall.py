"""Outcomes from what the repository already holds. Nothing here searches or writes."""

from collections.abc import Sequence
from math import inf

from autotune.core.baselines import find_incumbent
from autotune.core.judging import Docket, Policy
from autotune.core.outcome import Outcome
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.core.verdicts import is_served
from autotune.serving.stock import stock
from autotune.workload.entry import Entry, Rejection
from results_db import Repository
from search_spaces.errors import AutotuneError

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
            not is_served(outcome.verdict, marginal=docket.policy.marginal),
            winner.time_us if winner else inf,
            not docket.incumbent.is_source_of(outcome.baseline),
            not is_current(outcome),
            outcome.result.gap,
        )

    measured = docket.measured()
    outcomes = (
        Outcome(task, result, measured or docket.modelled(result), cached=True)
        for result in docket.known.results
    )
    return min(outcomes, key=rank, default=None)


def recall_each(
    lines: Sequence[Task | Rejection], repository: Repository, policy: Policy
) -> list[Outcome | Rejection]:
    known = repository.knowledge_of([line.case.key for line in lines if isinstance(line, Task)])

    def recalled(task: Task) -> Outcome | Rejection:
        case, outcome = task.case, None
        if known[case.key].results:
            incumbent = find_incumbent(case, task.entry.tiling, repository)
            outcome = _chosen(task, Docket(case, incumbent, known[case.key], policy))
        return outcome or Rejection(**task.identity(), message=NOT_TUNED, skipped=True)

    return [recalled(line) if isinstance(line, Task) else line for line in lines]


def recall_all(repository: Repository, policy: Policy, scope: Scope) -> list[Outcome | Rejection]:
    """Every tuned problem. The repository keeps no counts, so each counts once."""
    outcomes = []
    for name, guessed, docket, _ in stock(repository, policy, scope):
        case = docket.case
        entry = Entry(
            origin=repository.name, name=name, op=case.op, problem=case.problem, guessed=guessed
        )
        if outcome := _chosen(Task(entry, case), docket):
            outcomes.append(outcome)
    if not outcomes:
        narrowed = " for that --soc and --cores" if scope.is_narrowed else ""
        raise AutotuneError(
            f"the repository {repository.name} has no tuned problem{narrowed}; "
            "run `autotune tune` first"
        )
    return [
        *sorted(outcomes, key=lambda each: (each.task.case.platform.name, each.task.entry.name))
    ]
