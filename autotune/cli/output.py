"""Standard output for results, standard error for everything else."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import typer

from autotune.report.text import printable as printable

if TYPE_CHECKING:
    from rich.console import Console


class Line(Protocol):
    def to_json(self) -> dict[str, Any]: ...


def console(*, stderr: bool = False) -> "Console":
    """Plain text for a pipe, which is 80 columns wide, and under NO_COLOR."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        force_terminal=is_terminal,
        color_system="auto" if is_terminal and not os.environ.get("NO_COLOR") else None,
        width=None if is_terminal else shutil.get_terminal_size().columns,
        markup=False,
        emoji=False,
        highlight=False,
    )


def warn(message: str, label: str = "warning") -> None:
    print(f"{label}: {printable(message)}", file=sys.stderr)


def warn_grouped(notes: Iterable[tuple[str, str]], label: str = "warning") -> None:
    """Each distinct note once, with the first few of the names that it concerns."""
    names_of: dict[str, list[str]] = {}
    for name, note in notes:
        names_of.setdefault(note, []).append(name)
    for note, names in names_of.items():
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        warn(f"{', '.join(names[:3])}{more}: {note}", label)


def print_json(lines: Iterable[dict[str, Any]]) -> None:
    for line in lines:
        print(json.dumps(line, allow_nan=False))


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        bar = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(bar, completed=done, total=total)


def finish(
    lines: Sequence[Line],
    as_json: bool,
    show: Callable[[list[Any]], None],
    *,
    failed_check: bool = False,
) -> None:
    """Print one result per input problem, report the rejected ones, and set the exit status."""
    from autotune.workload.entry import Rejection

    rejections = [line for line in lines if isinstance(line, Rejection)]
    results = [line for line in lines if not isinstance(line, Rejection)]
    if as_json:
        print_json(line.to_json() for line in lines)
    elif results:
        show(results)
    sys.stdout.flush()
    errors = [each.message for each in rejections if not each.skipped]
    if not as_json:
        warn_grouped(((each.name, each.message) for each in rejections if each.skipped), "skipped")
        for message in errors:
            warn(message, "error")
    if errors or failed_check or not results:
        raise typer.Exit(1)
