"""A row of measured time, as an operator's way in sees it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cost.work import Work
from search_spaces.fields import Record, read_field, read_integer, require_within
from search_spaces.platforms import Platform

MAX_VALUE = 2**31 - 1


class TimedRun(NamedTuple):
    row: Record
    problem: Any  # Normalised for the platform.
    platform: Platform
    tiling: Mapping[str, object]  # As much of it as the row gives.
    # The work of the operator's default tiling, changed by the row's fields of CANN's record.
    recorded_work: Callable[[], Work]
    # The work of the best tiling that a search finds, for an operator and a problem of it.
    best_work: Callable[[str, Any], Work]


def optional_field(row: Record, name: str, reader: Callable[[object], Any] = str) -> Any:
    return None if row.get(name) is None else read_field(name, row[name], reader)


def optional_count(row: Record, name: str) -> int | None:
    count: int | None = optional_field(row, name, read_integer)
    if count is not None:
        require_within(name, count, 1, MAX_VALUE)
    return count
