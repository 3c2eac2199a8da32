"""Running searches: in this process, in joblib's workers, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from autotune.baselines import Incumbent
from autotune.case import Case
from autotune.search.options import SearchOptions
from autotune.search.run import Trials, search
from results_db.facts import SearchResult
from search_spaces.errors import AutotuneError

# Starting workers takes about as long as this many searches with the bound sampler.
_FEW_JOBS = 48
WORKER_DIED = "its worker process died"


class Searched(NamedTuple):
    result: SearchResult
    trials: Trials  # Empty unless the job keeps them.


Finished = tuple[int, Searched | str]  # A job's index, and its result or why it has none.


class Job(NamedTuple):
    case: Case
    incumbent: Incumbent
    options: SearchOptions
    timeout_seconds: float = inf
    keeps_trials: bool = False

    def run(self) -> Searched:
        trials: Trials = []
        kept = trials if self.keeps_trials else None
        result = search(self.case, self.incumbent, self.options, self.timeout_seconds, kept)
        return Searched(result, trials)


def run_job(index: int, job: Job) -> Finished:
    """A failure comes back as a value, so that it costs one problem and not the campaign."""
    try:
        return index, job.run()
    except AutotuneError as error:
        return index, str(error)
    except Exception as error:
        return index, f"the search failed: {error!r}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Workers:
    count: int | None = None  # None uses every processor, once there is enough to do.
    scheduler: str | None = None

    def run(self, jobs: Sequence[Job]) -> Generator[Finished, None, None]:
        """Yields each job as it finishes."""
        quick = len(jobs) < _FEW_JOBS and all(job.options.sampler == "bound" for job in jobs)
        if self.scheduler and jobs:
            from autotune.cluster import run_on_cluster

            yield from run_on_cluster(jobs, self.scheduler)
        elif self.count == 1 or len(jobs) <= 1 or (self.count is None and quick):
            yield from (run_job(index, job) for index, job in enumerate(jobs))
        else:
            yield from _run_in_processes(jobs, self.count or -1)


def start_worker(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_in_processes(jobs: Sequence[Job], count: int) -> Iterator[Finished]:
    """A death takes the whole pool down, so the jobs then in flight are run again one by one."""
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    def attempt(indices: Iterator[int], in_flight: set[int]) -> Generator[Finished, None, bool]:
        def dispatch() -> Iterator[object]:
            for index in indices:
                in_flight.add(index)
                yield delayed(run_job)(index, jobs[index])

        parallel = Parallel(
            n_jobs=count,
            return_as="generator_unordered",
            batch_size=1,
            initializer=start_worker,
            initargs=(os.getpid(),),
        )
        try:
            for finished in parallel(dispatch()):
                in_flight.remove(finished[0])
                yield finished
        except TerminatedWorkerError:
            return False
        return True

    waiting = iter(range(len(jobs)))
    suspects: set[int] = set()
    while not (yield from attempt(waiting, suspects)):
        for suspect in sorted(suspects):
            if not (yield from attempt(iter([suspect]), set())):
                yield suspect, WORKER_DIED
        suspects.clear()
