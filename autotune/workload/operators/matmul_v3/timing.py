"""Timed products of the built-in MatMulV3."""

from autotune.workload.products.timing import product_work
from autotune.workload.timing_rows import TimedRun
from cost.work import Work


def timed_work(run: TimedRun) -> Work:
    return product_work(run, built_in=True)
