"""The report for programs and spreadsheets."""

import csv
import io
import json
from itertools import islice

from autotune.report.contents import Report
from autotune.report.finding import Finding
from autotune.report.ranges import RangeFinding
from autotune.report.text import assignments, printable
from autotune.workload.entry import Rejection
from search_spaces.fields import Record

_FORMULA_STARTS = ("=", "+", "-", "@")
_IDENTITY = ("name", "op", "soc")
_BASIS = (
    "modelled, except under `measured` and `measured_loser`; where the verdict is `measured`, "
    "a problem's `speedup`, `deployed_us` and part of the totals are the device's"
)


def as_json(report: Report) -> str:
    document = {
        "times": _BASIS,
        "totals": [section.to_json() for section in report.sections],
        "deploy": [each.to_json() for each in report.deployments],
        "coverage": [each.to_json() for each in report.shares],
        "problems": [line.to_json() for line in report.lines],
    }
    return json.dumps(document, allow_nan=False)


def as_csv(report: Report) -> str:
    """One row a problem and no row of totals, so that a column can be summed."""
    alternatives = report.alternatives
    tuned = {
        id(finding): _row(finding, alternatives)
        | {
            "model_version": section.model_version,
            "model_accuracy": section.total.accuracy[finding.outcome.task.case.op],
        }
        | _deployment(finding)
        for section in report.sections
        for finding in section.findings
    }
    tuned |= {id(each): _range_row(each) for each in report.ranges}
    rows = [
        _left_out_row(each) if isinstance(each, Rejection) else tuned[id(each)]
        for each in report.lines
    ]
    columns = dict.fromkeys(column for row in (*islice(tuned.values(), 1), *rows) for column in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
    return text.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _left_out_row(rejection: Rejection) -> Record:
    return {name: getattr(rejection, name) for name in _IDENTITY} | {"notes": rejection.message}


def _range_row(finding: RangeFinding) -> Record:
    outcome = finding.outcome
    return {name: outcome.identity[name] for name in _IDENTITY} | {
        "cores": outcome.stored.platform.cube_cores,
        "route": finding.route,
        "verdict": outcome.verdict,
        "modelled_baseline_us": outcome.baseline_us,
        "modelled_best_us": outcome.best_us,
        "modelled_deployed_us": finding.deployed_us,
        "modelled_speedup": outcome.to_json()["speedup"],
        "notes": "; ".join(["its times are means over the range's calls", *outcome.notes]),
        "problem": assignments(outcome.identity["problem"]),
        "model_accuracy": finding.accuracy,
    }


def _deployment(finding: Finding) -> Record:
    outcome = finding.outcome
    return {
        "workload": finding.workload,
        "tokens": outcome.task.entry.tokens,
        "weight_sets": outcome.task.entry.weight_sets,
        "reason": outcome.standing.reason,
        "kernel": outcome.reach and outcome.reach.kernel,
        "reach": outcome.reach and outcome.reach.level,
        "deployed": outcome.is_deployed,
        "exported": finding.exported,
        "held_back": finding.held_back,
        "deployed_us": outcome.deployed_us,
        "saved_us": finding.saved_us,
    }


def _row(finding: Finding, alternatives: list[str]) -> Record:
    outcome = finding.outcome
    task, baseline, gain = outcome.task, outcome.baseline, finding.timed
    modelled_deployed_us = (None if outcome.is_deployed else baseline.time_us) or outcome.best_us
    identity, speedups = task.identity(), outcome.alternative_speedups
    return {name: identity[name] for name in _IDENTITY} | {
        "cores": task.case.platform.cube_cores,
        "route": task.case.operator.route,
        "count": task.entry.count,
        "verdict": outcome.verdict,
        "baseline_source": baseline.source,
        "baseline_approximate": baseline.approximate,
        "modelled_baseline_us": baseline.time_us,
        "modelled_best_us": outcome.best_us,
        "modelled_deployed_us": modelled_deployed_us,
        "modelled_roofline_us": finding.roofline_us,
        "modelled_speedup": outcome.modelled_speedup,
        **{f"modelled_speedup_over_{name}": speedups.get(name) for name in alternatives},
        "measured_baseline_us": gain and gain.baseline_us,
        "measured_best_us": gain and gain.time_us,
        "measured_speedup": gain and gain.speedup,
        "bottleneck": finding.bottleneck,
        "gap": finding.gap,
        "why": finding.why,
        "notes": "; ".join(finding.notes),
        "problem": assignments(identity["problem"]),
        "baseline_tiling": assignments(baseline.tiling or {}),
        "best_tiling": assignments(outcome.best_tiling or {}),
    }
