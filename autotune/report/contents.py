"""What a report says, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autotune.core.model_version import model_fingerprint
from autotune.core.outcome import Outcome
from autotune.core.verdicts import MIN_SPEEDUP_WITH_RATES_MOVED, RATE_UNCERTAINTY, Verdict
from autotune.report.finding import Finding
from autotune.report.text import counted
from autotune.report.totals import Total, totals
from autotune.workload.entry import Rejection
from search_spaces.fields import Record


class Section(NamedTuple):
    """One route on one chip."""

    total: Total
    findings: list[Finding]

    @property
    def chip(self) -> str:
        platform = self.total.platform
        return f"{platform.name}, {counted(platform.cube_cores, 'core')}"

    @property
    def title(self) -> str:
        step = f", {counted(self.total.tokens, 'token')}" if self.total.tokens else ""
        return f"{self.chip}, route {self.total.route}{step}"

    @property
    def model_version(self) -> str:
        """For each operator: of its rates, then of its code."""
        cases = {each.task.case.op: each.task.case for each in self.total.outcomes}
        return " ".join(model_fingerprint(op, cases[op].machine) for op in sorted(cases))

    @property
    def cautions(self) -> list[str]:
        return sorted({each.task.case.operator.caution for each in self.total.outcomes} - {""})

    @property
    def export_format(self) -> str:
        return "cann" if self.total.route == "bank" else "header"

    def to_json(self) -> Record:
        total = self.total
        return {
            "soc": total.platform.name,
            "cores": total.platform.cube_cores,
            "route": total.route,
            "tokens": total.tokens,
            "measured_saving_us": total.measured_saving_us,
            "unreached_saving_us": total.unreached_saving_us,
            "memory_limit_us": total.memory_limit_us,
            "baseline_us": total.baseline_us,
            "deployed_us": total.deployed_us,
            "best_us": total.best_us,
            "roofline_us": total.roofline_us,
            "speedup": total.speedup,
            "alternatives_us": total.alternatives_us,
            "approximate_baselines": total.approximate_baselines,
            "verdicts": dict(total.verdicts),
            "model_version": self.model_version,
            "accuracy": total.accuracy,
        }


@dataclass(frozen=True, kw_only=True)
class Report:
    inputs: Sequence[str]  # Empty for the whole repository.
    lines: list[Finding | Rejection]  # In the input's order.
    sections: list[Section]
    min_speedup: float
    fail_below: float

    def __iter__(self) -> Iterator[Finding | Rejection]:
        return iter(self.lines)

    @property
    def failures(self) -> list[str]:
        return [
            f"{each.title}: the {each.total.basis} total speed-up is {each.total.speedup:.4f}, "
            f"below {self.fail_below:g}"
            for each in self.sections
            if not each.total.speedup >= self.fail_below
        ]

    @property
    def subject(self) -> str:
        return ", ".join(self.inputs) or "the whole repository"

    @property
    def left_out(self) -> list[Rejection]:
        return [line for line in self.lines if isinstance(line, Rejection)]

    @property
    def alternatives(self) -> list[str]:
        return sorted({name for each in self.sections for name in each.total.alternatives_us})

    @property
    def has_measurements(self) -> bool:
        return any(section.total.verdicts["measured"] for section in self.sections)

    @property
    def verdict_meanings(self) -> dict[Verdict, str]:
        return {
            "measured": "Deployed. Faster than the baseline on the device, beyond noise.",
            "clear": f"Deployed. A modelled speed-up of at least {self.min_speedup:g}, and of "
            f"{MIN_SPEEDUP_WITH_RATES_MOVED:.2f} with each machine rate moved "
            f"{RATE_UNCERTAINTY:.0%} either way.",
            "repair": "Deployed. The baseline cannot run; ours is legal, whatever its speed.",
            "marginal": "Not deployed, and in no headline. Better only on paper, or better than "
            "a baseline that is approximate or that the model does not cover.",
            "kept": "Nothing better than the baseline.",
        }


def compile_report(
    inputs: Sequence[str],
    recalled: Sequence[Outcome | Rejection],
    min_speedup: float,
    fail_below: float = 0,
) -> Report:
    outcomes = [each for each in recalled if isinstance(each, Outcome)]
    findings = {id(outcome): Finding(outcome) for outcome in outcomes}
    return Report(
        inputs=inputs,
        lines=[each if isinstance(each, Rejection) else findings[id(each)] for each in recalled],
        sections=[
            Section(total, [findings[id(outcome)] for outcome in total.outcomes])
            for total in totals(outcomes)
        ],
        min_speedup=min_speedup,
        fail_below=fail_below,
    )
