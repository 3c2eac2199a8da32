"""One cost model per operator, each in the module of its name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Generic

from cost.work import Essentials, Work
from search_spaces.operator import P
from search_spaces.platforms import Platform
from search_spaces.space import T


@dataclass(frozen=True, slots=True, kw_only=True)
class Model(Generic[P, T]):
    work: Callable[[P, Platform, T], Work]
    # For a sweep: the same, but where one operand's work depends on the other's plan it takes
    # the most favourable. Keeping each count off the other plan's axis makes the bound cheap.
    work_apart: Callable[[P, Platform, T], Work]
    # For a family's outer choices: work that no completion undercuts in any count.
    least_work: Callable[[P, Platform, T], Work]
    essentials: Callable[[P, Platform], Essentials]
    # Names the kernel if the model does not cover it. A gain from leaving one is never `clear`.
    blind_spot: Callable[[P, Platform, T], str | None] = lambda *_: None


@cache
def load_model(operator_name: str) -> Model[Any, Any]:
    model: Model[Any, Any] = import_module(f"cost.models.{operator_name}").MODEL
    return model
