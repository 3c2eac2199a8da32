"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

DEFAULT_DB = "autotune.db"
DEFAULT_MIN_SPEEDUP = 1.15

Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT",
        help="A file, a language model's folder, - for standard input, "
        "a bundled example such as resnet50, "
        "or one problem: conv2d:cin=64,hin=56,win=56,cout=64,kernel=3,pad=1",
    ),
]
OptionalInputs = Annotated[
    list[str] | None,
    Argument(metavar="INPUT", help="As for `tune`. Without any, the whole repository."),
]
Socs = Annotated[
    list[str] | None,
    Option("--soc", metavar="NAME|FILE.ini", help="The chip; see `autotune socs`. Can repeat."),
]
Cores = Annotated[
    int | None, Option(metavar="N", help="Cube cores, if not the chip's usual number.")
]
Rates = Annotated[
    Path | None, Option(metavar="FILE", help="Model with the rates that `calibrate --out` wrote.")
]
Db = Annotated[
    str, Option(metavar="PATH|URL", envvar="AUTOTUNE_DB", help="The knowledge repository.")
]
Cann = Annotated[
    str | None,
    Option(metavar="VERSION", help="The CANN release that you run, such as 8.5.0."),
]
Json = Annotated[bool, Option("--json", help="Write JSON Lines, and nothing else.")]
MinSpeedup = Annotated[
    float, Option(min=1.0, metavar="X", help="The modelled speed-up that a clear verdict needs.")
]
Marginal = Annotated[bool, Option("--marginal", help="Also serve gains that are only marginal.")]
Heuristic = Annotated[
    bool, Option("--heuristic", help="Ignore the repository: give CANN's own choice.")
]


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    for name, equals, value in pairs:
        if not (name and equals and value):
            raise BadParameter(
                f"expected FIELD=VALUE, got {name + equals + value!r}", None, None, option
            )
    return {name.strip(): value for name, _, value in pairs}
