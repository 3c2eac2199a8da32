"""Reading and writing files of one record a line."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from search_spaces.errors import AutotuneError


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            yield from ((n, line.strip()) for n, line in enumerate(lines, 1) if line.strip())
    except (OSError, UnicodeDecodeError) as error:
        raise AutotuneError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def write_atomically(path: Path, lines: Iterable[str]) -> int:
    """A reader sees the old file or the new one, and a failure leaves the old one.

    Returns the number of lines.
    """
    count = 0
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                for line in lines:
                    file.write(f"{line}\n")
                    count += 1
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AutotuneError(f"cannot write {path}: {error.strerror}") from None
    return count
