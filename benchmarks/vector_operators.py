"""Transpose and Range: the bundled problems, and the largest ones."""

import json
import tempfile
from pathlib import Path

from measure import fresh_runs, report

import autotune

SOC = "Ascend950PR_9589"
WORKLOADS = ("llm", "ocr_crnn_wide", "superres_1080p", "yolov8s")
LARGE = {
    "rank 8": {
        "op": "transpose",
        "shape": [7, 9, 11, 13, 6, 5, 12, 8],
        "perm": [7, 5, 3, 1, 6, 4, 2, 0],
    },
    "an axis of 2^31": {"op": "transpose", "shape": [3, 2**31, 5], "perm": [2, 1, 0]},
    "a range of 2^31": {"op": "range", "limit": 2**31, "dtype": "int64"},
}


def write(path: Path, lines: list[dict]) -> Path:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def main() -> None:
    bundled = (line for workload in WORKLOADS for line in autotune.load_workload(workload))
    lines = [line for line in bundled if line["op"] in ("transpose", "range")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usage = fresh_runs("tune", write(folder / "all.jsonl", lines), "--soc", SOC, "--jobs", 1)
        report(f"each of {len(lines)} bundled lines", usage.seconds / len(lines), "s", most=0.5)
        results = autotune.tune(lines, soc=SOC, db=folder / "gaps.db", jobs=1)
        report("  widest gap", 100 * max(result["gap"] for result in results), "%", most=0.5)
        for what, line in LARGE.items():
            usage = fresh_runs("tune", write(folder / "one.jsonl", [line]), "--soc", SOC, repeats=1)
            report(f"{what}, peak memory", usage.peak_mb, "MB", most=500)


if __name__ == "__main__":
    main()
