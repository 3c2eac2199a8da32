"""The `autotune` command. Each command imports what it needs only when it runs."""

import os
import sys

import typer

from autotune.cli.explain import explain
from autotune.cli.socs import socs
from autotune.cli.tile import tile
from autotune.cli.tune import tune
from search_spaces.errors import AutotuneError

COULD_NOT_RUN = 2

app = typer.Typer(
    help="Tune operator tilings for Ascend NPUs, offline. Times are modelled unless marked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    tune,
    tile,
    explain,
    socs,
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="autotune")
    except Exception as error:
        if os.environ.get("AUTOTUNE_TRACEBACK"):
            raise
        from autotune.cli.output import warn

        expected = isinstance(error, AutotuneError | OSError)
        hint = "this is a bug; AUTOTUNE_TRACEBACK=1 shows where"
        warn(str(error) if expected else f"{error!r} ({hint})", label="error")
        sys.exit(COULD_NOT_RUN)
