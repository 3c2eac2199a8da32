"""What a winner has to beat: the given tiling, else an imported entry, else the heuristic."""

from dataclasses import dataclass
from typing import Any

from autotune.case import Case
from results_db import Repository
from results_db.facts import Baseline, BaselineSource
from search_spaces.errors import HeuristicError
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True)
class Incumbent:
    """Where the baseline comes from. Cheap to find, so it can decide whether a search is new."""

    source: BaselineSource = "heuristic"
    record: Record | None = None

    def is_source_of(self, baseline: Baseline) -> bool:
        return baseline.source == self.source and self.record in (None, baseline.tiling)


def find_incumbent(case: Case, given: Record | None, repository: Repository) -> Incumbent:
    if given is not None:
        return Incumbent("given", case.write(case.read(given)))
    return Incumbent()


def cost_baseline(case: Case, incumbent: Incumbent) -> tuple[Baseline, Any]:
    """The baseline, and its tiling: None where CANN fails on the problem."""
    approximate = False
    if (record := incumbent.record) is not None:
        tiling = case.read(record)
    else:
        try:
            choice = case.heuristic()
        except HeuristicError as error:
            return Baseline(source="heuristic", tiling=None, time_us=None, fault=str(error)), None
        tiling, approximate = choice.tiling, choice.approximate
        record = choice.logged | case.write(tiling)
    judgement, time_us = case.judge(tiling), case.time_us(tiling)
    # A vendor's entry has run on devices, so a rule that it breaks is taken to be too strict.
    cannot_run = time_us is None or (judgement.faulty and incumbent.source != "imported")
    reasons = "; ".join(f"{rule}: {reason}" for rule, reason in judgement.violations.items())
    baseline = Baseline(
        source=incumbent.source,
        tiling=record,
        time_us=time_us,
        approximate=approximate,
        fault=reasons if cannot_run else None,
        alternatives_us=_alternatives_us(case),
    )
    return baseline, tiling


def _alternatives_us(case: Case) -> dict[str, float]:
    alternatives = case.operator.alternatives(case.problem, case.platform)
    times = {name: case.time_us(tiling) for name, tiling in alternatives.items()}
    return {name: time_us for name, time_us in times.items() if time_us is not None}
