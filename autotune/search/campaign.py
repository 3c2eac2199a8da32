"""Tuning many problems: search what is new, and store each result as it arrives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf

from autotune.core.judging import Docket, Policy, docket_of
from autotune.core.outcome import Outcome, outcome_of
from autotune.core.reach import new_sightings
from autotune.core.tasks import Task
from autotune.search.job import Job
from autotune.search.options import SearchOptions
from autotune.search.run import Trials, search_fingerprint
from autotune.search.workers import Workers
from autotune.workload.entry import Rejection
from results_db import Repository


@dataclass(slots=True)
class _Search:
    """A job, and the tasks that wait for it by their place in the input."""

    job: Job
    waiting: dict[int, tuple[Task, Docket]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Campaign:
    options: SearchOptions
    policy: Policy
    retune: bool = False
    timeout_seconds: float = inf  # For each problem.
    workers: Workers

    def run(
        self,
        tasks: Sequence[Task | Rejection],
        repository: Repository,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        on_study: Callable[[Outcome, Trials], None] | None = None,
    ) -> list[Outcome | Rejection]:
        """One outcome per task, in their order. Tasks that share a problem share a search."""
        finished, searches = self._sort_out(tasks, repository)
        on_progress(len(finished), len(tasks))
        jobs = [search.job._replace(keeps_trials=on_study is not None) for search in searches]
        for position, searched in self.workers.run(jobs):
            waiting = searches[position].waiting
            if isinstance(searched, str):
                finished |= {index: task.reject(searched) for index, (task, _) in waiting.items()}
            else:
                result = searched.result
                repository.store([*(task.stored_problem() for task, _ in waiting.values()), result])
                outcomes = [
                    outcome_of(task, result, docket, cached=False)
                    for task, docket in waiting.values()
                ]
                finished.update(zip(waiting, outcomes, strict=True))
                if on_study:
                    on_study(outcomes[0], searched.trials)
            on_progress(len(finished), len(tasks))
        return [finished[index] for index in range(len(tasks))]

    def _sort_out(
        self, tasks: Sequence[Task | Rejection], repository: Repository
    ) -> tuple[dict[int, Outcome | Rejection], list[_Search]]:
        """What is settled already, and the searches still to run."""
        valid = {index: task for index, task in enumerate(tasks) if isinstance(task, Task)}
        self.options.check_pins({task.case.op for task in valid.values()})
        finished: dict[int, Outcome | Rejection] = {
            index: task for index, task in enumerate(tasks) if isinstance(task, Rejection)
        }
        known = repository.knowledge_of([task.case.key for task in valid.values()])
        searches: dict[tuple[str, str], _Search] = {}
        for index, task in valid.items():
            case = task.case
            docket = docket_of(task, repository, known[case.key], self.policy)
            incumbent = docket.incumbent
            options = self.options.for_operator(case.operator)
            job = Job(case, incumbent, options, self.timeout_seconds)
            fingerprint = search_fingerprint(case, incumbent, options)
            stored = [each for each in docket.known.results if each.fingerprint == fingerprint]
            if stored and not self.retune:
                finished[index] = outcome_of(task, stored[0], docket, cached=True)
            else:
                search = searches.setdefault((case.key, fingerprint), _Search(job))
                search.waiting[index] = task, docket
        # An input that states every field confirms a problem that an earlier one had to guess.
        guessed = repository.guessed_keys()
        repository.store(
            task.stored_problem()
            for task in valid.values()
            if task.case.key in guessed and not task.entry.guessed
        )
        repository.store(new_sightings(valid.values(), known, self.policy.cann))
        return finished, list(searches.values())
