"""`autotune import` and `autotune check`."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from autotune.cli import arguments
from autotune.cli.output import print_json, printable, warn

if TYPE_CHECKING:
    from autotune.exchange.intake import CheckedLine

_LINES_PER_TRANSACTION = 2000
_SOUND = ("ok", "unsupported")

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="CANN banks, our JSON Lines exports, or folders of them."),
]


def import_(
    files: Files,
    soc: arguments.Socs = None,
    cores: arguments.Cores = None,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
) -> None:
    """Load banks as baselines, or merge another repository."""
    from results_db import Repository

    checked = _checked(files, soc, cores)
    with Repository(db, create=True) as repository:
        remaining = iter(checked)
        while batch := list(islice(remaining, _LINES_PER_TRANSACTION)):
            repository.store(fact for line in batch for fact in line.facts)
    flawed = [line for line in checked if line.finding.status not in _SOUND]
    for line in flawed:
        fate = "kept as it is" if line.facts else "not imported"
        warn(f"{_describe(line)} ({fate})", "warning" if line.facts else "error")
    if as_json:
        print_json(line.to_json() for line in checked)
    else:
        print(f"Imported {sum(bool(line.facts) for line in checked)} of {_tally(checked)}")
    if not all(line.facts for line in flawed):
        raise Exit(1)


def check(
    files: Files,
    soc: arguments.Socs = None,
    cores: arguments.Cores = None,
    db: arguments.UnusedDb = None,
    as_json: arguments.Json = False,
) -> None:
    """Judge banks without storing them. Finds illegal tilings, missing fields and bad keys."""
    checked = _checked(files, soc, cores)
    if as_json:
        print_json(line.to_json() for line in checked)
    else:
        for line in checked:
            if line.finding.status != "ok":
                print(printable(_describe(line)))
        print(f"Checked {_tally(checked)}")
    if any(line.finding.status not in _SOUND for line in checked):
        raise Exit(1)


def _checked(files: list[Path], socs: list[str] | None, cores: int | None) -> "list[CheckedLine]":
    from autotune.exchange.intake import check_files
    from search_spaces.platforms import load_platform

    return list(check_files(files, [load_platform(soc, cores) for soc in socs or []]))


def _describe(line: "CheckedLine") -> str:
    return f"{line.path}, line {line.line}: {line.finding.status}: {line.finding.reason}"


def _tally(lines: "Iterable[CheckedLine]") -> str:
    counts = Counter(line.finding.status for line in lines)
    statuses = "".join(f", {count} {status}" for status, count in counts.most_common())
    return f"{counts.total()} entries{statuses}"
