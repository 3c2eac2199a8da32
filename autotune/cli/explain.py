"""`autotune explain`."""

from typing import TYPE_CHECKING

from autotune.cli import arguments
from autotune.cli.inputs import Selection
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import console, finish
from autotune.cli.tile import headline, warn_of_notes

if TYPE_CHECKING:
    from autotune.report.explanation import Explanation


@with_groups
def explain(
    inputs: arguments.Inputs,
    common: Judging,
    selection: Selection,
    heuristic: arguments.Heuristic = False,
) -> None:
    """Judge a tiling, and break down its time. Takes a line's own, or what `tile` gives."""
    with common.tuner() as tuner:
        lines = tuner.explanations(inputs, heuristic=heuristic, **selection.keywords())
    warn_of_notes(lines)
    finish(lines, common.as_json, _show)


def _show(explanations: "list[Explanation]") -> None:
    from rich.padding import Padding

    from autotune.report.terminal import breakdown

    terminal = console()
    for each in explanations:
        terminal.print(headline(each.subject))
        terminal.print(Padding(breakdown(each), (0, 0, 1, 2), expand=False))
