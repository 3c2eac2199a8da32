"""Bank files: their names, their place under TUNE_BANK_PATH, and their lines."""

import re
from collections.abc import Iterable
from pathlib import Path

from results_db.banks import Bank
from results_db.text_files import read_lines, write_atomically
from search_spaces.errors import AutotuneError

BANK_FILE_GLOB = "*_runtime_kb.json"
_FILE_NAME = re.compile(r"(.+)_(\d+)_AiCore_(\w+?)_runtime_kb\b")


def bank_named_by(path: Path) -> Bank | None:
    named = _FILE_NAME.match(path.name)
    return Bank(named[1], int(named[2]), named[3]) if named else None


def bank_path(root: Path, bank: Bank) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", bank.soc):
        raise AutotuneError(f"the SoC name {bank.soc!r} cannot be part of a bank's file name")
    return root / bank.soc / "unified_bank" / bank.file_name


def read_bank(path: Path) -> list[tuple[int, str]]:
    """Numbered lines. The vendor writes an empty bank as `{}`."""
    return [(number, line) for number, line in read_lines(path) if line != "{}"]


def write_bank(root: Path, bank: Bank, lines: Iterable[str]) -> Path:
    path = bank_path(root, bank)
    write_atomically(path, lines)
    return path
