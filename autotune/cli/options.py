"""Groups of options that several commands share. Each is declared once, as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from autotune.cli import arguments
from autotune.cli.output import TERMINAL

if TYPE_CHECKING:
    from autotune.tuner import Tuner


@dataclass(frozen=True, kw_only=True)
class Common:
    soc: arguments.Socs = None
    cores: arguments.Cores = None
    db: arguments.Db = arguments.DEFAULT_DB
    cann: arguments.Cann = None
    as_json: arguments.Json = False

    def tuner(self, jobs: int | None = None) -> "Tuner":
        from autotune.tuner import Tuner

        shared = {name: value for name, value in vars(self).items() if name != "as_json"}
        tuner = Tuner(**shared, jobs=jobs)
        tuner.listener = TERMINAL
        return tuner


@dataclass(frozen=True, kw_only=True)
class Modelling(Common):
    rates: arguments.Rates = None


@dataclass(frozen=True, kw_only=True)
class Judging(Modelling):
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP
    marginal: arguments.Marginal = False


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each group in place of the parameter that takes it."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{member: options.pop(member) for member in members[name]})
        command(**options)

    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for each in (members[name].values() if name in groups else [parameter])
    ]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
