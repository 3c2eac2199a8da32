"""The knowledge repository: what was searched, imported and measured."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, RowMapping, bindparam, select

from results_db import rows, schema
from results_db.banks import Bank
from results_db.database import Database, RepositoryError
from results_db.facts import BankEntry, Fact, Measurement, SearchResult, StoredProblem
from results_db.upserts import store_facts

_KEYS_PER_QUERY = 500
_KNOWLEDGE = [
    select(table).order_by(*table.primary_key) for table in (schema.results, schema.measurements)
]
# A list of keys makes SQLAlchemy rewrite the statement each time, which a look-up would feel.
_KNOWLEDGE_OF_KEY = [query.filter_by(key=bindparam("key")) for query in _KNOWLEDGE]
_KNOWLEDGE_OF_KEYS = [
    query.where(query.selected_columns["key"].in_(bindparam("keys", expanding=True)))
    for query in _KNOWLEDGE
]
_BANK_ENTRIES_OF_KEY = select(schema.bank_entries).filter_by(
    **{name: bindparam(name) for name in ("soc", "cores", "bank_op", "bank_key")}
)


@dataclass(slots=True)
class Knowledge:
    """All that is stored about one problem."""

    results: list[SearchResult] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)


class Repository:
    """A SQLite file or a PostgreSQL URL. Without `create`, it is only read."""

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        self._database = Database(location, create=create)
        self.name = self._database.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.engine.dispose()

    def require_existing(self) -> None:
        if not self._database.exists:
            raise RepositoryError(
                f"there is no repository at {self.name}; run `autotune tune` first"
            )

    def knowledge(self, key: str) -> Knowledge:
        results, measurements = self._rows(*_KNOWLEDGE_OF_KEY, key=key)
        return Knowledge(
            list(map(rows.result_from, results)), list(map(rows.measurement_from, measurements))
        )

    def knowledge_of(self, keys: Sequence[str]) -> dict[str, Knowledge]:
        known = {key: Knowledge() for key in keys}
        distinct = list(known)
        for start in range(0, len(distinct), _KEYS_PER_QUERY):
            batch = distinct[start : start + _KEYS_PER_QUERY]
            results, measurements = self._rows(*_KNOWLEDGE_OF_KEYS, keys=batch)
            for row in results:
                known[row["key"]].results.append(rows.result_from(row))
            for row in measurements:
                known[row["key"]].measurements.append(rows.measurement_from(row))
        return known

    def contents(self) -> Iterator[tuple[StoredProblem, Knowledge]]:
        """Every problem in key order, read a page at a time."""
        table, last = schema.problems, ""
        page = select(table).where(table.c.key > bindparam("last")).order_by(table.c.key)
        while found := self._rows(page.limit(_KEYS_PER_QUERY), last=last)[0]:
            problems = [_problem(row) for row in found]
            known = self.knowledge_of([problem.key for problem in problems])
            yield from ((problem, known[problem.key]) for problem in problems)
            last = problems[-1].key

    def imported(self, bank: Bank, bank_key: str) -> list[BankEntry]:
        address = {"soc": bank.soc, "cores": bank.cores, "bank_op": bank.op, "bank_key": bank_key}
        return _sorted_entries(self._rows(_BANK_ENTRIES_OF_KEY, **address)[0])

    def all_imported(self) -> list[BankEntry]:
        return _sorted_entries(self._rows(select(schema.bank_entries))[0])

    def store(self, facts: Iterable[Fact]) -> None:
        """One transaction. Nothing better is overwritten, whatever the order of calls."""
        if batch := list(facts):
            with self._database.writing() as connection:
                store_facts(connection, batch)

    def guessed_keys(self) -> set[str]:
        query = select(schema.problems.c.key).where(schema.problems.c.guessed != "")
        return {row["key"] for row in self._rows(query)[0]}

    def _rows(self, *queries: Any, **parameters: object) -> list[Sequence[RowMapping]]:
        def fetch(connection: Connection, query: Any) -> Sequence[RowMapping]:
            # All rows at once: a half-read cursor would block every writer.
            return connection.execute(query, parameters).mappings().all()

        if not self._database.exists:
            return [[] for _ in queries]
        with self._database.reading() as connection:
            return [fetch(connection, query) for query in queries]


def _problem(row: RowMapping) -> StoredProblem:
    return rows.problem_from({**row, "guessed": filter(None, row["guessed"].split(","))})


def _sorted_entries(found: Sequence[RowMapping]) -> list[BankEntry]:
    entries = map(rows.bank_entry_from, found)
    return sorted(entries, key=lambda e: (e.soc, e.cores, e.bank_op, e.bank_key, e.line))
