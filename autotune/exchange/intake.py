"""Reading banks and exports, for `check` and `import`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from autotune.core.case import Case
from cost.machine import machine_for
from results_db import Repository
from results_db.banks import Bank
from results_db.banks.checking import Finding, check_entry
from results_db.banks.entry import parse_entry
from results_db.banks.files import BANK_FILE_GLOB, bank_named_by, read_bank
from results_db.facts import (
    BankEntry,
    Fact,
    SearchResult,
    StoredProblem,
    StoredRange,
    StoredWorkload,
)
from results_db.interchange import EXPORT_FILE, FORMAT_MARK, read_facts
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record, problem_fields
from search_spaces.platforms import MAX_CORES, Platform, known_platforms
from search_spaces.registry import operator_of_bank

_LINES_PER_TRANSACTION = 2000


@dataclass(frozen=True, slots=True)
class CheckedLine:
    path: Path
    line: int
    op: str | None
    soc: str | None
    finding: Finding
    facts: Sequence[Fact]  # What `import` keeps of it.

    def to_json(self) -> Record:
        problem = self.finding.problem
        return {
            "name": f"{self.path.name}:{self.line}",
            "op": self.op,
            "soc": self.soc,
            "problem": problem and problem_fields(problem),
            "line": self.line,
            "status": self.finding.status,
            "reason": self.finding.reason,
        }


def check_files(paths: Iterable[Path], given: Sequence[Platform]) -> Iterator[CheckedLine]:
    """`given` platforms serve a bank whose name gives no SoC, or one that is not bundled."""
    for path in _files(paths):
        lines = read_bank(path)
        if any(f'"{FORMAT_MARK}"' in line for _, line in lines):
            yield from (_export_line(path, number, line) for number, line in lines)
        elif lines:
            yield from _bank_lines(path, lines, given)


def store_lines(checked: Iterable[CheckedLine], repository: Repository) -> None:
    remaining = iter(checked)
    while batch := list(islice(remaining, _LINES_PER_TRANSACTION)):
        repository.store(fact for line in batch for fact in line.facts)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted([*path.rglob(BANK_FILE_GLOB), *path.rglob(EXPORT_FILE)]):
            yield from found
        else:
            raise AutotuneError(f"{path} holds no {BANK_FILE_GLOB} and no {EXPORT_FILE}")


def _export_line(path: Path, number: int, line: str) -> CheckedLine:
    finding, facts = read_facts(line)
    op = soc = None
    match facts:
        case [StoredProblem() | StoredRange() as problem, *_]:
            op, soc = problem.op, problem.platform.name
        case [StoredWorkload() as workload]:
            soc = workload.soc
        case [BankEntry() as entry]:
            op, soc = operator_of_bank(entry.bank_op), entry.soc
    return CheckedLine(path, number, op, soc, finding, [] if _is_damaged(finding, facts) else facts)


def _is_damaged(finding: Finding, facts: Sequence[Fact]) -> bool:
    """An earlier release may have found a winner that is illegal now, but today's cannot have."""
    match finding.status, facts:
        case "illegal", [StoredProblem() as stored, SearchResult() as result]:
            case = Case(stored.op, finding.problem, machine_for(stored.platform))
            # Rates have no bearing on the rules, so only the code's part of the name is compared.
            return result.model.partition("-")[2] == case.model_fingerprint.partition("-")[2]
    return False


def _unnamed_bank(path: Path, first_line: str, given: Sequence[Platform]) -> Bank:
    try:
        op = parse_entry(first_line)["op"]
    except ValueError as error:
        raise AutotuneError(f"{path} is neither a bank nor an export: {error}") from None
    if len(given) != 1:
        expected = Bank("<SoC>", 0, op).file_name.replace("_0_", "_<cores>_")
        raise AutotuneError(f"{path} is not named {expected}, so give one --soc")
    return Bank(given[0].name, given[0].cube_cores, op)


def _bank_lines(
    path: Path, lines: list[tuple[int, str]], given: Sequence[Platform]
) -> Iterator[CheckedLine]:
    bank = bank_named_by(path) or _unnamed_bank(path, lines[0][1], given)
    chip = (known_platforms() | {platform.name: platform for platform in given}).get(bank.soc)
    platform = chip.with_cores(bank.cores) if chip and 0 < bank.cores <= MAX_CORES else None
    first_with_key: dict[str, int] = {}
    for number, line in lines:
        finding, facts = check_entry(line, bank, platform), []
        if (key := finding.bank_key) is not None:
            address = {"soc": bank.soc, "bank_op": bank.op, "bank_key": key}
            facts = [BankEntry(**address, cores=bank.cores, line=line, origin=path.name)]
            if (first := first_with_key.setdefault(key, number)) != number:
                reason = f"repeats the key of line {first}; CANN would pick either"
                finding = finding._replace(status="illegal", reason=reason)
        op = operator_of_bank(bank.op) or bank.op
        yield CheckedLine(path, number, op, bank.soc, finding, facts)
