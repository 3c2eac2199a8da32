"""Whether CANN would load a bank entry, ever hit it, and run it safely."""

from typing import Any, Literal, NamedTuple

from results_db.banks import Bank, BankFormat, UnsupportedEntryError, bank_format
from results_db.banks.entry import key_digest, parse_entry
from search_spaces.errors import ProblemError
from search_spaces.fields import Record, read_problem
from search_spaces.platforms import Platform
from search_spaces.registry import load_operator, operator_of_bank

Status = Literal["ok", "illegal", "incomplete", "unreachable", "unsupported"]


class Finding(NamedTuple):
    status: Status
    reason: str | None = None
    problem: Any = None
    bank_key: str | None = None  # Set if the entry is whole enough to be kept.


def check_entry(line: str, bank: Bank, platform: Platform | None) -> Finding:
    """`platform` is None for a SoC that we do not know."""
    try:
        entry = parse_entry(line)
    except ValueError as error:
        return Finding("incomplete", str(error))
    op = operator_of_bank(bank.op)
    if op is None or (format_ := bank_format(op)) is None:
        return Finding("unsupported", f"{bank.op} is not an operator that is tuned")
    if platform is None or platform.arch not in load_operator(op).archs:
        return Finding("unsupported", f"{op} is not tuned on {bank.soc}")
    key = entry["info_dict"]
    if lacking := [name for name in format_.key_layout if name not in key]:
        return Finding("incomplete", f"info_dict lacks {', '.join(lacking)}")
    for name, code in format_.key_layout.items():
        if not isinstance(key[name], int | float) or isinstance(key[name], bool) != (code == "?"):
            kind = "true or false" if code == "?" else "a number"
            return Finding("unreachable", f"{name} must be {kind}, got {key[name]!r}")
    finding = _check_content(entry, op, format_, platform)
    if finding.status == "ok" and (read := format_.bank_of(platform)) != bank:
        finding = Finding("unreachable", f"this chip reads {read.file_name}", finding.problem)
    if finding.status in ("incomplete", "unsupported"):
        return finding
    return finding._replace(bank_key=key_digest(format_.key_layout, key))


def _check_content(
    entry: Record, op: str, format_: BankFormat[Any, Any], platform: Platform
) -> Finding:
    operator, key, knowledge = load_operator(op), entry["info_dict"], entry["knowledge"]
    try:
        stated = read_problem(operator.problem_type, format_.problem_fields(key, knowledge))
        problem = operator.normalise(stated, platform)
    except UnsupportedEntryError as error:
        return Finding("unsupported", str(error))
    except ProblemError as error:
        return Finding("unreachable", f"no valid problem has this key: {error}")
    required = format_.required_knowledge(problem, platform)
    if lacking := [name for name in required if name not in knowledge]:
        return Finding("incomplete", f"knowledge lacks {', '.join(lacking)}", problem)
    if differences := key_differences(key, format_.key(problem, platform)):
        return Finding("unreachable", differences, problem)
    try:
        tiling = operator.from_record(problem, platform, format_.tiling_record(knowledge))
    except ProblemError as error:
        return Finding("illegal", str(error), problem)
    judgement = operator.judge(problem, platform, tiling)
    if not judgement.legal:
        return Finding("illegal", judgement.summary, problem)
    return Finding("ok", None, problem)


def key_differences(stored: Record, asked: Record) -> str:
    return "; ".join(
        f"{name} is {stored.get(name)}, but CANN asks for {value}"
        for name, value in asked.items()
        if stored.get(name) != value
    )
