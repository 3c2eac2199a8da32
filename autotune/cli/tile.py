"""`autotune tile`."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeVar

from autotune.cli import arguments
from autotune.cli.inputs import Selection, with_selection
from autotune.cli.output import console, finish, printable, warn_grouped
from autotune.report.text import assignments

if TYPE_CHECKING:
    from autotune.core.judging import Policy
    from autotune.core.tasks import Task
    from autotune.serving.tiler import Answer
    from autotune.workload.entry import Rejection
    from results_db import Repository

R = TypeVar("R")


@with_selection
def tile(
    inputs: arguments.Inputs,
    selection: Selection,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    heuristic: arguments.Heuristic = False,
    marginal: arguments.Marginal = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
) -> None:
    """Give the tiling to use. The repository comes first, then CANN's heuristic."""
    from autotune.core.judging import Policy
    from autotune.serving.tiler import answer

    tasks = selection.tasks(inputs)
    policy = Policy(min_speedup=min_speedup, marginal=marginal)
    finish(consult(answer, tasks, None if heuristic else db, policy), as_json, _show)


def consult(
    ask: "Callable[[Task, Repository | None, Policy], R]",
    tasks: "list[Task | Rejection]",
    db: str | None,
    policy: "Policy",
) -> "list[R | Rejection]":
    """Put one question to the repository for every task, without changing it."""
    from autotune.core.tasks import Task
    from autotune.serving.diagnosis import diagnose
    from results_db import Repository

    with nullcontext() if db is None else Repository(db) as repository:
        tasks = diagnose(tasks, repository)
        entries = [task.entry for task in tasks if isinstance(task, Task)]
        warn_grouped((entry.name, note) for entry in entries for note in entry.notes)
        return [ask(task, repository, policy) if isinstance(task, Task) else task for task in tasks]


def headline(answer: "Answer") -> str:
    task = answer.task
    source = f"{answer.source} (approximate)" if answer.approximate else answer.source
    time = "no modelled time" if answer.time_us is None else f"modelled {answer.time_us:.2f} us"
    where = f"{task.entry.name}: {task.entry.op} on {task.case.platform.name}"
    return f"{printable(where)}\n  {source}, {'legal' if answer.legal else 'ILLEGAL'}, {time}"


def _show(answers: "list[Answer]") -> None:
    from rich.padding import Padding

    terminal = console()
    for answer in answers:
        terminal.print(headline(answer))
        terminal.print(Padding(assignments(answer.tiling), (0, 0, 1, 2), expand=False))
