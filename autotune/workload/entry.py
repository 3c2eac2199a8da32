"""A workload line: one problem, with its name, its count and where it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from search_spaces.errors import ProblemError
from search_spaces.fields import (
    Record,
    field_readers,
    problem_fields,
    read_choice,
    read_field,
    read_integer,
    read_number,
    read_problem,
    refuse_unknown,
    require_within,
)
from search_spaces.operator import OPERATOR_NAMES, is_built, load_operator

ANNOTATIONS = ("guessed", "measured_us", "bank_hit", "notes")
LINE_FIELDS = ("op", "name", "count", "soc", "cores", "tiling", *ANNOTATIONS)
_BANK_HITS = ("custom", "builtin", "bank", "miss")  # "bank": the log does not say which.
_MAX_COUNT = 10**12


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    origin: str  # File and line, for messages.
    name: str
    op: str
    problem: Any
    count: int = 1
    soc: str | None = None
    cores: int | None = None
    tiling: Record | None = None
    guessed: tuple[str, ...] = ()
    measured_us: float | None = None  # Mean device time, from a profile.
    bank_hit: str | None = None
    notes: tuple[str, ...] = ()  # What a reader wants the user to know about this line.

    def to_line(self) -> Record:
        optional = {
            "soc": self.soc,
            "cores": self.cores,
            "tiling": self.tiling,
            "measured_us": self.measured_us,
            "bank_hit": self.bank_hit,
            "notes": list(self.notes) or None,
        }
        return (
            {"op": self.op, "name": self.name, "count": self.count}
            | problem_fields(self.problem)
            | {name: value for name, value in optional.items() if value is not None}
            | {"guessed": list(self.guessed)}
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejection:
    """A line that yields no result. It keeps its place in the output."""

    name: str
    op: str | None = None
    soc: str | None = None
    problem: Record | None = None
    message: str
    skipped: bool = False  # Valid, but not ours to tune; otherwise it is an error.

    def to_json(self) -> Record:
        line = {"name": self.name, "op": self.op, "soc": self.soc, "problem": self.problem}
        return line | {"skipped" if self.skipped else "error": self.message}


def read_entry(line: Mapping[str, Any], origin: str, default_name: str) -> Entry | Rejection:
    """Every input format ends here, as one flat mapping per problem."""
    name = default_name if line.get("name") in (None, "") else str(line["name"])
    op = str(line["op"]).strip().lower() if "op" in line else None
    if op in OPERATOR_NAMES and not is_built(op):
        return Rejection(name=name, op=op, message=f"{op} is not built yet", skipped=True)
    try:
        if op is None:
            raise ProblemError("missing field op")
        return _entry(line, origin, name, op)
    except ProblemError as error:
        return Rejection(name=name, op=op, message=f"{origin}: {error}")


def _entry(line: Mapping[str, Any], origin: str, name: str, op: str) -> Entry:
    operator = load_operator(op)
    problem_type: Any = operator.problem_type
    refuse_unknown(line, (*field_readers(problem_type), *operator.shorthands, *LINE_FIELDS))
    given = {field: value for field, value in line.items() if value is not None}
    values = {
        field: given[shorthand]
        for shorthand, fields in operator.shorthands.items()
        if shorthand in given
        for field in fields
    }
    values |= {field: given[field] for field in field_readers(problem_type) if field in given}
    count = read_field("count", given.get("count", 1), read_integer)
    require_within("count", count, 1, _MAX_COUNT)
    if not isinstance(given.get("tiling", {}), Mapping):
        raise ProblemError("tiling: expected an object of CANN's field names")

    def optional(field: str, reader: Callable[[object], Any]) -> Any:
        return read_field(field, given[field], reader) if field in given else None

    return Entry(
        origin=origin,
        name=name,
        op=op,
        problem=read_problem(problem_type, values),
        count=count,
        soc=optional("soc", str),
        cores=optional("cores", read_integer),
        tiling=given.get("tiling"),
        guessed=optional("guessed", _read_texts) or (),
        measured_us=optional("measured_us", _read_time),
        bank_hit=optional("bank_hit", lambda value: read_choice(value, _BANK_HITS)),
        notes=optional("notes", _read_texts) or (),
    )


def _read_texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ProblemError(f"expected a list, got {value!r}")
    return tuple(map(str, value))


def _read_time(value: object) -> float:
    if (time := read_number(value)) < 0:
        raise ProblemError(f"expected a time of at least 0, got {value!r}")
    return float(time)
