"""Running searches: in this process, in joblib's workers, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from autotune.search.job import WORKER_DIED, Finished, R, Runnable, run_job

# Starting workers takes about as long as this many searches with the bound sampler.
_FEW_JOBS = 48


@dataclass(frozen=True, slots=True, kw_only=True)
class Workers:
    count: int | None = None  # None uses every processor, once there is enough to do.
    scheduler: str | None = None

    def run(self, jobs: Sequence[Runnable[R]]) -> Generator[Finished[R], None, None]:
        """Yields each job as it finishes."""
        quick = sum(job.effort for job in jobs) < _FEW_JOBS
        if self.scheduler and jobs:
            from autotune.search.cluster import run_on_cluster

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


def _run_in_processes(jobs: Sequence[Runnable[R]], count: int) -> Iterator[Finished[R]]:
    """A death takes the whole pool down, so the jobs then in flight are run again one by one."""
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    def attempt(indices: Iterator[int], in_flight: set[int]) -> Generator[Finished[R], None, bool]:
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
