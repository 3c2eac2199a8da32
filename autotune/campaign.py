"""Tuning many problems: search what is new, and store each result as it arrives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autotune.baselines import find_incumbent
from autotune.outcome import Outcome
from autotune.search.options import SearchOptions
from autotune.search.run import search_fingerprint
from autotune.tasks import Task
from autotune.verdicts import MIN_SPEEDUP, verdict_of
from autotune.workers import Job, run_jobs
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.facts import SearchResult


@dataclass(frozen=True, slots=True, kw_only=True)
class Campaign:
    options: SearchOptions
    min_speedup: float = MIN_SPEEDUP
    retune: bool = False
    workers: int | None = None  # None uses every processor, once there is enough to do.

    def run(
        self,
        tasks: Sequence[Task | Rejection],
        repository: Repository,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> list[Outcome | Rejection]:
        """One outcome per task, in their order. Tasks that share a problem share a search."""
        self.options.check_pins({task.case.op for task in tasks if isinstance(task, Task)})
        finished: dict[int, Outcome | Rejection] = {}
        pending: dict[tuple[str, str], tuple[Job, dict[int, Task]]] = {}
        for index, task in enumerate(tasks):
            if isinstance(task, Rejection):
                finished[index] = task
                continue
            incumbent = find_incumbent(task.case, task.entry.tiling, repository)
            job = Job(task.case, incumbent, self.options.for_operator(task.case.operator))
            identity = task.case.key, search_fingerprint(*job)
            if known := self._known_result(repository, *identity):
                finished[index] = self._outcome(task, known, cached=True)
            else:
                pending.setdefault(identity, (job, {}))[1][index] = task
        repository.confirm(
            outcome.task.case.key
            for outcome in finished.values()
            if isinstance(outcome, Outcome) and not outcome.task.entry.guessed
        )
        searches = list(pending.values())
        on_progress(len(finished), len(tasks))
        for position, result in run_jobs([job for job, _ in searches], self.workers):
            waiting = searches[position][1]
            if isinstance(result, str):
                finished |= {index: task.reject(result) for index, task in waiting.items()}
            else:
                repository.store([task.stored_problem() for task in waiting.values()], [result])
                finished |= {i: self._outcome(t, result, cached=False) for i, t in waiting.items()}
            on_progress(len(finished), len(tasks))
        return [finished[index] for index in range(len(tasks))]

    def _known_result(
        self, repository: Repository, key: str, fingerprint: str
    ) -> SearchResult | None:
        results = [] if self.retune else repository.results(key)
        return next((result for result in results if result.fingerprint == fingerprint), None)

    def _outcome(self, task: Task, result: SearchResult, *, cached: bool) -> Outcome:
        verdict = verdict_of(result.baseline, result.winner, self.min_speedup)
        return Outcome(task, result, verdict, cached)
