"""`autotune explain`."""

from typing import TYPE_CHECKING

from autotune.cli import arguments
from autotune.cli.inputs import Selection, with_selection
from autotune.cli.output import console, finish
from autotune.cli.tile import consult, headline

if TYPE_CHECKING:
    from autotune.report.explanation import Explanation


@with_selection
def explain(
    inputs: arguments.Inputs,
    selection: Selection,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    heuristic: arguments.Heuristic = False,
    marginal: arguments.Marginal = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
) -> None:
    """Judge a tiling, and break down its time. Takes a line's own, or what `tile` gives."""
    from autotune.core.judging import Policy
    from autotune.report import explanation

    tasks = selection.tasks(inputs)
    policy = Policy(min_speedup=min_speedup, marginal=marginal)
    lines = consult(explanation.explain, tasks, None if heuristic else db, policy)
    finish(lines, as_json, _show)


def _show(explanations: "list[Explanation]") -> None:
    from rich.padding import Padding

    from autotune.report.terminal import breakdown

    terminal = console()
    for each in explanations:
        terminal.print(headline(each.subject))
        terminal.print(Padding(breakdown(each), (0, 0, 1, 2), expand=False))
