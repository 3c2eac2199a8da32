"""From the repository to a report on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path

from autotune.core.tasks import Task
from autotune.report.contents import Report, compile_report
from autotune.report.deployment import deploy
from autotune.report.formats import renderer_for
from autotune.report.gathering import for_inputs, whole_repository
from autotune.report.request import Request
from autotune.workload.coverage import Coverage
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.text_files import write_atomically
from search_spaces.errors import AutotuneError

Read = Callable[[], tuple[Sequence[Task | Rejection], Sequence[Coverage]]]


def make_report(
    path: Path, request: Request, read: Read, repository: Repository, fail_below: float
) -> Report:
    """`read` gives the request's inputs. A bad `path` is refused before any reading."""
    render = renderer_for(path)
    if path.resolve() in {Path(name).resolve() for name in (*request.names, repository.name)}:
        raise AutotuneError(f"--out {path} would overwrite what the report is made from")
    repository.require_existing()
    material = (
        for_inputs(*read(), request, repository)
        if request.sources
        else whole_repository(request, repository)
    )
    lines, deployments = deploy(material, request, repository)
    report = compile_report(request, lines, deployments, material.coverages, fail_below)
    write_atomically(path, [render(report)])
    return report
