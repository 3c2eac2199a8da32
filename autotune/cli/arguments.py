"""The arguments that several commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from autotune.tasks import Task
    from autotune.workload.entry import Rejection

DEFAULT_DB = "autotune.db"
DEFAULT_MIN_SPEEDUP = 1.15

Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT...",
        help="A file, - for standard input, a bundled example such as resnet50, "
        "or one problem: conv2d:cin=64,hin=56,win=56,cout=64,kernel=3,pad=1",
    ),
]
Socs = Annotated[
    list[str] | None,
    Option("--soc", metavar="NAME|FILE.ini", help="The chip; see `autotune socs`. Can repeat."),
]
Cores = Annotated[int | None, Option(help="Cube cores, if not the chip's usual number.")]
Db = Annotated[
    str, Option(metavar="PATH|URL", envvar="AUTOTUNE_DB", help="The knowledge repository.")
]
Json = Annotated[bool, Option("--json", help="Write JSON Lines, and nothing else.")]
MinSpeedup = Annotated[
    float, Option(min=1.0, help="The modelled speed-up that a clear verdict needs.")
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


def load_tasks(
    inputs: list[str], socs: list[str] | None, cores: int | None
) -> "list[Task | Rejection]":
    from autotune.tasks import bind
    from autotune.workload import read_inputs

    return bind(read_inputs(inputs), socs or [], cores)
