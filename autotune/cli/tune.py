"""`autotune tune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from autotune.cli import arguments
from autotune.cli.inputs import Selection
from autotune.cli.measuring import Measuring
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import finish, warn_grouped, warn_once_each


@with_groups
def tune(
    inputs: arguments.Inputs,
    common: Judging,
    selection: Selection,
    measuring: Measuring,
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
    retune: Annotated[bool, Option("--retune", help="Search known problems again.")] = False,
    studies: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Add the Optuna studies to this journal, for optuna-dashboard."
        ),
    ] = None,
) -> None:
    """Search for better tilings than CANN's. Stores and compares them."""
    from autotune.cli.tune_table import show_outcomes
    from autotune.core.outcome import Outcome

    with common.tuner(jobs) as tuner:
        lines = tuner.outcomes(
            inputs,
            sampler=sampler,
            trials=trials,
            seed=seed,
            pin=arguments.assignments("--pin", pin),
            nondeterministic=nondeterministic,
            retune=retune,
            scheduler=scheduler,
            timeout=timeout,
            studies=studies,
            **vars(measuring),
            **selection.keywords(),
        )
    if selection.dynamic is not None:
        from autotune.cli.range_table import finish_ranges

        finish_ranges(lines, common.as_json)
        return
    outcomes = [line for line in lines if isinstance(line, Outcome)]
    if studies:
        no_study = "already in the repository, so no study was saved; --retune searches again"
        warn_grouped((each.task.entry.name, no_study) for each in outcomes if each.cached)
    warn_once_each(each.task.case.operator.caution for each in outcomes)
    warn_grouped((each.task.entry.name, note) for each in outcomes for note in each.notes)
    finish(lines, common.as_json, show_outcomes)
