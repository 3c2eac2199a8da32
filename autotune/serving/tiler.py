"""The repository-first tiler: a served result, else a range's, else CANN's own tiling."""

from dataclasses import dataclass

from autotune.core.baselines import Incumbent, cost_baseline, find_incumbent
from autotune.core.judging import Docket, Policy, docket_of
from autotune.core.reach import reach_fields
from autotune.core.tasks import Task
from autotune.serving.ranges import range_answer
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.repository import Knowledge
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record
from search_spaces.reach import Reach


@dataclass(frozen=True, slots=True)
class Answer:
    task: Task
    source: str
    tiling: Record
    legal: bool
    time_us: float | None
    approximate: bool = False
    reach: Reach | None = None

    def to_json(self) -> Record:
        return self.task.identity() | {
            "source": self.source,
            "tiling": self.tiling,
            "legal": self.legal,
            "time_us": self.time_us,
            "approximate": self.approximate,
            "notes": list(self.task.entry.notes),
            **reach_fields(self.reach),
        }


def _docket(task: Task, repository: Repository | None, policy: Policy) -> Docket:
    if repository is None:
        return Docket(task.case, Incumbent(), Knowledge(), policy, task.entry.observed_kernel)
    return docket_of(task, repository, repository.knowledge(task.case.key), policy)


def answer(task: Task, repository: Repository | None, policy: Policy) -> Answer | Rejection:
    """Without a repository, the heuristic alone answers."""
    case = task.case
    try:
        docket = _docket(task, repository, policy)
        standing = docket.served
        task = task.with_notes(docket.device_notes(standing))
        if standing and (winner := standing.winner):
            source = "measured" if standing.measured else "tuned"
            return Answer(task, source, winner.tiling, True, winner.time_us, reach=docket.reach)
        if repository and (tiling := range_answer(docket, repository)) is not None:
            return Answer(task, "tuned", case.write(tiling), True, case.time_us(tiling))
        fallback = docket.incumbent
        if repository and fallback.source == "given":
            fallback = find_incumbent(case, None, repository)
        baseline, tiling = cost_baseline(case, fallback)
    except AutotuneError as error:
        return task.reject(error)
    if baseline.tiling is None:
        return task.reject(baseline.fault)
    legal, time_us = case.judge(tiling).legal, baseline.time_us
    return Answer(
        task, baseline.source, baseline.tiling, legal, time_us, baseline.approximate, docket.reach
    )


def tiling_in_question(
    task: Task, repository: Repository | None, policy: Policy
) -> Answer | Rejection:
    """The line's own tiling, else what `tile` gives."""
    if task.entry.tiling is None:
        return answer(task, repository, policy)
    case, reach = task.case, _docket(task, repository, policy).reach
    tiling = case.read(task.entry.tiling)
    legal = case.judge(tiling).legal
    return Answer(task, "given", case.write(tiling), legal, case.time_us(tiling), reach=reach)
