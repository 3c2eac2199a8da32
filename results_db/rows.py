"""Facts as flat rows, as both the database and the JSON Lines export hold them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args

from results_db.facts import (
    BankEntry,
    Baseline,
    Comparison,
    Fact,
    Measurement,
    SearchResult,
    StoredProblem,
)
from search_spaces.fields import Record
from search_spaces.platforms import Platform

_NESTED = (Platform, Baseline, Comparison)
_FIELD_NAMES = {kind: [spec.name for spec in fields(kind)] for kind in (*_NESTED, *get_args(Fact))}


def to_row(fact: Fact | Platform | Baseline | Comparison) -> Record:
    # Not `asdict`: its deep copies take most of the time of a large export.
    return {
        name: to_row(value) if type(value := getattr(fact, name)) in _NESTED else value
        for name in _FIELD_NAMES[type(fact)]
    }


def _own_fields(kind: type[Fact], row: Mapping[Any, Any]) -> Record:
    return {name: row[name] for name in _FIELD_NAMES[kind]}


def problem_from(row: Mapping[Any, Any]) -> StoredProblem:
    values = _own_fields(StoredProblem, row)
    values.update(platform=Platform(**row["platform"]), guessed=tuple(row["guessed"]))
    return StoredProblem(**values)


def result_from(row: Mapping[Any, Any]) -> SearchResult:
    values = _own_fields(SearchResult, row)
    values.update(
        baseline=Baseline(**row["baseline"]),
        winner=row["winner"] and Comparison(**row["winner"]),
        progress=[(trial, time_us) for trial, time_us in row["progress"]],
    )
    return SearchResult(**values)


def bank_entry_from(row: Mapping[Any, Any]) -> BankEntry:
    return BankEntry(**_own_fields(BankEntry, row))


def measurement_from(row: Mapping[Any, Any]) -> Measurement:
    return Measurement(**_own_fields(Measurement, row))
