"""`autotune tune`."""

from math import inf
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from autotune.cli import arguments
from autotune.cli.inputs import Selection, with_selection
from autotune.cli.output import finish, progress_bar, warn, warn_grouped


@with_selection
def tune(
    inputs: arguments.Inputs,
    selection: Selection,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    sampler: Annotated[
        str, Option(metavar="NAME", help="bound, tpe, random or exhaustive.")
    ] = "bound",
    trials: Annotated[
        int | None,
        Option(metavar="N", help="Most trials a problem: 5000 for bound, 200 for tpe and random."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For tpe and random.")] = 0,
    jobs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Worker processes; by default, as many as pay off."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Search on this Dask cluster instead.")
    ] = None,
    timeout: Annotated[
        float | None, Option(min=1e-6, metavar="SECONDS", help="Give up a problem after this long.")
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
    studies: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Add the Optuna studies to this journal, for optuna-dashboard."
        ),
    ] = None,
    measure: Annotated[
        str | None,
        Option(
            metavar="COMMAND", help="Time the best candidates on your device with this command."
        ),
    ] = None,
    write_candidates: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the best candidates out, to be timed elsewhere."),
    ] = None,
    top: Annotated[
        int, Option(min=1, max=1000, metavar="K", help="Candidates to time for each problem.")
    ] = 3,
    repeats: Annotated[
        int, Option(min=1, metavar="N", help="Runs of the command for each candidate.")
    ] = 3,
    measure_timeout: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="The most that one run may take.")
    ] = 600,
) -> None:
    """Search for better tilings than CANN's. Stores and compares them."""
    from autotune.cli.tune_table import show_outcomes
    from autotune.core.judging import Policy
    from autotune.core.outcome import Outcome
    from autotune.device import rounds
    from autotune.device.command import TimingCommand
    from autotune.search.campaign import Campaign
    from autotune.search.options import search_options
    from autotune.search.workers import Workers
    from autotune.serving.diagnosis import diagnose
    from results_db import Repository

    pins = arguments.assignments("--pin", pin)
    options = search_options(sampler, trials, seed, pins, nondeterministic)
    if studies and options.sampler == "exhaustive":
        raise BadParameter("the exhaustive sampler runs no Optuna study", param_hint="--studies")
    policy = Policy(min_speedup=min_speedup)
    campaign = Campaign(
        options=options,
        policy=policy,
        retune=retune,
        workers=Workers(count=jobs, scheduler=scheduler),
        timeout_seconds=timeout or inf,
    )
    tasks = selection.tasks(inputs)
    command = None
    if measure is not None:
        command = TimingCommand(text=measure, repeats=repeats, timeout_seconds=measure_timeout)
    with Repository(db, create=True) as repository:
        tasks = diagnose(tasks, repository)
        on_study = None
        if studies:
            from autotune.report.journal import Journal

            on_study = Journal(studies).save
        with progress_bar("Tuning") as on_progress:
            lines = campaign.run(tasks, repository, on_progress, on_study)
        if command:
            with progress_bar("Measuring") as on_progress:
                for index, line in enumerate(lines):
                    on_progress(index, len(lines))
                    if isinstance(line, Outcome):
                        lines[index] = rounds.measure(line, campaign, repository, command, top)
        outcomes = [line for line in lines if isinstance(line, Outcome)]
        if write_candidates:
            listing = rounds.write_candidates(outcomes, campaign, repository, write_candidates, top)
            warn(f"fill in samples_us or status in {listing}, then import it", label="next")
    if studies:
        no_study = "already in the repository, so no study was saved; --retune searches again"
        warn_grouped((each.task.entry.name, no_study) for each in outcomes if each.cached)
    for caution in sorted({outcome.task.case.operator.caution for outcome in outcomes} - {""}):
        warn(caution)
    warn_grouped((each.task.entry.name, note) for each in outcomes for note in each.notes)
    finish(lines, as_json, show_outcomes)
