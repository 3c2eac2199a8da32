"""CANN's knowledge banks: what each operator's bank provides."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Generic, NamedTuple

from search_spaces.errors import AutotuneError
from search_spaces.fields import Record
from search_spaces.operator import P
from search_spaces.platforms import Platform
from search_spaces.registry import OPERATORS
from search_spaces.space import T


class UnsupportedEntryError(AutotuneError):
    """The entry may be sound, but it is for a kind of problem that we do not tune."""


class Bank(NamedTuple):
    """One file. CANN never falls back to a sibling SoC or core count."""

    soc: str
    cores: int
    op: str

    @property
    def file_name(self) -> str:
        return f"{self.soc}_{self.cores}_AiCore_{self.op}_runtime_kb.json"


@dataclass(frozen=True, slots=True, kw_only=True)
class BankFormat(Generic[P, T]):
    bank_of: Callable[[Platform], Bank]
    key_layout: Mapping[str, str]  # Each field's `struct` code, in the order that CANN packs.
    key: Callable[[P, Platform], Record]
    knowledge: Callable[[P, Platform, T], Record]
    required_knowledge: Callable[[P, Platform], Collection[str]]
    # The part of an entry's knowledge that the operator's `from_record` takes.
    tiling_record: Callable[[Record], Record]
    # The fields of a problem that should have this key; the knowledge may narrow it down.
    problem_fields: Callable[[Record, Record], Record]
    # Other problems that have the same key, and so would get the same entry.
    sharers: Callable[[P, Platform], Iterable[P]] = lambda *_: ()
    hit_message: str
    caveat: Callable[[Platform], str | None] = lambda _: None


@cache
def bank_format(op: str) -> BankFormat[Any, Any] | None:
    if not OPERATORS[op].banks:
        return None
    loaded: BankFormat[Any, Any] = import_module(f"{__name__}.{op}").FORMAT
    return loaded
