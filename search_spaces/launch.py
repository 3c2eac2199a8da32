"""What a kernel is launched with, where no bank supplies its tiling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from search_spaces.fields import Record, refuse_unknown
from search_spaces.rules import Rule, Severity

WORKSPACE_BYTES = 16 * 1024 * 1024
REGISTER_BYTES = 256

# Given fields that contradict the tiling's decisions: name, given value, true value.
Misstated: TypeAlias = tuple[tuple[str, int, int], ...]


class DataField(NamedTuple):
    name: str  # A member of a nested struct is `struct.member`.
    c_type: str
    value: int | tuple[int, ...] | None  # None if the caller supplies it at run time.

    @property
    def length(self) -> int | None:
        """None for a scalar."""
        return len(self.value) if isinstance(self.value, tuple) else None


class TilingData(NamedTuple):
    struct: str  # A name for the record's layout.
    key: int
    block_dim: int
    fields: tuple[DataField, ...]  # In record order.
    workspace_bytes: int = WORKSPACE_BYTES


def typed(c_type: str, values: Mapping[str, int | Sequence[int]]) -> list[DataField]:
    return [
        DataField(name, c_type, tuple(value) if isinstance(value, Sequence) else value)
        for name, value in values.items()
    ]


def misstatements(given: Mapping[str, int], record: Record) -> Misstated:
    refuse_unknown(given, record, "tiling field")
    return tuple(
        (name, given[name], true) for name, true in record.items() if given.get(name, true) != true
    )


def as_given(misstated: Misstated) -> Record:
    return {name: given for name, given, _ in misstated}


def consistency_rules(misstated: Misstated) -> Iterator[Rule]:
    if misstated:
        reason = "; ".join(
            f"{name}={given}, but the other fields make it {true}"
            for name, given, true in misstated
        )
        yield Rule("consistent", False, lambda: reason, Severity.FAULT)
