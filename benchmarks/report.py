"""A report on 2,000 problems, from process start to file."""

import tempfile
from pathlib import Path

from measure import report, run_autotune

SWEEP = "conv2d:cin=16..320:16,hin=14..23,win=28,cout=32..320:32,kernel=3,pad=1"
INPUT = (SWEEP, "--soc", "Ascend950PR_9589")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_autotune("tune", *INPUT, folder=folder)
        for name in ("report.html", "report.md", "report.csv", "report.json"):
            usage = run_autotune("report", *INPUT, "--out", name, folder=folder)
            report(f"{name} of 2,000 problems", usage.seconds, "s", most=20)
            report("  size", Path(folder, name).stat().st_size / 1e6, "MB", most=15)
            report("  peak memory", usage.peak_mb, "MB")


if __name__ == "__main__":
    main()
