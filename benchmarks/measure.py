"""Timing a command in a fresh process, and printing figures beside their targets."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    peak_mb: float  # Of the largest single process.


def describe_machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def run_autotune(*arguments: object, folder: Path | str) -> Usage:
    command = [sys.executable, "-m", "autotune", *map(str, arguments)]
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, resources = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed: {errors.read().decode()}")
    return Usage(seconds, resources.ru_maxrss / 1024)


def fresh_runs(*arguments: object, repeats: int = 3) -> Usage:
    """The median time and the highest memory over runs that each start with no repository."""
    usages = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            usages.append(run_autotune(*arguments, folder=folder))
    return Usage(statistics.median(u.seconds for u in usages), max(u.peak_mb for u in usages))


def report(
    what: str, value: float, unit: str, *, most: float | None = None, least: float | None = None
) -> None:
    met = (most is None or value <= most) and (least is None or value >= least)
    target = f"at most {most}" if least is None else f"at least {least}"
    verdict = "" if most is None and least is None else f"{target}: {'met' if met else 'MISSED'}"
    print(f"{what:<62}{value:>10.2f} {unit:<6}{verdict}", flush=True)
