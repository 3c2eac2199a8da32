"""The layers of the page as data, from which its script builds rows and breakdowns on demand.

There can be tens of thousands, so whatever repeats is given once and referred to by its place.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from autotune.core.reach import reach_warning
from autotune.report import words
from autotune.report.anatomy import Anatomy, side_by_side
from autotune.report.contents import Report
from autotune.report.finding import Finding
from autotune.report.sections import chip_name
from autotune.report.text import (
    assignments,
    compact,
    core_loads,
    figure,
    occupancy,
    printable,
    with_micro,
)
from search_spaces.fields import Record, problem_fields
from search_spaces.rules import Occupancy

V = TypeVar("V")
_DECIMALS = 6


class PageData:
    def __init__(self, report: Report) -> None:
        self._places: dict[Hashable, int] = {}
        self._loads: dict[Hashable, Record] = {}
        self._verdicts = words.verdicts(report.request.policy)
        total_us = {
            id(finding): section.total.deployed_us
            for section in report.sections
            for finding in section.findings
        }
        self.rows = [self._row(each, total_us[id(each)]) for each in report.findings]
        self.breakdowns = [self._breakdown(each) for each in report.findings]
        self.repeated = list(self._places)

    def _once(self, value: str | tuple[str, ...]) -> int:
        text = printable(value) if isinstance(value, str) else value
        return self._places.setdefault(text, len(self._places))

    def _row(self, finding: Finding, total_us: float) -> Record:
        outcome, timed = finding.outcome, finding.timed
        entry, baseline = outcome.task.entry, outcome.baseline
        figures = {
            "baseline": timed.baseline_us if timed else baseline.time_us,
            "tuned": timed.time_us if timed else outcome.best_us,
            "speedup": timed.speedup if timed else outcome.speedup,
            "saved": finding.saved_us,
            "share": 100 * entry.count * outcome.deployed_us / total_us,
        }
        occasional = {
            "status": finding.status,
            "reach": outcome.reach and outcome.reach.level,
            "tokens": entry.tokens,
            "warm": entry.weight_sets == 1,
            "measured": bool(timed),
            "approximate": baseline.approximate,
            "over": {name: _short(each) for name, each in outcome.alternative_speedups.items()},
        }
        return {
            "name": printable(entry.name),
            "op": entry.op,
            "workload": self._once(finding.workload),
            "chip": self._once(chip_name(outcome.task.case.platform)),
            "route": outcome.task.case.operator.route,
            "verdict": outcome.verdict,
            "bottleneck": finding.bottleneck,
            "count": entry.count,
            **{name: _short(value) for name, value in figures.items()},
            **{name: value for name, value in occasional.items() if value},
        }

    def _breakdown(self, finding: Finding) -> Record:
        outcome, sides = finding.outcome, finding.sides
        changes = finding.changes
        fields = changes | {
            name: values
            for name, values in side_by_side(sides, lambda side: side.record).items()
            if name not in changes
        }
        return {
            "why": _prose(finding.why),
            "shape": assignments(problem_fields(outcome.task.entry.problem, defaults=False)),
            "facts": [
                (self._once(term), self._once(_prose(text))) for term, text in self._facts(finding)
            ],
            "sides": [side.source for side in sides],
            "changed": len(changes),
            "tiling": self._table(fields, _field),
            "pipes": self._table(side_by_side(sides, _times_us), _short),
            "roofline": _short(finding.roofline_us),
            "cores": [self._cores(side.core_shares) for side in sides],
            "buffers": self._table(side_by_side(sides, lambda side: side.buffers), self._use),
            "progress": [(trial, _short(us)) for trial, us in finding.progress],
            "trials": outcome.result.trials,
            "proof": finding.proof,
        }

    def _facts(self, finding: Finding) -> Iterator[tuple[str, str]]:
        """Each of our words that the layer's row shows, with what it means for this layer."""
        outcome = finding.outcome
        standing = outcome.standing
        grounds = standing.reason or finding.robustness or ""
        yield outcome.verdict.capitalize(), f"{self._verdicts[outcome.verdict]} {grounds}".strip()
        if status := finding.status:
            yield status.capitalize(), words.STATUSES[status]
        if gain := standing.measured or outcome.device_best:
            which = "tuned" if standing.measured else "fastest candidate"
            times = f"baseline {gain.baseline_us:.2f} µs, {which} {gain.time_us:.2f} µs"
            modelled = (
                f" (modelled: {figure(outcome.modelled_speedup)})" if standing.measured else ""
            )
            yield "On the device", f"Measured: {times}, speed-up {gain.speedup:.2f}{modelled}."
        if reach := outcome.reach:
            yield (
                "Reach",
                f"Will CANN read its bank entry? {reach.level.capitalize()}: {reach.reason}.",
            )
        for name, time_us in outcome.baseline.alternatives_us.items():
            yield name, f"This is {words.alternative(name)}. It is modelled at {time_us:.2f} µs."
        told = (standing.overruled, reach_warning(outcome.reach))
        yield from (("Note", f"{note}.") for note in finding.notes if note not in told)

    def _table(self, rows: Mapping[str, Sequence[V]], cell: Callable[[V], object]) -> list[object]:
        """The place of the rows' labels, and then one list of cells for each side."""
        columns = zip(*rows.values(), strict=True)
        return [self._once(tuple(rows)), *([cell(value) for value in each] for each in columns)]

    def _use(self, use: Occupancy | None) -> tuple[float, int]:
        share = use.needed_bytes / use.capacity_bytes if use and use.capacity_bytes else 0
        return round(float(share), 3), self._once(occupancy(use))

    def _cores(self, shares: Sequence[float]) -> Record:
        runs = tuple((_short(share), len(list(run))) for share, run in groupby(shares))
        if runs not in self._loads:
            self._loads[runs] = {"runs": runs, "text": self._once(core_loads(shares))}
        return self._loads[runs]


def _short(value: float | None) -> float | None:
    return None if value is None else round(float(value), _DECIMALS)


def _field(value: object) -> object:
    return value if value is None or type(value) is int else compact(value)


def _times_us(side: Anatomy) -> dict[str, float]:
    return side.pipes_us | {"elapsed": side.breakdown.time_us} if side.breakdown else {}


def _prose(text: str) -> str:
    return printable(with_micro(text))
