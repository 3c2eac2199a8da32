"""The work of a timed matrix product, whichever kernel ran it."""

from autotune.workload.timing_rows import TimedRun, optional_count, optional_field
from cost.calibration import matmul
from cost.work import Work
from search_spaces.fields import read_flag
from search_spaces.matmul import OPERATOR as API


def names_built_in_kernel(run: TimedRun) -> bool:
    return (
        matmul.is_built_in(optional_field(run.row, "kernel"))
        or optional_field(run.row, "vendor_default", read_flag) is not None
    )


def product_work(run: TimedRun, *, built_in: bool) -> Work:
    problem, platform = matmul.as_api_problem(run.problem, run.platform), run.platform
    if "baseM" in run.tiling:  # CANN's own names, as `tile` prints them.
        work = run.recorded_work()
    elif built_in and not run.tiling and not matmul.has_built_in_heuristic(problem, platform):
        work = run.best_work(API.name, problem)
    else:
        launch = matmul.Run(built_in, optional_count(run.row, "cores"), run.tiling)
        work = matmul.timed_work(problem, platform, launch)
    weight_sets = optional_count(run.row, "weight_sets")
    if weight_sets is None and run.row.get("timing") != "batch":
        return work
    return matmul.in_timing_loop(work, problem, platform, weight_sets or 1)
