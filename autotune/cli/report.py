"""`autotune report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autotune.cli import arguments
from autotune.cli.inputs import Selection, with_selection
from autotune.cli.output import console, finish, printable, warn
from search_spaces.errors import AutotuneError

if TYPE_CHECKING:
    from autotune.core.judging import Policy
    from autotune.core.outcome import Outcome
    from autotune.core.tasks import Task
    from autotune.report.contents import Report
    from autotune.workload.entry import Rejection
    from results_db import Repository


@with_selection
def report(
    selection: Selection,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="As for `tune`. Without any, the whole repository."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .html, .md, .csv or .json.")] = Path(
        "report.html"
    ),
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
    fail_below: Annotated[
        float,
        Option(min=0, metavar="X", help="Exit with 1 if any route's total speed-up is below X."),
    ] = 0,
) -> None:
    """Compare stored results with CANN's tilings. Tunes nothing."""
    from autotune.core.judging import Policy
    from autotune.report.contents import compile_report
    from autotune.report.formats import renderer_for
    from results_db import Repository
    from results_db.text_files import write_atomically

    render, policy = renderer_for(out), Policy(min_speedup=min_speedup)
    if out.resolve() in {Path(name).resolve() for name in (*(inputs or []), db)}:
        raise AutotuneError(f"--out {out} would overwrite what the report is made from")
    with Repository(db) as repository:
        repository.require_existing()
        recalled = (
            _of_tasks(selection.tasks(inputs), repository, policy)
            if inputs
            else _whole_repository(selection, repository, policy)
        )
    contents = compile_report(inputs or [], recalled, min_speedup)
    write_atomically(out, [render(contents)])
    too_slow = [each for each in contents.sections if not each.total.speedup >= fail_below]
    for section in too_slow:
        speedup = f"the modelled total speed-up is {section.total.speedup:.4f}"
        warn(f"{section.title}: {speedup}, below {fail_below:g}", label="failed")
    finish(contents.lines, as_json, lambda _: _show(contents, out), failed_check=bool(too_slow))


def _of_tasks(
    lines: "list[Task | Rejection]", repository: "Repository", policy: "Policy"
) -> "list[Outcome | Rejection]":
    from autotune.core.tasks import Task
    from autotune.serving.recall import recall

    outcomes = recall([line for line in lines if isinstance(line, Task)], repository, policy)
    return [next(outcomes) if isinstance(line, Task) else line for line in lines]


def _whole_repository(
    selection: Selection, repository: "Repository", policy: "Policy"
) -> "list[Outcome]":
    from autotune.serving.recall import recall_all
    from search_spaces.platforms import Platform, load_platform

    names = {load_platform(name).name for name in selection.soc or []}

    def wanted(chip: Platform) -> bool:
        return (not names or chip.name in names) and selection.cores in (None, chip.cube_cores)

    outcomes = list(recall_all(repository, policy, wanted, selection.machines()))
    if not outcomes:
        narrowed = " for that --soc and --cores" if names or selection.cores is not None else ""
        raise AutotuneError(
            f"the repository {repository.name} has no tuned problem{narrowed}; "
            "run `autotune tune` first"
        )
    return sorted(outcomes, key=lambda each: (each.task.case.platform.name, each.task.entry.name))


def _show(contents: "Report", out: Path) -> None:
    from autotune.cli.tune_table import total_text

    terminal = console()
    for section in contents.sections:
        terminal.print(f"{printable(section.chip)}\n{total_text(section.total, terminal.width)}\n")
    print(f"Wrote {printable(str(out))}")
