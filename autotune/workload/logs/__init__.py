"""CANN's debug logs: the problems that were tiled, and the tilings that CANN chose."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from autotune.workload.entry import Rejection
from autotune.workload.expansion import RawLine
from autotune.workload.logs.assembly import SHARED_MARKERS, assemble
from autotune.workload.logs.calls import Call
from autotune.workload.logs.folding import MAX_PROBLEMS, Finding, Fold, Folds
from autotune.workload.logs.messages import Fields, IncompleteError, LogFormat
from autotune.workload.logs.records import HEADER, find_records
from autotune.workload.ways_in import operator_part
from results_db.banks import UnsupportedEntryError
from search_spaces.errors import AutotuneError, ProblemError
from search_spaces.registry import OPERATORS

_LISTED_GAPS = 3


def looks_like_log(head: bytes) -> bool:
    return HEADER.search(head) is not None


def log_format(op: str) -> LogFormat | None:
    """None for an operator whose log is not read."""
    found: LogFormat | None = operator_part(op, "log", "FORMAT")
    return found


def read_log(
    stream: BinaryIO, source: str, report: Callable[[str], None] = warnings.warn
) -> Iterator[RawLine | Rejection]:
    """Calls of which the log holds too little go to `report`, as one remark."""
    formats = {op: found for op in OPERATORS if (found := log_format(op))}
    markers = [replace(marker, op=each.op) for each in formats.values() for marker in each.markers]
    records = find_records(stream, [*markers, *SHARED_MARKERS])
    findings: dict[int, Finding | None] = {}  # By a hash, since the messages are long.
    folds = Folds(source)
    for call in assemble(records, formats):
        if (words := hash((call.op, *call.messages.items()))) not in findings:
            if len(findings) >= MAX_PROBLEMS:
                findings.clear()
            findings[words] = _read_call(call, formats[call.op])
        if finding := findings[words]:
            folds.add(call, finding)
    in_order = sorted(folds.all, key=lambda fold: fold.place)
    gaps = _describe_gaps([fold for fold in in_order if "lacks" in fold.line])
    if not (whole := [fold for fold in in_order if "lacks" not in fold.line]):
        raise AutotuneError(
            f"{source} holds no whole problem: {gaps}"
            if gaps
            else f"{source} holds no tiling record of an operator that is tuned; a CANN log "
            "needs ASCEND_GLOBAL_LOG_LEVEL=0, and must be saved as UTF-8"
        )
    if gaps:
        report(f"{source}: {gaps}")
    return (_workload_line(fold, source) for fold in whole)


def _read_call(call: Call, format_: LogFormat) -> Finding | None:
    texts = Fields((label, text.decode(errors="replace")) for label, text in call.messages.items())
    try:
        line = format_.read(texts)
    except IncompleteError as missing:
        line = {"lacks": str(missing)}
    except UnsupportedEntryError as reason:
        line = {"skipped": str(reason)}
    except ProblemError as error:
        line = {"error": str(error)}
    except (ArithmeticError, IndexError, ValueError):
        line = {"error": "its numbers do not fit together"}
    return None if line is None else Finding({"op": call.op} | line)


def _describe_gaps(gaps: list[Fold]) -> str:
    if not gaps:
        return ""
    listed = "; ".join(
        f"{gap.line['op']} at line {gap.place.line} lacks {gap.line['lacks']}"
        for gap in gaps[:_LISTED_GAPS]
    )
    return f"incomplete tiling calls left out: {sum(gap.count for gap in gaps):,} ({listed})"


def _workload_line(fold: Fold, source: str) -> RawLine | Rejection:
    line, origin = fold.line, f"{source}, line {fold.place.line}"
    name = fold.place.node.decode(errors="replace") or f"{Path(source).stem}:{fold.place.line}"
    if "skipped" in line:
        return Rejection(name=name, op=line["op"], message=line["skipped"], skipped=True)
    if "error" in line:
        return Rejection(name=name, op=line["op"], message=f"{origin}: {line['error']}")
    return RawLine(line | {"name": name, "count": fold.count}, origin, name)
