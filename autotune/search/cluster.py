"""Running searches on an existing Dask cluster. Only the parent touches the repository."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from autotune.core.model_version import model_version
from autotune.search.job import WORKER_DIED, Finished, R, Runnable, run_job
from search_spaces.errors import AutotuneError

_CONNECT_SECONDS = 10
_JOBS_IN_FLIGHT_PER_THREAD = 4
_LEAST_IN_FLIGHT = 16  # So that workers that join later find work.


def _run_same_model(index: int, job: Runnable[R], version: str) -> Finished[R]:
    if model_version(job.case.op) != version:
        return index, "its Dask worker has another version of ascend-autotune"
    return run_job(index, job)


def run_on_cluster(jobs: Sequence[Runnable[R]], address: str) -> Iterator[Finished[R]]:
    """Uses Dask's own futures: through joblib, a task that kills its workers hangs the run."""
    try:
        import distributed
    except ImportError:
        raise AutotuneError("--scheduler needs the extra: ascend-autotune[dask]") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AutotuneError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        waiting, index_of = enumerate(jobs), {}
        finishing = dask.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for index, job in islice(waiting, count):
                version = model_version(job.case.op)
                future = client.submit(_run_same_model, index, job, version, pure=False)
                index_of[future.key] = index
                finishing.add(future)

        submit(max(_LEAST_IN_FLIGHT, _JOBS_IN_FLIGHT_PER_THREAD * sum(client.nthreads().values())))
        for future in finishing:
            index = index_of.pop(future.key)
            if future.cancelled():
                raise AutotuneError(f"lost the Dask scheduler at {address}; run again to go on")
            submit(1)
            if (failure := future.exception()) is None:
                yield future.result()
            else:
                died = isinstance(failure, dask.KilledWorker)
                yield index, WORKER_DIED if died else f"its Dask worker failed: {failure!r}"
