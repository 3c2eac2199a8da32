"""The file that a device kit brings back: lines of an export, under a line that counts them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from search_spaces.errors import AutotuneError

RESULTS_FILE = "results.jsonl"
CANDIDATES_FILE = "candidates.jsonl"
RUN_KIND = "kit_run"


class _Line(msgspec.Struct):
    kind: str = ""
    lines: int = 0
    finished: bool = True


class KitResults(NamedTuple):
    lines: list[tuple[int, str]]  # Numbered, and without the lines that count them.
    finished: bool


def _parsed(line: str) -> _Line | None:
    try:
        return msgspec.json.decode(line, type=_Line, strict=False)
    except (msgspec.DecodeError, RecursionError):
        return None


def read_kit_results(path: Path, lines: Sequence[tuple[int, str]]) -> KitResults | None:
    """None for any other kind of file. Several kits' files may have been joined into one."""
    if not any(f'"{RUN_KIND}"' in line for _, line in lines):
        is_stump = not lines or (len(lines) == 1 and _is_unclosed(lines[0][1]))
        if path.name == RESULTS_FILE and is_stump:
            raise AutotuneError(f"{path} is cut off before its first result; copy it again")
        return None
    parsed = [(numbered, _parsed(numbered[1])) for numbered in lines]
    runs = [line for _, line in parsed if line and line.kind == RUN_KIND]
    results = [(numbered, line) for numbered, line in parsed if not line or line.kind != RUN_KIND]
    whole, expected = sum(line is not None for _, line in results), sum(run.lines for run in runs)
    if _is_unclosed(lines[-1][1]) or len(results) < expected:
        raise AutotuneError(
            f"{path} is cut off: it has {whole} of {max(expected, len(results))} results; "
            "copy it again"
        )
    if not runs:
        return None
    return KitResults([numbered for numbered, _ in results], all(run.finished for run in runs))


def _is_unclosed(line: str) -> bool:
    return line.startswith("{") and line.count("{") > line.count("}") and _parsed(line) is None
