"""A range's records as a short table: one row for each run of sizes that have the same record.

The header looks a size up in that table, so it needs no copy of any operator's formulas.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from search_spaces.launch import TilingData

THE_SIZE = -1  # Stands in a row for a member that equals the size, such as M.


@dataclass(slots=True)
class Step:
    first: int
    last: int
    data: TilingData  # At the first size.
    following: frozenset[int] = frozenset()  # Places of the members that equal the size.

    @property
    def values(self) -> list[Any]:
        members = enumerate(self.data.fields)
        return [THE_SIZE if place in self.following else each.value for place, each in members]

    def takes(self, size: int, data: TilingData) -> bool:
        """Extends the step by this size, if the row can stand for its record too."""
        pairs = list(zip(self.data.fields, data.fields, strict=True))
        changed = frozenset(place for place, (was, now) in enumerate(pairs) if was != now)
        fits = (
            (size, data.block_dim) == (self.last + 1, self.data.block_dim)
            and (self.first == self.last or changed == self.following)
            and all((pairs[p][0].value, pairs[p][1].value) == (self.first, size) for p in changed)
        )
        if fits:
            self.last, self.following = size, changed
        return fits


def steps_of(records: Iterable[tuple[int, TilingData]]) -> Iterator[Step]:
    """Takes sizes in ascending order, each with its record."""
    step = None
    for size, data in records:
        if step and step.takes(size, data):
            continue
        if step:
            yield step
        step = Step(size, size, data)
    if step:
        yield step
