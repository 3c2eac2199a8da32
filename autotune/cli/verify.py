"""`autotune verify`."""

import os
from typing import TYPE_CHECKING

from autotune.cli import arguments
from autotune.cli.inputs import Selection
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import console, finish, printable
from autotune.cli.tile import warn_of_notes

if TYPE_CHECKING:
    from autotune.serving.verification import Verification

OUTCOMES = {True: "passed", False: "failed", None: "not covered"}


@with_groups
def verify(
    inputs: arguments.Inputs,
    common: Judging,
    selection: Selection,
    heuristic: arguments.Heuristic = False,
) -> None:
    """Replay a tiling against a NumPy reference. Takes a line's own, or what `tile` gives."""
    # Before NumPy loads: the products are small, and BLAS threads only slow them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from autotune.workload.entry import Rejection

    with common.tuner() as tuner:
        lines = tuner.verifications(inputs, heuristic=heuristic, **selection.keywords())
    warn_of_notes(lines)
    failed = any(not isinstance(line, Rejection) and line.replay.ok is False for line in lines)
    finish(lines, common.as_json, _show, failed_check=failed)


def _show(verifications: "list[Verification]") -> None:
    from rich.padding import Padding

    terminal = console()
    for each in verifications:
        task = each.subject.task
        where = f"{task.entry.name}: {task.entry.op} on {task.case.platform.name}"
        terminal.print(f"{printable(where)}, {each.subject.source} tiling")
        terminal.print(Padding(each.reason, (0, 0, 0, 2), expand=False))
    outcomes = [each.replay.ok for each in verifications]
    terminal.print(", ".join(f"{outcomes.count(ok)} {word}" for ok, word in OUTCOMES.items()))
