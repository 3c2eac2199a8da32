"""Running searches, here or in worker processes."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autotune.baselines import Incumbent
from autotune.case import Case
from autotune.search.options import SearchOptions
from autotune.search.run import search
from results_db.facts import SearchResult
from search_spaces.errors import AutotuneError

# Starting workers takes about as long as this many searches with the bound sampler.
_FEW_JOBS = 48


class Job(NamedTuple):
    case: Case
    incumbent: Incumbent
    options: SearchOptions


def run_job(index: int, job: Job) -> tuple[int, SearchResult | str]:
    """A failure comes back as a value, so that it costs one problem and not the campaign."""
    try:
        return index, search(*job)
    except AutotuneError as error:
        return index, str(error)
    except Exception as error:
        return index, f"the search failed: {error!r}"


def exit_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_jobs(jobs: Sequence[Job], workers: int | None) -> Iterator[tuple[int, SearchResult | str]]:
    """Yields each job's index and result as it finishes."""
    quick = len(jobs) < _FEW_JOBS and all(job.options.sampler == "bound" for job in jobs)
    if workers == 1 or len(jobs) <= 1 or (workers is None and quick):
        yield from (run_job(index, job) for index, job in enumerate(jobs))
        return
    from joblib import Parallel, delayed

    parallel = Parallel(
        n_jobs=workers or -1,
        return_as="generator_unordered",
        batch_size=1,
        initializer=exit_with_parent,
        initargs=(os.getpid(),),
    )
    yield from parallel(delayed(run_job)(index, job) for index, job in enumerate(jobs))
