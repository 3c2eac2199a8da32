"""`--set`: values for the fields that a line guessed or left out."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from autotune.workload.options import ReadOptions
from autotune.workload.spellings import (
    depth_fields,
    field_name,
    problem_names,
    respelled,
    spelled_out,
    squashed,
)
from search_spaces.errors import AutotuneError, ProblemError
from search_spaces.fields import Record, field_readers, read_field, read_integer, refuse_unknown
from search_spaces.registry import load_operator

_LINE_READERS: dict[str, Callable[[object], Any]] = {
    "name": str,
    "count": read_integer,
    "soc": str,
    "cores": read_integer,
    "weight_sets": read_integer,
    "observed_kernel": str,
}


class Settings:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._values_for = cache(self._read_values)
        self._applied: set[str] = set()
        self.op = next((v for n, v in options.settings.items() if field_name(n) == "op"), None)
        self.names_soc = "soc" in map(field_name, options.settings)

    def require_known(self, ops: Collection[str]) -> None:
        known = ["op", *_LINE_READERS, *(name for op in ops for name in problem_names(op))]
        try:
            for name in self._options.settings if ops else ():
                if not any(field_name(name, op) in known for op in ops):
                    refuse_unknown([name], known)
            for op in ops:
                self._values_for(op)
        except ProblemError as error:
            raise AutotuneError(f"--set: {error}") from None

    def _read_values(self, op: str) -> Record:
        problem_type: Any = load_operator(op).problem_type
        readers = _LINE_READERS | field_readers(problem_type)
        values = respelled({"dtype": self._options.dtype})
        values |= spelled_out(respelled(self._options.settings, op) | {"op": op}, op)
        return {n: read_field(n, value, readers[n]) for n, value in values.items() if n in readers}

    def fill(self, line: Record, op: str) -> Record:
        """Takes a line whose shorthands are spelled out."""
        if not (settings := self._values_for(op)):
            return line
        shorthands = load_operator(op).shorthands
        guessed = [each for name in line["guessed"] for each in shorthands.get(name, (name,))]
        filled = {n: value for n, value in settings.items() if n not in line or n in guessed}
        for shorthand in settings.keys() & shorthands:
            depth = [name for name in depth_fields(shorthand, op) if name in guessed]
            filled = dict.fromkeys(depth) | filled  # Left open, for the problem to fill in.
        self._applied |= {squashed(name) for name in filled if name not in shorthands}
        self._applied |= {name for name, fields in shorthands.items() if filled.keys() & fields}
        if filled.get("dtype", line.get("dtype")) != line.get("dtype"):
            # The other types were guessed to go with the old one; they follow the new.
            line = {n: v for n, v in line.items() if not (n.endswith("_dtype") and n in guessed)}
        return line | filled | {"guessed": tuple(name for name in guessed if name not in filled)}

    def report_idle(self, ops: Collection[str]) -> None:
        for name in self._options.settings if ops else ():
            spellings = {squashed(field_name(name, op)) for op in ops}
            if spellings.isdisjoint({"op", *self._applied}):
                self._options.report(f"--set {name} changed nothing: the input states it")
