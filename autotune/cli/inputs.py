"""The options that say which problems are meant, and on which machine."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from autotune.cli import arguments
from autotune.cli.output import warn

if TYPE_CHECKING:
    from autotune.core.tasks import Task
    from autotune.workload.entry import Entry, Rejection
    from cost.machine import Machine
    from search_spaces.platforms import Platform

Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="FIELD=VALUE",
        help="Fill a field that the input guessed or left out. Can repeat.",
    ),
]
Dims = Annotated[
    list[str] | None,
    Option("--dim", metavar="NAME=SIZE", help="Bind a model's symbolic size. Can repeat."),
]
Dtype = Annotated[str | None, Option(metavar="TYPE", help="The precision that a model runs in.")]
MatmulApi = Annotated[
    bool,
    Option("--matmul-api", help="Read a model's or profile's matmuls as matmul, not matmul_v3."),
]
Hottest = Annotated[
    int | None, Option(min=1, metavar="N", help="Take only a profile's N costliest problems.")
]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each field is an option of every command that takes problems."""

    soc: arguments.Socs = None
    cores: arguments.Cores = None
    rates: arguments.Rates = None
    settings: Settings = None
    dims: Dims = None
    dtype: Dtype = None
    matmul_api: MatmulApi = False
    hottest: Hottest = None

    def entries(self, inputs: list[str]) -> "list[Entry | Rejection]":
        from autotune.workload import read_inputs
        from autotune.workload.options import ReadOptions

        options = ReadOptions(
            settings=arguments.assignments("--set", self.settings),
            dims=arguments.assignments("--dim", self.dims),
            dtype=self.dtype,
            matmul_api=self.matmul_api,
            hottest=self.hottest,
            report=lambda remark: warn(remark, "note"),
        )
        return read_inputs(inputs, options)

    def machines(self) -> "Callable[[Platform], Machine]":
        from cost.rates_file import machines_with

        return machines_with(self.rates)

    def tasks(self, inputs: list[str]) -> "list[Task | Rejection]":
        from autotune.core.tasks import bind

        return bind(self.entries(inputs), self.soc or [], self.cores, self.machines())


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Selection` in place of a command's `selection` parameter."""
    shared = inspect.signature(Selection).parameters

    @wraps(command)
    def run(**options: Any) -> None:
        command(selection=Selection(**{name: options.pop(name) for name in shared}), **options)

    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for each in (shared.values() if own.name == "selection" else [own])
    ]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
