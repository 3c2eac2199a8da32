"""What each input format says of an operator, found through the registry.

`operators/<op>` is a module or a folder whose `WAY_IN` is a `WayIn`. In a folder, two larger parts
have modules of their own, which are imported only when needed: `log.py` holds a `FORMAT` for
CANN's logs, and `timing.py` a `timed_work` for rows of measured time. Every part is optional.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from autotune.workload.launch import Launch, plain_kind
from autotune.workload.node import Node
from search_spaces.errors import ProblemError
from search_spaces.fields import Record
from search_spaces.platforms import Platform
from search_spaces.registry import OPERATORS

NO_TUNER = "no tuner here"


class UntunableError(ProblemError):
    """Nothing is wrong with the input; it is not ours to tune."""


@dataclass(frozen=True, kw_only=True)
class WayIn:
    """Readers return the fields of a workload line, less its `op`."""

    aliases: tuple[str, ...] = ()  # Other names that a line's `op` may have.
    nodes: Mapping[str, Callable[[Node], Record]] = field(default_factory=dict)  # By ONNX's name.
    quantised_nodes: Mapping[str, Callable[[Node], Record]] = field(default_factory=dict)
    # By a pattern for CANN's name, as `plain_kind` gives it.
    launches: Mapping[str, Callable[[Launch], Record]] = field(default_factory=dict)
    # The user writes this kernel, so it takes nodes and launches only with `--matmul-api`.
    hand_written: bool = False
    # What the user should know of a problem, whichever input it came from.
    remarks: Callable[[Any], Iterable[str]] = lambda problem: ()
    # The fields that a row of measured time spells in its own way, or leaves to the framework.
    timing_fields: Callable[[Record, Platform], Record] = lambda row, platform: {}


def operator_part(op: str, module: str, name: str) -> Any:
    """`name` from the operator's own module, or from `module` in its folder. None if absent."""
    path = f"autotune.workload.operators.{op}.{module}".rstrip(".")
    try:
        return getattr(import_module(path), name, None)
    except ModuleNotFoundError as error:
        if not f"{path}.".startswith(f"{error.name}."):
            raise
        return None


@cache
def way_in(op: str) -> WayIn:
    return operator_part(op, "", "WAY_IN") or WayIn()


def hand_written_twins(op: str) -> list[str]:
    """The operators that take this one's nodes under `--matmul-api`."""
    own = way_in(op)
    return [
        other
        for other, way in ((other, way_in(other)) for other in OPERATORS)
        if way.hand_written
        and (way.nodes.keys() & own.nodes or way.quantised_nodes.keys() & own.quantised_nodes)
    ]


class Readers:
    """Which operator reads a node or a launch."""

    def __init__(self, *, matmul_api: bool) -> None:
        ways = [(op, way_in(op)) for op in OPERATORS]
        own_kernels = [(op, way) for op, way in ways if way.hand_written and matmul_api]
        self._ways = own_kernels + [(op, way) for op, way in ways if not way.hand_written]

    def takes_node(self, kind: str) -> bool:
        return any(kind in way.nodes for _, way in self._ways)

    def of_node(self, kind: str, *, quantised: bool = False) -> Callable[[Node], Record]:
        for op, way in self._ways:
            if reader := (way.quantised_nodes if quantised else way.nodes).get(kind):
                return _naming(op, reader)
        raise UntunableError(NO_TUNER)

    def of_launch(self, kind: str) -> Callable[[Launch], Record]:
        for op, way in self._ways:
            for pattern, reader in way.launches.items():
                if re.fullmatch(pattern, plain_kind(kind)):
                    return _naming(op, reader)
        raise UntunableError(NO_TUNER)


def _naming(op: str, reader: Callable[[Any], Record]) -> Callable[[Any], Record]:
    def read(described: Node | Launch) -> Record:
        fields = {"op": op} | reader(described)
        if described.attributes is not None and (unread := described.attributes.notes()):
            fields["notes"] = [*fields.get("notes", ()), *unread]
        return fields

    return read
