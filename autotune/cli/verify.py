"""`autotune verify`."""

import os
from typing import TYPE_CHECKING

from autotune.cli import arguments
from autotune.cli.inputs import Selection, with_selection
from autotune.cli.output import console, finish, printable
from autotune.cli.tile import consult

if TYPE_CHECKING:
    from autotune.serving.verification import Verification

OUTCOMES = {True: "passed", False: "failed", None: "not covered"}


@with_selection
def verify(
    inputs: arguments.Inputs,
    selection: Selection,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    heuristic: arguments.Heuristic = False,
    marginal: arguments.Marginal = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
) -> None:
    """Replay a tiling against a NumPy reference. Takes a line's own, or what `tile` gives."""
    # Before NumPy loads: the products are small, and BLAS threads only slow them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from autotune.core.judging import Policy
    from autotune.serving import verification

    tasks = selection.tasks(inputs)
    policy = Policy(min_speedup=min_speedup, marginal=marginal)
    lines = consult(verification.verify, tasks, None if heuristic else db, policy)
    failed = any(
        isinstance(line, verification.Verification) and line.replay.ok is False for line in lines
    )
    finish(lines, as_json, _show, failed_check=failed)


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
