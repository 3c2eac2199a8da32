"""Our own lossless form: one fact a line, in a stable order, so that exports diff and merge."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from results_db import rows
from results_db.banks import Bank
from results_db.banks.checking import Finding, check_entry
from results_db.facts import (
    RUN_STATUSES,
    Fact,
    Measurement,
    SearchResult,
    StoredProblem,
    problem_key,
)
from results_db.repository import Repository
from results_db.text_files import write_atomically
from search_spaces.errors import ProblemError
from search_spaces.fields import Record, read_choice, read_field, read_number, read_problem
from search_spaces.platforms import known_platforms
from search_spaces.registry import OPERATORS, load_operator

FORMAT_MARK = "ascend_autotune"  # Its value on every line is the format version.
FORMAT_VERSION = 1
EXPORT_FILE = "autotune.jsonl"


def fact_line(kind: str, problem: StoredProblem | None, body: Record) -> str:
    about = {"problem": rows.to_row(problem)} if problem else {}
    return json.dumps({FORMAT_MARK: FORMAT_VERSION, "kind": kind} | about | body, allow_nan=False)


def write_export(repository: Repository, folder: Path) -> tuple[Path, int]:
    path = folder / EXPORT_FILE
    return path, write_atomically(path, _export_lines(repository))


def _export_lines(repository: Repository) -> Iterator[str]:
    for problem, known in repository.contents():
        for result in known.results:
            yield fact_line("result", problem, rows.to_row(result))
        for measurement in known.measurements:
            yield fact_line("measurement", problem, rows.to_row(measurement))
    for entry in repository.all_imported():
        yield fact_line("bank_entry", None, rows.to_row(entry))


def read_facts(line: str) -> tuple[Finding, list[Fact]]:
    """What a line holds, checked under today's rules. A refused line yields no facts."""
    try:
        row = json.loads(line, parse_constant=_refuse_constant)
        if row[FORMAT_MARK] > FORMAT_VERSION:
            return Finding("unsupported", "written by a newer release; upgrade to read it"), []
        if row["kind"] == "bank_entry":
            return _bank_entry(row)
        return _about_problem(row)
    except KeyError as error:
        return Finding("incomplete", f"the line lacks {error}"), []
    except ProblemError as error:
        return Finding("illegal", str(error)), []
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        return Finding("incomplete", f"not a line of an export: {error}"), []


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a time")


def _bank_entry(row: Record) -> tuple[Finding, list[Fact]]:
    entry = rows.bank_entry_from(row)
    if (platform := known_platforms().get(entry.soc)) is None:
        return Finding("ok"), [entry]  # It was checked against its platform file when imported.
    bank = Bank(entry.soc, entry.cores, entry.bank_op)
    finding = check_entry(entry.line, bank, platform.with_cores(entry.cores))
    return finding, [replace(entry, bank_key=finding.bank_key)] if finding.bank_key else []


def _about_problem(row: Record) -> tuple[Finding, list[Fact]]:
    stored = rows.problem_from(row["problem"])
    if stored.op not in OPERATORS:
        return Finding("unsupported", f"{stored.op} is not an operator that is tuned"), []
    operator, platform = load_operator(stored.op), stored.platform
    problem = operator.normalise(read_problem(operator.problem_type, stored.fields), platform)
    stored = replace(stored, key=problem_key(stored.op, platform, problem))
    fact: SearchResult | Measurement
    if row["kind"] == "result":
        fact = _result(row | {"key": stored.key})
        tiling = fact.winner.tiling if fact.winner else None
    else:
        fact = _measurement(row | {"key": stored.key})
        # A measurement is never dropped; the rules are applied again before it is served.
        operator.from_record(problem, platform, fact.tiling)
        tiling = None
    if tiling is not None:
        winner = operator.from_record(problem, platform, tiling)
        if not (judgement := operator.judge(problem, platform, winner)).may_win:
            return Finding("illegal", judgement.summary, problem), []
    return Finding("ok", None, problem), [stored, fact]


def _time_us(value: Any) -> float:
    if not 0 < (time_us := read_number(value)) < math.inf:
        raise ProblemError(f"a time must be above 0, got {value!r}")
    return float(time_us)


def _result(row: Record) -> SearchResult:
    result = rows.result_from(row)
    _time_us(result.best_us)
    return result


def _measurement(row: Record) -> Measurement:
    """People fill these lines in by hand, so one time may stand for a list."""
    status = read_field("status", row["status"], lambda text: read_choice(text, RUN_STATUSES))
    given = row["samples_us"] or []
    samples = given if isinstance(given, list) else [given]
    if status == "ok" and not samples:
        raise KeyError("samples_us")
    samples_us = [read_field("samples_us", sample, _time_us) for sample in samples]
    return rows.measurement_from(row | {"status": status, "samples_us": samples_us})
