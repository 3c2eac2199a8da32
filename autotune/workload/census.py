"""Accounting for every node of a model and every row of a profile."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from autotune.workload.entry import Rejection, read_entry
from autotune.workload.expansion import RawLine
from autotune.workload.options import ReadOptions
from autotune.workload.sweeps import require_campaign_size
from autotune.workload.ways_in import UntunableError
from search_spaces.fields import Record


@dataclass(slots=True)
class Tally:
    """One problem, and all its occurrences."""

    fields: Record
    name: str
    origin: str
    count: int = 0
    timed: int = 0
    total_us: float = 0.0

    def add(self, time_us: float | None = None) -> None:
        self.count += 1
        self.timed += time_us is not None
        self.total_us += time_us or 0.0

    @property
    def mean_us(self) -> float | None:
        return round(self.total_us / self.timed, 6) if self.timed else None


class Census:
    def __init__(self, source: str, unit: str) -> None:
        self._source, self._unit = source, unit
        self._tallies: dict[str, Tally] = {}
        self._left_out: dict[str, Counter[str]] = defaultdict(Counter)

    def tally(self, fields: Record, name: str, origin: str) -> Tally:
        """The tally of an identical problem, else a new one. Raises if we cannot take it."""
        key = json.dumps(fields, sort_keys=True)
        if key not in self._tallies:
            if isinstance(entry := read_entry(fields, "", name), Rejection):
                raise UntunableError(entry.message.removeprefix(": "))
            self._tallies[key] = Tally(fields, name, origin)
            require_campaign_size(len(self._tallies), f"the input up to {origin}")
        return self._tallies[key]

    def leave_out(self, kind: str, reason: object) -> None:
        self._left_out[str(reason)][kind] += 1

    def lines(self) -> list[RawLine]:
        """Hottest first; without times, in the order of the input."""
        return [
            RawLine(
                each.fields | {"name": each.name, "count": each.count, "measured_us": each.mean_us},
                each.origin,
                each.name,
            )
            for each in sorted(self._tallies.values(), key=lambda t: -t.count * (t.mean_us or 0))
        ]

    def report(self, options: ReadOptions) -> None:
        for reason, kinds in self._left_out.items():
            listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
            options.report(f"{self._source}: {self._unit} not tuned ({reason}): {listed}")
