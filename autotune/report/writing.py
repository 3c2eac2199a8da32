"""From the repository to a report on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path

from autotune.core.judging import Policy
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.report.contents import Report, compile_report
from autotune.report.formats import renderer_for
from autotune.serving.recall import recall_all, recall_each
from autotune.workload.coverage import Coverage
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.text_files import write_atomically
from search_spaces.errors import AutotuneError


def write_report(
    path: Path,
    names: Sequence[str],
    read: Callable[[], tuple[Sequence[Task | Rejection], Sequence[Coverage]]] | None,
    repository: Repository,
    policy: Policy,
    scope: Scope,
    fail_below: float,
) -> Report:
    """Without `read`, of everything in the scope. A bad `path` is refused before any reading."""
    render = renderer_for(path)
    if path.resolve() in {Path(name).resolve() for name in (*names, repository.name)}:
        raise AutotuneError(f"--out {path} would overwrite what the report is made from")
    repository.require_existing()
    recalled = (
        recall_all(repository, policy, scope)
        if read is None
        else recall_each(read()[0], repository, policy)
    )
    report = compile_report(names, recalled, policy.min_speedup, fail_below)
    write_atomically(path, [render(report)])
    return report
