"""What is worth timing: the baseline, and the model's best few."""

import json
from math import inf
from pathlib import Path
from typing import NamedTuple

from autotune.core.baselines import Incumbent
from autotune.core.outcome import Outcome
from autotune.core.tasks import Task
from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.landscape import Completion, Landscape
from autotune.search.options import SearchOptions
from results_db.banks import bank_format
from results_db.banks.entry import entry_line
from results_db.banks.files import write_bank
from results_db.facts import Measurement, RunStatus
from search_spaces.fields import Record


class Candidate(NamedTuple):
    task: Task
    tiling: Record
    is_baseline: bool
    bank_line: str | None  # None where CANN needs no entry to use this tiling, or reads no bank.

    def write_bank(self, root: Path) -> None:
        """Make `root` ready to be TUNE_BANK_PATH."""
        root.mkdir(parents=True, exist_ok=True)
        if self.bank_line and (format_ := bank_format(self.task.case.op)):
            write_bank(root, format_.bank_of(self.task.case.platform), [self.bank_line])

    def environment(self) -> dict[str, str]:
        platform = self.task.case.platform
        line = self.task.entry.to_line() | {"soc": platform.name, "cores": platform.cube_cores}
        return {
            "AUTOTUNE_PROBLEM": json.dumps({k: v for k, v in line.items() if k != "tiling"}),
            "AUTOTUNE_TILING": json.dumps(self.tiling),
            "AUTOTUNE_IS_BASELINE": str(int(self.is_baseline)),
        }

    def measurement(
        self, status: RunStatus, samples_us: list[float], method: str, taken_at: str, detail: str
    ) -> Measurement:
        return Measurement(
            key=self.task.case.key,
            tiling=self.tiling,
            is_baseline=self.is_baseline,
            status=status,
            samples_us=samples_us,
            method=method,
            taken_at=taken_at,
            detail=detail,
        )


class _Shortlist(Frontier):
    """A frontier whose time to beat is that of the last place on the list."""

    def __init__(self, landscape: Landscape, places: int) -> None:
        super().__init__(landscape, inf)
        self._places = places
        # Choices with one time differ in nothing that the model sees, so they share a place.
        self.by_time: dict[float, tuple[int, Completion]] = {}

    def record(self, row: int, completion: Completion) -> None:
        self.trials += 1
        if completion.time_us < self.best_us:
            self.by_time.setdefault(completion.time_us, (row, completion))
            self.by_time = dict(sorted(self.by_time.items())[: self._places])
            if len(self.by_time) == self._places:
                self.best_us = max(self.by_time)


def candidates(
    outcome: Outcome, incumbent: Incumbent, options: SearchOptions, top: int
) -> list[Candidate]:
    """The baseline first, unless it cannot run; then the search's winner and its runners-up."""
    task, case, result = outcome.task, outcome.task.case, outcome.result
    baseline = result.baseline.tiling and case.read(result.baseline.tiling)
    baseline_record = baseline and case.write(baseline)
    landscape = Landscape(case, baseline, options.for_operator(case.operator).limits)
    shortlist = _Shortlist(landscape, top + 1)
    while shortlist.gap() > PROVED_GAP and shortlist.trials < SearchOptions().trials:
        shortlist.attempt(shortlist.most_promising())
    records = [result.winner.tiling] if result.winner else []
    for choice in shortlist.by_time.values():
        if (record := case.write(landscape.tiling(*choice))) not in (*records, baseline_record):
            records.append(record)

    def bank_line(record: Record) -> str | None:
        if (format_ := bank_format(case.op)) is None:
            return None
        return entry_line(format_, case.problem, case.platform, case.read(record))

    chosen = [Candidate(task, record, False, bank_line(record)) for record in records[:top]]
    if not baseline_record or result.baseline.fault:
        return chosen
    line = incumbent.bank_line or (bank_line(baseline_record) if incumbent.record else None)
    return [Candidate(task, baseline_record, True, line), *chosen]
