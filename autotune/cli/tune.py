"""`autotune tune`."""

from typing import Annotated

from typer import Option

from autotune.cli import arguments
from autotune.cli.output import finish, progress_bar, warn, warn_grouped


def tune(
    inputs: arguments.Inputs,
    soc: arguments.Socs = None,
    cores: arguments.Cores = None,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    sampler: Annotated[str, Option(help="bound, tpe, random or exhaustive.")] = "bound",
    trials: Annotated[
        int | None, Option(help="Most trials a problem: 5000 for bound, 200 for tpe and random.")
    ] = None,
    seed: Annotated[int, Option(help="For tpe and random.")] = 0,
    jobs: Annotated[
        int | None, Option(min=1, help="Worker processes; by default, as many as pay off.")
    ] = None,
    pin: Annotated[
        list[str] | None,
        Option(metavar="FIELD=VALUE", help="Fix a tiling field, by CANN's name. Can repeat."),
    ] = None,
    nondeterministic: Annotated[
        bool,
        Option("--nondeterministic", help="Also search kernels whose results vary between runs."),
    ] = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
    retune: Annotated[bool, Option("--retune", help="Search known problems again.")] = False,
) -> None:
    """Search for better tilings, store them, and compare them with CANN's."""
    from autotune.campaign import Campaign
    from autotune.cli.tune_table import show_outcomes
    from autotune.outcome import Outcome
    from autotune.search.options import search_options
    from results_db import Repository

    pins = arguments.assignments("--pin", pin)
    options = search_options(sampler, trials, seed, pins, nondeterministic)
    campaign = Campaign(options=options, min_speedup=min_speedup, retune=retune, workers=jobs)
    tasks = arguments.load_tasks(inputs, soc, cores)
    with Repository(db, create=True) as repository, progress_bar("Tuning") as on_progress:
        lines = campaign.run(tasks, repository, on_progress)
    outcomes = [line for line in lines if isinstance(line, Outcome)]
    for caution in sorted({outcome.task.case.operator.caution for outcome in outcomes} - {""}):
        warn(caution)
    warn_grouped((each.task.entry.name, note) for each in outcomes for note in each.notes)
    finish(lines, as_json, show_outcomes)
