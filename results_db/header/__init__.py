"""A self-contained C++ header of tilings, for the operators that read no bank."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from typing import Any, Generic, NamedTuple

from search_spaces.launch import DataField, TilingData
from search_spaces.operator import P
from search_spaces.platforms import Platform
from search_spaces.registry import OPERATORS, load_operator
from search_spaces.space import T

HEADER_FILE = "autotune_tilings.h"
_PLAIN_BYTES = frozenset(range(32, 127)) - set(b'"\\?*/<>')


class KeyField(NamedTuple):
    name: str
    c_type: str
    default: Any  # A tuple makes it an array.


@dataclass(frozen=True, slots=True, kw_only=True)
class HeaderFormat(Generic[P, T]):
    """Each operator on the header route has a module here that defines FORMAT."""

    advice: str  # Where the look-up belongs, and what the key holds.
    key_fields: Sequence[KeyField]
    # A problem's key twice: with every field stated, and with those at their default left so.
    keys: Callable[[P, Platform], tuple[Sequence[Any], Sequence[Any]]]
    tiling_data: Callable[[P, Platform, T], TilingData]


class HeaderEntry(NamedTuple):
    op: str
    name: str
    problem: Any
    platform: Platform
    tiling: Any


def c_literal(value: Any) -> str:
    """Text is escaped byte by byte, so that no name can end its string or form a trigraph."""
    match value:
        case str():
            encoded = value.encode(errors="replace")
            return (
                '"' + "".join(chr(b) if b in _PLAIN_BYTES else f"\\{b:03o}" for b in encoded) + '"'
            )
        case bool():
            return str(value).lower()
        case tuple() | list():
            return "{" + ", ".join(map(c_literal, value)) + "}"
    return str(value or 0)


def _members(fields: Sequence[DataField]) -> list[str]:
    """Nested structs are flattened: they hold only 64-bit members, so the layout is the same."""
    return [
        f"{field.c_type} {field.name.replace('.', '_')}"
        + (f"[{field.length}]" if field.length else "")
        for field in fields
    ]


def _section(op: str, entries: Sequence[HeaderEntry]) -> dict[str, Any]:
    format_: HeaderFormat[Any, Any] = import_module(f"{__name__}.{op}").FORMAT
    rows = [
        {
            "entry": entry,
            "spellings": format_.keys(entry.problem, entry.platform),
            "data": format_.tiling_data(entry.problem, entry.platform, entry.tiling),
        }
        for entry in entries
        if entry.op == op
    ]
    records: list[Any] = [row["data"] for row in rows]
    structs = {record.struct: _members(record.fields) for record in records}
    return {"op": op, "format": format_, "rows": rows, "structs": sorted(structs.items())}


def render_header(entries: Sequence[HeaderEntry]) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.filters["c"] = c_literal
    template = environment.from_string((files(__name__) / "tilings.h.jinja").read_text("utf-8"))
    routed = [op for op in OPERATORS if load_operator(op).route == "header"]
    return template.render(sections=[_section(op, entries) for op in routed])
