"""The Python API. It mirrors the command line: results are the `--json` lines, as dicts."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

from autotune.core.judging import Policy
from autotune.core.tasks import Task, bind
from autotune.core.verdicts import MIN_SPEEDUP
from autotune.search.campaign import Campaign
from autotune.search.options import search_options
from autotune.search.workers import Workers
from autotune.serving.tiler import answer
from autotune.workload import read_inputs
from autotune.workload.entry import Entry, Rejection
from autotune.workload.options import NO_OPTIONS, ReadOptions
from results_db import Repository
from search_spaces.errors import AutotuneError

__all__ = ["AutotuneError", "load_workload", "tile", "tune"]

Location: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Location | Mapping[str, Any]
Workload: TypeAlias = Source | Iterable[Source]


def load_workload(
    workload: Workload,
    *,
    set: Mapping[str, object] | None = None,
    dim: Mapping[str, int] | None = None,
    dtype: str | None = None,
    matmul_api: bool = False,
    hottest: int | None = None,
) -> list[dict[str, Any]]:
    """The workload's lines, checked and with defaults filled in. An invalid one raises."""
    options = ReadOptions(
        settings=set or {}, dims=dim or {}, dtype=dtype, matmul_api=matmul_api, hottest=hottest
    )
    entries = _entries(workload, options)
    for entry in entries:
        if isinstance(entry, Rejection) and not entry.skipped:
            raise AutotuneError(entry.message)
    return [entry.to_line() for entry in entries if isinstance(entry, Entry)]


def tune(
    workload: Workload,
    *,
    soc: str | None = None,
    cores: int | None = None,
    db: Location | Repository | None = None,
    sampler: str = "bound",
    trials: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    pin: Mapping[str, int | str] | None = None,
    min_speedup: float = MIN_SPEEDUP,
    retune: bool = False,
) -> list[dict[str, Any]]:
    """Search every problem that is new, and store the results."""
    options = search_options(sampler, trials, seed, pin)
    policy = Policy(min_speedup=min_speedup)
    campaign = Campaign(options=options, policy=policy, retune=retune, workers=Workers(count=jobs))
    tasks = bind(_entries(workload), [soc] if soc else [], cores)
    with _repository(db, create=True) as repository:
        return [outcome.to_json() for outcome in campaign.run(tasks, repository)]


def tile(
    workload: Workload,
    *,
    soc: str | None = None,
    cores: int | None = None,
    db: Location | Repository | None = None,
    heuristic: bool = False,
    marginal: bool = False,
    min_speedup: float = MIN_SPEEDUP,
) -> list[dict[str, Any]]:
    """The tiling to use for every problem: the repository first, then the heuristic."""
    policy = Policy(min_speedup=min_speedup, marginal=marginal)
    tasks = bind(_entries(workload), [soc] if soc else [], cores)
    with nullcontext() if heuristic else _repository(db, create=False) as repository:
        answers = [answer(t, repository, policy) if isinstance(t, Task) else t for t in tasks]
    return [each.to_json() for each in answers]


def _entries(workload: Workload, options: ReadOptions = NO_OPTIONS) -> list[Entry | Rejection]:
    sources = [workload] if isinstance(workload, str | os.PathLike | Mapping) else workload
    inputs = (os.fspath(each) if isinstance(each, os.PathLike) else each for each in sources)
    return read_inputs(inputs, options)


def _repository(
    db: Location | Repository | None, *, create: bool
) -> AbstractContextManager[Repository]:
    if isinstance(db, Repository):
        return nullcontext(db)
    return Repository(
        os.fspath(db or os.environ.get("AUTOTUNE_DB") or "autotune.db"), create=create
    )
