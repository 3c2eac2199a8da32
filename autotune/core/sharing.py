"""One bank entry serves every problem with its key, so it must suit them all."""

from typing import Any

from autotune.core.case import Case
from results_db.banks import BankFormat, bank_format
from search_spaces.fields import Record


def required_format(op: str) -> BankFormat[Any, Any]:
    format_ = bank_format(op)
    assert format_ is not None
    return format_


def is_looked_up(case: Case) -> bool:
    """Whether the operator's tiler asks the bank for this problem at all."""
    return not required_format(case.op).why_not_looked_up(case.problem, case.platform)


def tiling_from(case: Case, knowledge: Record) -> Any:
    """The tiling that an entry gives this problem."""
    return case.read(required_format(case.op).tiling_record(knowledge))


def misfit(case: Case, knowledge: Record, *, as_winner: bool = False) -> str | None:
    """Why the entry is wrong for this problem, as the end of a sentence that names the problem."""
    tiling = tiling_from(case, knowledge)
    judgement = case.judge(tiling)
    if not (judgement.may_win if as_winner else judgement.legal):
        return f"for which it breaks {judgement.summary}"
    needed = required_format(case.op).knowledge(case.problem, case.platform, tiling)
    differing = [name for name in needed if needed[name] != knowledge.get(name)]
    return f"which needs another {', '.join(differing)}" if differing else None
