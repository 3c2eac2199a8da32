"""Ranges of sizes, as they stand after the export that a report recommends."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from autotune.report.finding import Status
from autotune.report.sections import chip_name
from autotune.search.ranges.outcome import Piece, RangeOutcome
from autotune.serving.ranges import time_curve
from cost import accuracy
from search_spaces.fields import Record

_POINTS = 150


@dataclass(frozen=True)
class RangeFinding:
    """Times are modelled, and are means over the range's calls."""

    outcome: RangeOutcome
    held_back: Mapping[int, str] = field(default_factory=dict)  # Why, by a piece's first size.

    @property
    def chip(self) -> str:
        return chip_name(self.outcome.stored.platform)

    @property
    def route(self) -> str:
        return self.outcome.stretch.case.operator.route

    @property
    def accuracy(self) -> str:
        return accuracy.statement(self.outcome.stored.op, self.outcome.stretch.case.machine)

    def status(self, piece: Piece) -> Status | None:
        if not piece.served:
            return None
        return "held back" if piece.stored.first in self.held_back else "deployed"

    @property
    def statuses(self) -> list[Status | None]:
        return list(map(self.status, self.outcome.pieces))

    @cached_property
    def deployed_us(self) -> float:
        held = (each for each in self.outcome.pieces if self.status(each) == "held back")
        forgone = (p.stored.share * ((p.baseline_us or 0) - (p.best_us or 0)) for p in held)
        return self.outcome.deployed_us + sum(forgone)

    @property
    def saved_us(self) -> float:
        return self.outcome.baseline_us - self.deployed_us

    @property
    def speedup(self) -> float:
        return self.outcome.baseline_us / self.deployed_us if self.deployed_us else 1.0

    @cached_property
    def plot(self) -> "Plot":
        pieces = zip(self.outcome.pieces, self.statuses, strict=True)
        deployed = [piece.stored for piece, status in pieces if status == "deployed"]
        points = list(time_curve(self.outcome, _POINTS))
        is_deployed = [any(p.first <= each.size <= p.last for p in deployed) for each in points]
        return Plot(
            [each.size for each in points],
            baseline=[each.baseline_us for each in points],
            best=[each.best_us for each in points],
            deployed=[
                each.best_us if ours else each.baseline_us
                for each, ours in zip(points, is_deployed, strict=True)
            ],
        )

    def to_json(self) -> Record:
        line = self.outcome.to_json()
        for fields, piece in zip(line["pieces"], self.outcome.pieces, strict=True):
            fields["deployed"] = self.status(piece) == "deployed"
            fields["held_back"] = self.held_back.get(piece.stored.first)
        del line["count"]  # The repository keeps each piece's share of the calls, not their number.
        cores = self.outcome.stored.platform.cube_cores
        return line | {"cores": cores, "deployed_us": self.deployed_us}


class Plot:
    """Curves of time against size, as SVG paths. A curve breaks where it has no time."""

    side = 1000  # Of the view box.

    def __init__(self, sizes: Sequence[int], **curves: Sequence[float | None]) -> None:
        self.first, self.last = sizes[0], sizes[-1]
        self.top_us = max((us for curve in curves.values() for us in curve if us), default=1.0)
        self.paths = {name: "".join(self._steps(sizes, curve)) for name, curve in curves.items()}

    def _steps(self, sizes: Sequence[int], curve: Sequence[float | None]) -> Iterator[str]:
        verb = "M"
        for size, time_us in zip(sizes, curve, strict=True):
            if time_us:
                x = self.side * (size - self.first) / (self.last - self.first or 1)
                yield f"{verb}{x:.0f} {self.side * (1 - time_us / self.top_us):.0f}"
            verb = "L" if time_us else "M"
