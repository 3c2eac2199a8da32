"""Which kernel a timed convolution ran on."""

from autotune.workload.timing_rows import TimedRun, optional_field
from cost.models.conv2d import work
from cost.work import Work
from search_spaces.conv2d import OPERATOR
from search_spaces.conv2d.tiling import Kernel
from search_spaces.fields import read_choice, read_flag

_GENERAL_ONLY = "2026.06"
_RELEASES = (_GENERAL_ONLY, "2026.08")


def timed_work(run: TimedRun) -> Work:
    """The published timings of CANN's own choices are all older than the special kernels."""
    release = optional_field(run.row, "baseline", lambda text: read_choice(text, _RELEASES))
    if release is None and not run.tiling and optional_field(run.row, "vendor_default", read_flag):
        release = _GENERAL_ONLY
    problem, platform = run.problem, run.platform
    if release != _GENERAL_ONLY or platform.arch not in OPERATOR.archs:
        return run.recorded_work()
    if run.tiling:
        tiling = OPERATOR.from_record(problem, platform, run.tiling)
    else:
        tiling = OPERATOR.heuristic(problem, platform).tiling
    return work(problem, platform, tiling._replace(kernel=Kernel.GENERAL))
