"""A range of M: the time to tune it, its loss against tuning each M, and a header look-up."""

import random
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean

from measure import fresh_runs, report, run_autotune

import autotune

SOC, CORES, LAST = "Ascend910B2", 24, 4096
FIXED = {"n": 4096, "k": 4096}
TUNE = ("tune", f"matmul:m=1..{LAST},n=4096,k=4096", "--dynamic", "m", "--soc", SOC)
SAMPLES = 200
# Prints the microseconds of one look-up. The chip's name is an argument, so that it is compared.
PROGRAM = f"""
#include <chrono>
#include <cstdio>
#include "autotune_tilings.h"

int main(int, char** arguments) {{
    const int calls = 1000000;
    static ascend_autotune::matmul::TCubeTiling tiling;
    ascend_autotune::matmul::Problem problem;
    problem.n = {FIXED["n"]};
    problem.k = {FIXED["k"]};
    const auto start = std::chrono::steady_clock::now();
    for (int64_t call = 0; call < calls; ++call) {{
        problem.m = 1 + call * 2477 % {LAST};
        asm volatile("" : : "r"(&problem), "r"(&tiling) : "memory");  // Nothing may be hoisted.
        ascend_autotune::matmul::Apply(arguments[1], {CORES}, problem, tiling);
    }}
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    std::printf("%f", took.count() / calls);
}}
"""


def report_quality(folder: Path) -> None:
    sizes = random.Random(0).sample(range(1, LAST + 1), SAMPLES)
    lines = [{"op": "matmul", "m": m, **FIXED} for m in sizes]
    served = autotune.tile(lines, soc=SOC, db=folder / "autotune.db", marginal=True)
    alone = autotune.tune(lines, soc=SOC, db=folder / "alone.db")
    pairs = list(zip(served, alone, strict=True))
    excess = [100 * (ours["time_us"] / own["best"]["time_us"] - 1) for ours, own in pairs]
    report(f"above tuning alone at {SAMPLES} random M, on average", fmean(excess), "%", most=3)
    report("  at worst", max(excess), "%", most=10)
    bad = [not ours["legal"] or ours["time_us"] > own["baseline"]["time_us"] for ours, own in pairs]
    report("  illegal, or slower than the heuristic", sum(bad), "", most=0)


def look_up_us(folder: Path) -> float:
    (folder / "main.cpp").write_text(PROGRAM)
    subprocess.run(["g++", "-std=c++14", "-O2", "main.cpp"], cwd=folder, check=True)
    return float(subprocess.run([folder / "a.out", SOC], capture_output=True, check=True).stdout)


def main() -> None:
    report(f"tune M = 1..{LAST} as one range", fresh_runs(*TUNE).seconds, "s", most=15)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_autotune(*TUNE, folder=folder)
        report("  again, from the repository", run_autotune(*TUNE, folder=folder).seconds, "s")
        report_quality(folder)
        export = ("export", "--format", "header", "--out", ".", "--marginal")
        report("export it with --marginal", run_autotune(*export, folder=folder).seconds, "s")
        report("one look-up in the header, with g++ -O2", look_up_us(folder), "us", most=1)


if __name__ == "__main__":
    main()
