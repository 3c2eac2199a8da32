"""The report for programs and spreadsheets."""

import csv
import io
import json

from autotune.report.contents import Report
from autotune.report.finding import Finding
from autotune.report.text import assignments, printable
from autotune.workload.entry import Rejection
from search_spaces.fields import Record

_FORMULA_STARTS = ("=", "+", "-", "@")
_IDENTITY = ("name", "op", "soc")


def as_json(report: Report) -> str:
    document = {
        "times": "modelled, except under `measured`",
        "totals": [section.to_json() for section in report.sections],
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
        for section in report.sections
        for finding in section.findings
    }
    text = io.StringIO()
    columns = next(iter(tuned.values()), (*_IDENTITY, "notes"))
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    for line in report.lines:
        row = _left_out_row(line) if isinstance(line, Rejection) else tuned[id(line)]
        writer.writerow({column: _inert(value) for column, value in row.items()})
    return text.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _left_out_row(rejection: Rejection) -> Record:
    return {name: getattr(rejection, name) for name in _IDENTITY} | {"notes": rejection.message}


def _row(finding: Finding, alternatives: list[str]) -> Record:
    outcome = finding.outcome
    task, baseline, gain = outcome.task, outcome.baseline, outcome.standing.measured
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
        "modelled_deployed_us": outcome.deployed_us,
        "modelled_roofline_us": finding.roofline_us,
        "modelled_speedup": outcome.speedup,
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
