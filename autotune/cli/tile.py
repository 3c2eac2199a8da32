"""`autotune tile`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from autotune.cli import arguments
from autotune.cli.inputs import Selection
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import console, finish, printable, warn_grouped
from autotune.report.text import assignments

if TYPE_CHECKING:
    from autotune.report.explanation import Explanation
    from autotune.serving.tiler import Answer
    from autotune.serving.verification import Verification
    from autotune.workload.entry import Rejection


@with_groups
def tile(
    inputs: arguments.Inputs,
    common: Judging,
    selection: Selection,
    heuristic: arguments.Heuristic = False,
) -> None:
    """Give the tiling to use. The repository comes first, then CANN's heuristic."""
    with common.tuner() as tuner:
        lines = tuner.answers(inputs, heuristic=heuristic, **selection.keywords())
    warn_of_notes(lines)
    finish(lines, common.as_json, _show)


def warn_of_notes(lines: "Iterable[Answer | Explanation | Verification | Rejection]") -> None:
    from autotune.workload.entry import Rejection

    noted = (line for line in lines if not isinstance(line, Rejection))
    warn_grouped((line.task.entry.name, note) for line in noted for note in line.task.entry.notes)


def headline(answer: "Answer") -> str:
    task = answer.task
    source = f"{answer.source} (approximate)" if answer.approximate else answer.source
    time = "no modelled time" if answer.time_us is None else f"modelled {answer.time_us:.2f} us"
    where = f"{task.entry.name}: {task.entry.op} on {task.case.platform.name}"
    lines = [printable(where), f"{source}, {'legal' if answer.legal else 'ILLEGAL'}, {time}"]
    if reach := answer.reach:
        kernel = f"kernel {reach.kernel}, " if reach.kernel else ""
        lines.append(printable(f"{kernel}reach {reach.level}: {reach.reason}"))
    return "\n  ".join(lines)


def _show(answers: "list[Answer]") -> None:
    from rich.padding import Padding

    terminal = console()
    for answer in answers:
        terminal.print(headline(answer))
        terminal.print(Padding(assignments(answer.tiling), (0, 0, 1, 2), expand=False))
