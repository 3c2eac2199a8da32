"""From the lines that readers yield to checked entries."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from autotune.workload.entry import Entry, Rejection, read_entry
from autotune.workload.options import NO_OPTIONS, ReadOptions
from autotune.workload.settings import Settings
from autotune.workload.spellings import problem_names, respelled
from autotune.workload.sweeps import Sweep, require_campaign_size
from search_spaces.errors import ProblemError


class RawLine(NamedTuple):
    """A workload line as a reader found it, not yet checked."""

    fields: object
    origin: str  # File and line, for messages.
    default_name: str
    source: str = ""  # The input, as the user named it.
    weight: float | None = None  # From a census.


def expand(
    lines: Iterable[RawLine | Rejection], options: ReadOptions = NO_OPTIONS
) -> list[Entry | Rejection]:
    """Sizes up every sweep first, so that a campaign past the limit costs nothing to refuse."""
    settings = Settings(options)
    sized: list[tuple[RawLine, Sweep] | Rejection] = []
    problems = 0
    # With `--hottest` only the lines that are kept get repeated, and they are counted later.
    copies = 1 if settings.names_soc or options.hottest else options.copies
    repeating = "repeating --soc on " if copies > 1 else ""
    for line in lines:
        sized.append(each := _sized(line, settings) if isinstance(line, RawLine) else line)
        problems += 1 if isinstance(each, Rejection) else each[1].size_on(copies)
        origin = getattr(line, "origin", "here")
        require_campaign_size(problems, f"{repeating}the input up to {origin}")
    named = {each[1].op for each in sized if not isinstance(each, Rejection)}
    ops = sorted(op for op in named if problem_names(op))
    settings.require_known(ops)
    entries = [
        entry
        for each in sized
        for entry in ([each] if isinstance(each, Rejection) else _entries(*each, settings))
    ]
    settings.report_idle(ops)
    return entries


def _sized(line: RawLine, settings: Settings) -> tuple[RawLine, Sweep] | Rejection:
    try:
        if not isinstance(line.fields, Mapping):
            raise ProblemError("expected an object with an op")
        return line, Sweep(respelled(line.fields, settings.op))
    except ProblemError as error:
        return Rejection(
            name=line.default_name, message=f"{line.origin}: {error}", source=line.source
        )


def _entries(line: RawLine, sweep: Sweep, settings: Settings) -> Iterable[Entry | Rejection]:
    # An inline problem is named by its text, which is too long to repeat in every swept name.
    stem = line.default_name.partition(":")[0] if "=" in line.default_name else line.default_name
    for fields in sweep.lines(stem):
        yield read_entry(
            fields, line.origin, line.default_name, settings.fill, line.source, line.weight
        )
