"""The repository-first tiler: a served result, else an imported entry, else the heuristic."""

from dataclasses import dataclass

from autotune.core.baselines import Incumbent, cost_baseline, find_incumbent
from autotune.core.judging import Docket, Policy
from autotune.core.tasks import Task
from autotune.workload.entry import Rejection
from results_db import Repository
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True)
class Answer:
    task: Task
    source: str
    tiling: Record
    legal: bool
    time_us: float | None
    approximate: bool = False

    def to_json(self) -> Record:
        return self.task.identity() | {
            "source": self.source,
            "tiling": self.tiling,
            "legal": self.legal,
            "time_us": self.time_us,
            "approximate": self.approximate,
            "notes": list(self.task.entry.notes),
        }


def answer(task: Task, repository: Repository | None, policy: Policy) -> Answer | Rejection:
    """Without a repository, the heuristic alone answers."""
    case = task.case
    try:
        fallback = Incumbent()
        if repository is not None:
            incumbent = find_incumbent(case, task.entry.tiling, repository)
            standing = Docket(case, incumbent, repository.knowledge(case.key), policy).served()
            if standing and (winner := standing.winner):
                source = "measured" if standing.measured else "tuned"
                return Answer(task, source, winner.tiling, True, winner.time_us)
            given = incumbent.source == "given"
            fallback = find_incumbent(case, None, repository) if given else incumbent
        baseline, tiling = cost_baseline(case, fallback)
    except AutotuneError as error:
        return task.reject(error)
    if baseline.tiling is None:
        return task.reject(baseline.fault)
    legal = case.judge(tiling).legal
    return Answer(
        task, baseline.source, baseline.tiling, legal, baseline.time_us, baseline.approximate
    )


def tiling_in_question(
    task: Task, repository: Repository | None, policy: Policy
) -> Answer | Rejection:
    """The line's own tiling, else what `tile` gives."""
    if task.entry.tiling is None:
        return answer(task, repository, policy)
    case = task.case
    tiling = case.read(task.entry.tiling)
    return Answer(task, "given", case.write(tiling), case.judge(tiling).legal, case.time_us(tiling))
