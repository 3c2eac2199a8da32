"""One search, as the unit that any pool of workers can run."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Protocol, TypeVar

from autotune.core.baselines import Incumbent
from autotune.core.case import Case
from autotune.search.options import SearchOptions
from autotune.search.run import Trials, search
from autotune.search.shared_keys import Sharer, search_shared
from results_db.facts import SearchResult
from search_spaces.errors import AutotuneError

WORKER_DIED = "its worker process died"
_EFFORT_WITHOUT_BOUNDS = 50

R = TypeVar("R", covariant=True)


class Searched(NamedTuple):
    result: SearchResult
    trials: Trials  # Empty unless the job keeps them.
    others: Sequence[SearchResult] = ()  # Of the job's other sharers.


Finished = tuple[int, R | str]  # A job's index, and its result or why it has none.


class Runnable(Protocol[R]):
    @property
    def case(self) -> Case: ...
    @property
    def effort(self) -> float:
        """Roughly, in searches with the bound sampler."""

    def run(self) -> R: ...


class Job(NamedTuple):
    case: Case
    incumbent: Incumbent
    options: SearchOptions
    timeout_seconds: float = inf
    keeps_trials: bool = False
    sharers: Sequence[Sharer] = ()  # Sizes that get one bank entry, starting with `case`.

    def run(self) -> Searched:
        trials: Trials = []
        kept = trials if self.keeps_trials else None
        if self.sharers:
            first, *others = search_shared(self.sharers, self.options, self.timeout_seconds, kept)
            return Searched(first, trials, others)
        result = search(self.case, self.incumbent, self.options, self.timeout_seconds, kept)
        return Searched(result, trials)

    @property
    def effort(self) -> float:
        return 1 if self.options.sampler == "bound" else _EFFORT_WITHOUT_BOUNDS


def run_job(index: int, job: Runnable[R]) -> Finished[R]:
    """A failure comes back as a value, so that it costs one problem and not the campaign."""
    try:
        return index, job.run()
    except AutotuneError as error:
        return index, str(error)
    except Exception as error:
        return index, f"the search failed: {error!r}"


def all_results(results: Sequence[R | str]) -> list[R]:
    """For jobs that are parts of one task, so that one failure fails it."""
    if failure := next((each for each in results if isinstance(each, str)), None):
        raise AutotuneError(failure)
    return [each for each in results if not isinstance(each, str)]
