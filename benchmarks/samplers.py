"""Every search method side by side, on the same problems, spaces and cost model."""

import time
from collections.abc import Callable
from functools import partial
from math import inf
from statistics import median
from typing import NamedTuple

import rival
from measure import report

from autotune.core.baselines import Incumbent, cost_baseline
from autotune.core.case import Case
from autotune.core.tasks import Task, bind
from autotune.search.landscape import Landscape
from autotune.search.options import search_options
from autotune.search.run import search
from autotune.workload import read_inputs
from search_spaces.space import Limits

# Every fourth problem of these, with a space worth searching.
WORKLOADS = {
    "resnet50": "Ascend950PR_9589",
    "ocr_crnn_wide": "Ascend950PR_9589",
    "superres_1080p": "Ascend950PR_9589",
    "backprop": "Ascend950PR_9589",
    "llm": "Ascend910B2",
    "llm_builtin": "Ascend910B2",
}
LEAST_CHOICES = 200
LARGE_SPACE = 10**7


class Run(NamedTuple):
    seconds: float
    best_us: float


def landscape_of(case: Case) -> tuple[float, Landscape]:
    baseline, tiling = cost_baseline(case, Incumbent())
    return baseline.time_us or inf, Landscape(case, tiling, Limits())


def ours(sampler: str, case: Case) -> float:
    return search(case, Incumbent(), search_options(sampler)).best_us


def theirs(strategy: str, case: Case) -> float:
    baseline_us, landscape = landscape_of(case)
    return min(baseline_us, rival.best_time_us(landscape, strategy))


def timed(method: Callable[[Case], float], case: Case) -> Run:
    start = time.perf_counter()
    best_us = method(case)
    return Run(time.perf_counter() - start, best_us)


def problems() -> list[tuple[Case, int]]:
    """Each with the size of its space. Large spaces are few, so all of them are kept."""
    cases = [
        task.case
        for workload, soc in WORKLOADS.items()
        for task in bind(read_inputs([workload]), [soc])
        if isinstance(task, Task) and task.case.op not in ("transpose", "range")
    ]
    landscapes = ((case, landscape_of(case)[1]) for case in cases)
    sized = [(case, each.size) for case, each in landscapes if each.choice_count >= LEAST_CHOICES]
    return [pair for index, pair in enumerate(sized) if index % 4 == 0 or pair[1] >= LARGE_SPACE]


def seconds(runs: list[Run]) -> float:
    return sum(run.seconds for run in runs)


def excess_percent(runs: list[Run], reference: list[Run]) -> list[float]:
    return [100 * (a.best_us / b.best_us - 1) for a, b in zip(runs, reference, strict=True)]


def main() -> None:
    cases, sizes = zip(*problems(), strict=True)
    methods = {name: partial(ours, name) for name in ("bound", "tpe", "random", "exhaustive")}
    methods |= {name: partial(theirs, name) for name in (rival.GENETIC, *rival.OTHER_STRATEGIES)}
    for name in methods.keys() - {"exhaustive"}:
        methods[name](cases[0])  # Imports are not search time.
    runs = {name: [timed(method, case) for case in cases] for name, method in methods.items()}
    regrets = {name: excess_percent(each, runs["exhaustive"]) for name, each in runs.items()}

    print(f"{len(cases)} problems, spaces of {min(sizes):.0e} to {max(sizes):.0e} tilings")
    print(f"{'method':<22}{'s a problem':>12}   % from the optimum: median, mean, worst")
    for name, regret in regrets.items():
        figures = f"{median(regret):8.2f}{sum(regret) / len(regret):8.2f}{max(regret):8.2f}"
        print(f"{name:<22}{seconds(runs[name]) / len(cases):12.3f}{'':18}{figures}")

    best_other = min(rival.OTHER_STRATEGIES, key=lambda name: sum(regrets[name]))
    for name in ("tpe", rival.GENETIC, best_other):
        report(f"bound against {name}", seconds(runs[name]) / seconds(runs["bound"]), "x", least=10)
        report("  worse by at most", max(excess_percent(runs["bound"], runs[name])), "%", most=0.5)
    large = [index for index, size in enumerate(sizes) if size >= LARGE_SPACE]
    bound, everything = ([runs[name][index] for index in large] for name in ("bound", "exhaustive"))
    what = f"bound against exhaustive, {len(large)} spaces of 10^7 and more"
    report(what, seconds(everything) / seconds(bound), "x", least=50)
    report("  worse by at most", max(excess_percent(bound, everything)), "%", most=0.5)


if __name__ == "__main__":
    main()
