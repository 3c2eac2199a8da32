"""The knowledge repository: what was searched, and what was found."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Row, bindparam, select

from results_db import schema
from results_db.database import Database, upsert_into
from results_db.facts import Baseline, Comparison, SearchResult, StoredProblem
from search_spaces.platforms import Platform

_RESULTS_OF_KEY = (
    select(schema.results)
    .where(schema.results.c.key == bindparam("key"))
    .order_by(schema.results.c.fingerprint)
)


class Repository:
    """A SQLite file or a PostgreSQL URL. Without `create`, it is only read."""

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        self._database = Database(location, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.engine.dispose()

    def results(self, key: str) -> list[SearchResult]:
        """Every search of one problem."""
        return [_result(row) for row in self._rows(_RESULTS_OF_KEY, key=key)]

    def problems(self) -> list[StoredProblem]:
        query = select(schema.problems).order_by(schema.problems.c.key)
        return [_problem(row) for row in self._rows(query)]

    def store(self, problems: Iterable[StoredProblem], results: Iterable[SearchResult]) -> None:
        """One transaction. Within a fingerprint, only a better result replaces a stored one."""
        with self._database.writing() as connection:
            # In key order, since overlapping batches would otherwise deadlock on PostgreSQL.
            _store_problems(connection, sorted(problems, key=lambda problem: problem.key))
            _store_results(connection, sorted(results, key=lambda r: (r.key, r.fingerprint)))

    def confirm(self, keys: Iterable[str]) -> None:
        """An input has stated every field of these problems, so none is a guess any more."""
        table = schema.problems
        if not (stated := set(keys)):
            return
        guessed = {row.key for row in self._rows(select(table.c.key).where(table.c.guessed != ""))}
        if confirmed := sorted(guessed & stated):
            statement = (
                table.update().where(table.c.key == bindparam("confirmed")).values(guessed="")
            )
            with self._database.writing() as connection:
                connection.execute(statement, [{"confirmed": key} for key in confirmed])

    def _rows(self, query: Any, **parameters: object) -> list[Row[Any]]:
        if not self._database.exists:
            return []
        # All rows at once: a half-read cursor would block every writer.
        with self._database.reading() as connection:
            return list(connection.execute(query, parameters))


def _store_problems(connection: Connection, problems: list[StoredProblem]) -> None:
    rows = [
        asdict(problem)
        | {
            "soc": problem.platform.name,
            "cores": problem.platform.cube_cores,
            "guessed": ",".join(problem.guessed),
        }
        for problem in problems
    ]
    if rows:
        insert = upsert_into(connection, schema.problems)
        confirmed = (insert.excluded.guessed == "") & (schema.problems.c.guessed != "")
        statement = insert.on_conflict_do_update(
            index_elements=["key"], set_={"guessed": ""}, where=confirmed
        )
        connection.execute(statement, rows)


def _store_results(connection: Connection, results: list[SearchResult]) -> None:
    if rows := [asdict(result) | {"best_us": result.best_us} for result in results]:
        insert = upsert_into(connection, schema.results)
        statement = insert.on_conflict_do_update(
            index_elements=["key", "fingerprint"],
            set_={column.name: column for column in insert.excluded},
            where=insert.excluded.best_us < schema.results.c.best_us,
        )
        connection.execute(statement, rows)


def _problem(row: Row[Any]) -> StoredProblem:
    return StoredProblem(
        key=row.key,
        op=row.op,
        platform=Platform(**row.platform),
        fields=row.fields,
        name=row.name,
        guessed=tuple(filter(None, row.guessed.split(","))),
    )


def _result(row: Row[Any]) -> SearchResult:
    return SearchResult(
        key=row.key,
        fingerprint=row.fingerprint,
        model=row.model,
        options=row.options,
        baseline=Baseline(**row.baseline),
        winner=row.winner and Comparison(**row.winner),
        gap=row.gap,
        trials=row.trials,
        space_size=row.space_size,
        progress=[(trial, time_us) for trial, time_us in row.progress],
    )
