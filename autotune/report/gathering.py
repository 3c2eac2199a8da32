"""What the repository holds for a request, before any export has had its say."""

from collections.abc import Sequence
from typing import NamedTuple

from autotune.core.outcome import Outcome
from autotune.core.tasks import Task
from autotune.report.request import Request
from autotune.search.ranges.outcome import RangeOutcome
from autotune.search.ranges.sizes import Stretch, open_axes
from autotune.serving.ranges import recall_ranges
from autotune.serving.recall import recall_all, recall_each
from autotune.serving.tuned_share import tuned_shares
from autotune.serving.workloads import remembered_shares
from autotune.workload.coverage import Coverage
from autotune.workload.entry import Rejection
from results_db import Repository
from search_spaces.errors import AutotuneError

Recalled = Outcome | RangeOutcome | Rejection


class Material(NamedTuple):
    lines: list[Recalled]  # In the input's order. A range stands once for all its sizes.
    coverages: list[Coverage]
    tasks: list[Task] | None  # None for the whole repository.


def whole_repository(request: Request, repository: Repository) -> Material:
    outcomes = recall_all(repository, request.policy, request.scope)
    ranges = recall_ranges(repository, request.policy, request.scope)
    if not (outcomes or ranges):
        narrowed = " for that --soc and --cores" if request.scope.is_narrowed else ""
        raise AutotuneError(
            f"the repository {repository.name} has no tuned problem{narrowed}; "
            "run `autotune tune` first"
        )
    return Material([*outcomes, *ranges], remembered_shares(outcomes, repository), None)


def for_inputs(
    lines: Sequence[Task | Rejection],
    as_read: Sequence[Coverage],
    request: Request,
    repository: Repository,
) -> Material:
    tasks = [line for line in lines if isinstance(line, Task)]
    ranges = recall_ranges(repository, request.policy, request.scope, tasks)
    shown: list[Recalled] = []
    tuned: list[Task | Rejection] = []
    unseen = {id(each) for each in ranges}
    for line, recalled in zip(lines, recall_each(lines, repository, request.policy), strict=True):
        holding = _holding(line, ranges) if isinstance(line, Task) else []
        if isinstance(recalled, Outcome) or not holding:
            shown.append(recalled)
        shown += [each for each in holding if id(each) in unseen]
        unseen -= set(map(id, holding))
        tuned.append(line if isinstance(recalled, Outcome) or holding else recalled)
    return Material(shown, tuned_shares(tuned, as_read), tasks)


def _holding(task: Task, ranges: Sequence[RangeOutcome]) -> list[RangeOutcome]:
    case = task.case
    keys = {Stretch(case, axis).key for axis in open_axes(case)} if ranges else set()
    return [
        each
        for each in ranges
        if each.stored.key in keys
        and each.stored.first <= getattr(case.problem, each.stored.axis) <= each.stored.last
    ]
