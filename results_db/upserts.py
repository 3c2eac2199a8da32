"""Writing facts. Each conflict is settled inside its statement, so racing writers lose nothing."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Table, case

from results_db import schema
from results_db.facts import BankEntry, Fact, Measurement, SearchResult, StoredProblem, digest
from results_db.rows import to_row
from search_spaces.fields import Record


def _problem_row(problem: StoredProblem) -> Record:
    return to_row(problem) | {
        "soc": problem.platform.name,
        "cores": problem.platform.cube_cores,
        "name": problem.name.replace("\0", ""),  # PostgreSQL cannot hold it.
        "guessed": ",".join(problem.guessed),
    }


def _measurement_row(measurement: Measurement) -> Record:
    row = to_row(measurement)
    return row | {"digest": digest(row)}


# Problems come first, since the others refer to them.
_TABLES: list[tuple[type, Table, Callable[[Any], Record]]] = [
    (StoredProblem, schema.problems, _problem_row),
    (SearchResult, schema.results, lambda result: to_row(result) | {"best_us": result.best_us}),
    (BankEntry, schema.bank_entries, to_row),
    (Measurement, schema.measurements, _measurement_row),
]


@cache
def _upsert(dialect: str, table: Table) -> Any:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    new, key = insert.excluded, list(table.primary_key)
    if table is schema.results:
        replacement = {column.name: column for column in new}
        better = new.best_us < table.c.best_us
        return insert.on_conflict_do_update(index_elements=key, set_=replacement, where=better)
    # The lesser text wins, whichever came first. No guess at all sorts before any guess.
    least = {
        name: case((new[name] < table.c[name], new[name]), else_=table.c[name])
        for name in ("name", "guessed", "origin")
        if name in table.c
    }
    if not least:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=key, set_=least)


def store_facts(connection: Connection, facts: Sequence[Fact]) -> None:
    for kind, table, row_of in _TABLES:
        if rows := [row_of(fact) for fact in facts if isinstance(fact, kind)]:
            # In key order, since overlapping batches would otherwise deadlock on PostgreSQL.
            rows.sort(key=itemgetter(*(column.name for column in table.primary_key)))
            connection.execute(_upsert(connection.dialect.name, table), rows)
