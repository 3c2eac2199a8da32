"""What every operator provides, and the table of operators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Generic, Literal, TypeVar

from search_spaces.errors import ProblemError, suggest
from search_spaces.fields import Record
from search_spaces.platforms import Platform
from search_spaces.rules import Rule
from search_spaces.space import Family, Limits, T

P = TypeVar("P")

# Each name is a folder of this package that defines OPERATOR, and a module of cost.models.
OPERATOR_NAMES = ("conv2d", "conv3d_backprop_input", "matmul", "matmul_v3", "transpose", "range")


@dataclass(frozen=True, slots=True)
class HeuristicChoice(Generic[T]):
    tiling: T
    logged: Record = field(default_factory=dict)  # Shown with the tiling, but no part of it.
    approximate: bool = False  # CANN's real choice is closed source or unstable here.
    steps: tuple[str, ...] = ()  # How the tiler got there, for `explain`.


@dataclass(frozen=True, slots=True, kw_only=True)
class Operator(Generic[P, T]):
    name: str
    route: Literal["bank", "header"]
    archs: frozenset[int]
    problem_type: type[P]
    # Fills in what depends on the chip, refuses what the chip cannot run, and maps problems
    # that tile alike to one. Everything below takes the result.
    normalise: Callable[[P, Platform], P]
    heuristic: Callable[[P, Platform], HeuristicChoice[T]]
    rules: Callable[[P, Platform, T], Iterator[Rule]]
    # Takes the baseline, if there is one, since a winner may keep its untested features.
    space: Callable[[P, Platform, T | None, Limits], list[Family[T]]]
    to_record: Callable[[P, Platform, T], Record]
    from_record: Callable[[P, Platform, Mapping[str, object]], T]
    # The fields that `--pin` can name, and their values for columns of tilings.
    decision_names: tuple[str, ...]
    decisions: Callable[[P, Platform, T], Record]
    # Each core's fraction of the work, idle cores included.
    core_shares: Callable[[P, Platform, T], Sequence[float]]
    # Tilings that a user could get from CANN without tuning, such as through one more setter.
    # A gain is shown against each, beside the baseline.
    alternatives: Callable[[P, Platform], Mapping[str, T]] = lambda *_: {}
    shorthands: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    caution: str = ""  # What anyone who tunes this operator should be told once.


@cache
def load_operator(name: str) -> Operator[Any, Any]:
    """Imports on demand, so that a command pays only for the operators it meets."""
    if name not in OPERATOR_NAMES:
        raise ProblemError(f"op: unknown operator {name!r}; {suggest(name, OPERATOR_NAMES)}")
    operator: Operator[Any, Any] = import_module(f"search_spaces.{name}").OPERATOR
    return operator
