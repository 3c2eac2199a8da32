"""Findings, grouped as their totals are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from autotune.core.model_version import model_fingerprint
from autotune.report.finding import Finding, Saving
from autotune.report.text import counted
from autotune.report.totals import Total, selected_steps, totals
from search_spaces.fields import Record
from search_spaces.platforms import Platform

_MOST_LEADERS = 8
_LEAST_SHOWN_US = 0.05  # Less would read as 0.0.


def chip_name(platform: Platform) -> str:
    return f"{platform.name}, {counted(platform.cube_cores, 'core')}"


@dataclass(frozen=True)
class Section:
    """One route on one chip, and one token count if its layers have one."""

    total: Total
    findings: list[Finding]

    @property
    def chip(self) -> str:
        return chip_name(self.total.platform)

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
    def saved_us(self) -> float:
        return self.total.baseline_us - self.total.deployed_us

    @cached_property
    def savings_us(self) -> dict[Saving, float]:
        """The measured and the modelled make up `saved_us`. The others are left out of it."""
        savings: dict[Saving, float] = dict.fromkeys(get_args(Saving), 0.0)
        for finding in self.findings:
            savings[finding.saving] += finding.saved_us + finding.forgone_us
        return savings

    @cached_property
    def workloads(self) -> dict[str, Total]:
        members: dict[str, list[Finding]] = defaultdict(list)
        for finding in self.findings:
            members[finding.workload].append(finding)
        return {name: totals(each.outcome for each in own)[0] for name, own in members.items()}

    @property
    def leaders(self) -> list[Finding]:
        """The layers that save most, and after them those that would."""
        gaining = (
            each for each in self.findings if each.saved_us + each.forgone_us >= _LEAST_SHOWN_US
        )
        return sorted(gaining, key=lambda each: (-each.saved_us, -each.forgone_us))[:_MOST_LEADERS]

    @property
    def accuracy_of_saving(self) -> list[tuple[str, str]]:
        """Of the models that the modelled saving rests on."""
        ops = {each.outcome.task.case.op for each in self.findings if each.saving == "modelled"}
        return [(op, self.total.accuracy[op]) for op in sorted(ops)]

    def to_json(self) -> Record:
        total = self.total
        return {
            "soc": total.platform.name,
            "cores": total.platform.cube_cores,
            "route": total.route,
            "tokens": total.tokens,
            "measured_saving_us": total.measured_saving_us,
            "unreached_saving_us": total.unreached_saving_us,
            "held_back_saving_us": self.savings_us["held"],
            "memory_limit_us": total.memory_limit_us,
            **_times(total),
            "best_us": total.best_us,
            "roofline_us": total.roofline_us,
            "alternatives_us": total.alternatives_us,
            "approximate_baselines": total.approximate_baselines,
            "verdicts": dict(total.verdicts),
            "model_version": self.model_version,
            "accuracy": total.accuracy,
            "workloads": {name: _times(own) for name, own in self.workloads.items()},
        }


def _times(total: Total) -> Record:
    return {
        "baseline_us": total.baseline_us,
        "deployed_us": total.deployed_us,
        "speedup": total.speedup,
    }


@dataclass(frozen=True)
class Group:
    """What a reader sees under one heading: one section, or all the steps of a language model."""

    sections: list[Section]  # In order of tokens.

    @property
    def first(self) -> Section:
        return self.sections[0]

    @property
    def best(self) -> Section:
        """The one that gains most or, failing that, could gain most."""
        return max(
            self.sections, key=lambda each: (each.total.speedup, sum(each.savings_us.values()))
        )

    @property
    def has_steps(self) -> bool:
        return self.first.total.tokens is not None

    @property
    def selected(self) -> list[Section]:
        tokens = {step.tokens for step in selected_steps([each.total for each in self.sections])}
        return [each for each in self.sections if each.total.tokens in tokens]

    @cached_property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def workloads(self) -> list[str]:
        return list(dict.fromkeys(finding.workload for finding in self.findings))

    @property
    def basis(self) -> str:
        bases = {section.total.basis for section in self.sections}
        return bases.pop() if len(bases) == 1 else "measured and modelled"

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(finding.outcome.verdict for finding in self.findings)

    @property
    def approximate_baselines(self) -> int:
        return sum(section.total.approximate_baselines for section in self.sections)

    @property
    def accuracy(self) -> dict[str, str]:
        return {op: text for each in self.sections for op, text in each.total.accuracy.items()}

    @property
    def model_versions(self) -> list[str]:
        return list(dict.fromkeys(v for each in self.sections for v in each.model_version.split()))

    @property
    def cautions(self) -> list[str]:
        return sorted({caution for each in self.sections for caution in each.cautions})


def sections_of(findings: Sequence[Finding]) -> list[Section]:
    finding_of = {id(each.outcome): each for each in findings}
    return [
        Section(total, [finding_of[id(outcome)] for outcome in total.outcomes])
        for total in totals(each.outcome for each in findings)
    ]


def groups_of(sections: Iterable[Section]) -> list[Group]:
    members: dict[tuple[Platform, str, bool], list[Section]] = defaultdict(list)
    for section in sections:
        total = section.total
        members[total.platform, total.route, total.tokens is None].append(section)
    return [Group(sorted(own, key=lambda each: each.total.tokens or 0)) for own in members.values()]
