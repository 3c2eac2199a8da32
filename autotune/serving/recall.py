"""Outcomes from what the repository already holds. Nothing here searches or writes."""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from autotune.core.baselines import find_incumbent
from autotune.core.judging import Docket, Policy
from autotune.core.outcome import Outcome
from autotune.core.tasks import Task
from autotune.core.verdicts import is_served
from autotune.serving.stock import stock
from autotune.workload.entry import Entry, Rejection
from cost.machine import Machine
from results_db import Repository
from search_spaces.platforms import Platform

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


def recall(
    tasks: Sequence[Task], repository: Repository, policy: Policy
) -> Iterator[Outcome | Rejection]:
    known = repository.knowledge_of([task.case.key for task in tasks])
    for task in tasks:
        case, outcome = task.case, None
        if known[case.key].results:
            incumbent = find_incumbent(case, task.entry.tiling, repository)
            outcome = _chosen(task, Docket(case, incumbent, known[case.key], policy))
        yield outcome or Rejection(**task.identity(), message=NOT_TUNED, skipped=True)


def recall_all(
    repository: Repository,
    policy: Policy,
    wanted: Callable[[Platform], bool],
    machine_of: Callable[[Platform], Machine],
) -> Iterator[Outcome]:
    """Every tuned problem. The repository keeps no counts, so each counts once."""
    for name, guessed, docket, _ in stock(repository, policy, wanted, machine_of):
        case = docket.case
        entry = Entry(
            origin=repository.name, name=name, op=case.op, problem=case.problem, guessed=guessed
        )
        if outcome := _chosen(Task(entry, case), docket):
            yield outcome
