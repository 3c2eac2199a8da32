"""Timed products of the Matmul API, or of a built-in kernel that it stands in for."""

from autotune.workload.products.timing import names_built_in_kernel, product_work
from autotune.workload.timing_rows import TimedRun
from cost.work import Work


def timed_work(run: TimedRun) -> Work:
    return product_work(run, built_in=names_built_in_kernel(run))
