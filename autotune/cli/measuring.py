"""The options of `tune` that involve a device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """Each field is a keyword of `Tuner.tune`."""

    measure: Annotated[
        str | None,
        Option(
            metavar="npu|COMMAND",
            help="Time the best candidates on this host's NPU, or with your own command.",
        ),
    ] = None
    write_candidates: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write a kit that times the best candidates on an NPU host."),
    ] = None
    top: Annotated[
        int, Option(min=1, max=1000, metavar="K", help="Candidates to time for each problem.")
    ] = 8
    repeats: Annotated[
        int, Option(min=1, metavar="N", help="Runs of the command for each candidate.")
    ] = 3
    measure_timeout: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="The most that one run may take.")
    ] = 600
