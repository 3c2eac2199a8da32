"""What a report says, whatever its format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autotune.report.bank_share import bank_share
from autotune.report.deployment import Deployment, Line
from autotune.report.finding import Finding
from autotune.report.ranges import RangeFinding
from autotune.report.request import Request
from autotune.report.sections import Group, Section, groups_of, sections_of
from autotune.report.text import input_name, listed
from autotune.serving.workloads import OTHERS
from autotune.workload.coverage import TIME, Coverage
from autotune.workload.entry import Rejection
from search_spaces.fields import Record


class Share(NamedTuple):
    """How much of one workload is tuned on one chip."""

    coverage: Coverage
    within_reach: float | None  # Of a profile's time: the share on which a bank can act.

    @property
    def untuned(self) -> float | None:
        coverage = self.coverage
        return 1 - coverage.tuned_weight / coverage.total if coverage.total else None

    def to_json(self) -> Record:
        coverage = self.coverage
        return {
            "workload": coverage.source,
            "soc": coverage.soc,
            "measure": coverage.measure,
            "untuned_share": self.untuned,
            "bank_share": self.within_reach,
            "left_out": [part._asdict() for part in coverage.left_out],
        }


@dataclass(frozen=True, kw_only=True)
class Report:
    request: Request
    lines: Sequence[Line]  # In the input's order.
    findings: list[Finding]
    sections: list[Section]
    deployments: Sequence[Deployment]
    shares: list[Share]
    fail_below: float

    def __iter__(self) -> Iterator[Line]:
        return iter(self.lines)

    @property
    def failures(self) -> list[str]:
        speedups = [
            *((f"{s.title}: the {s.total.basis} total", s.total.speedup) for s in self.sections),
            *((f"{each.outcome.label}: the modelled mean", each.speedup) for each in self.ranges),
        ]
        return [
            f"{what} speed-up is {speedup:.4f}, below {self.fail_below:g}"
            for what, speedup in speedups
            if not speedup >= self.fail_below
        ]

    @property
    def subject(self) -> str:
        if not self.request.sources:
            return "the whole repository"
        return listed([*map(input_name, self.request.names)]) or "the given problems"

    @cached_property
    def workloads(self) -> list[str]:
        return list(dict.fromkeys(each.workload for each in self.findings))

    @cached_property
    def ranges(self) -> list[RangeFinding]:
        return [line for line in self.lines if isinstance(line, RangeFinding)]

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.sections)

    @property
    def left_out(self) -> list[Rejection]:
        return [line for line in self.lines if isinstance(line, Rejection)]

    @property
    def alternatives(self) -> list[str]:
        return sorted({name for each in self.sections for name in each.total.alternatives_us})

    @property
    def uncounted(self) -> int:
        """Problems of the repository that are in no remembered workload, and so count once."""
        return sum(each.workload == OTHERS for each in self.findings)

    def statuses(self, route: str | None = None) -> Counter[str | None]:
        on_route = (each for each in self.sections if route in (None, each.total.route))
        return Counter(finding.status for each in on_route for finding in each.findings)

    def piece_statuses(self, route: str | None = None) -> Counter[str | None]:
        on_route = (each for each in self.ranges if route in (None, each.route))
        return Counter(status for each in on_route for status in each.statuses)

    @property
    def is_worth_timing(self) -> bool:
        """Whether a device could still say something new."""
        untimed = (each.outcome.reach for each in self.findings if not each.timed)
        return bool(self.ranges) or any(not reach or reach.level != "no" for reach in untimed)


def compile_report(
    request: Request,
    lines: Sequence[Line],
    deployments: Sequence[Deployment],
    coverages: Sequence[Coverage],
    fail_below: float,
) -> Report:
    findings = [line for line in lines if isinstance(line, Finding)]

    def share(coverage: Coverage) -> Share:
        is_profile = coverage.measure == TIME and coverage.total
        outcomes = (each.outcome for each in findings)
        return Share(coverage, bank_share(coverage, outcomes) if is_profile else None)

    return Report(
        request=request,
        lines=lines,
        findings=findings,
        sections=sections_of(findings),
        deployments=deployments,
        shares=list(map(share, coverages)),
        fail_below=fail_below,
    )
