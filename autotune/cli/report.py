"""`autotune report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from autotune.cli import arguments
from autotune.cli.export import Checks
from autotune.cli.inputs import Selection
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import console, finish, printable

if TYPE_CHECKING:
    from autotune.report.contents import Report


@with_groups
def report(
    common: Judging,
    selection: Selection,
    checks: Checks,
    inputs: arguments.OptionalInputs = None,
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .html, .md, .csv or .json.")] = Path(
        "report.html"
    ),
    fail_below: Annotated[
        float,
        Option(min=0, metavar="X", help="Exit with 1 if any route's total speed-up is below X."),
    ] = 0,
) -> None:
    """Compare stored results with CANN's tilings. Tunes nothing."""
    with common.tuner() as tuner:
        written = tuner.written_report(
            inputs, out=out, fail_below=fail_below, **vars(checks), **selection.keywords()
        )
    failed = bool(written.failures)
    finish(written.lines, common.as_json, lambda _: _show(written, out), failed_check=failed)


def _show(contents: "Report", out: Path) -> None:
    from autotune.cli.totals_text import totals_text
    from autotune.report.text import counted

    terminal = console()
    for chip in dict.fromkeys(section.chip for section in contents.sections):
        totals = [section.total for section in contents.sections if section.chip == chip]
        terminal.print(f"{printable(chip)}\n{totals_text(totals, terminal.width)}\n")
    for each in contents.ranges:
        terminal.print(
            f"{printable(each.outcome.label)}\n"
            f"Modelled mean of one call: baseline {each.outcome.baseline_us:.1f} us, "
            f"deployed {each.deployed_us:.1f} us, speed-up {each.speedup:.2f}\n"
        )
    if held := contents.statuses()["held back"] + contents.piece_statuses()["held back"]:
        terminal.print(
            f"The totals leave out {counted(held, 'winner')} that export would hold back."
        )
    print(f"Wrote {printable(str(out))}")
