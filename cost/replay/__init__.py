"""Run a tiling's loop nest on the host: the independent check of the rules and the cost model.

Each operator has a module of its name that defines `walk(problem, tiling, run)`. It is called
once with alike iterations folded and no data, and, if that was small enough, again with data.
Nothing here may import an operator's rules, geometry or cost model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from cost.replay.errors import KernelFaultError, NotCoveredError
from cost.replay.run import Moved, Run
from search_spaces.platforms import Platform


@dataclass(frozen=True, slots=True)
class Replay:
    ok: bool | None  # None where replay does not cover the tiling.
    reason: str
    computed: bool = False  # The result was compared with the reference.
    traffic: Mapping[str, Moved] = field(default_factory=dict)  # Of the core with most bytes.
    most_transfers: Mapping[str, int] = field(default_factory=dict)  # Of any core.


def replay(
    op: str, problem: Any, platform: Platform, tiling: Any, *, arithmetic: bool = True
) -> Replay:
    walk = import_module(f"{__name__}.{op}").walk
    try:
        run = Run(platform, computes=False)
        walk(problem, tiling, run)
        if arithmetic and run.is_small:
            run = Run(platform, computes=True)
            walk(problem, tiling, run)
    except KernelFaultError as fault:
        return Replay(False, f"Failed: {fault}.")
    except NotCoveredError as gap:
        return Replay(None, f"Not covered: {gap}.")
    if run.computes:
        found = "Passed: no buffer overflows, each output is written once and equals the reference"
    else:
        found = (
            "Passed: no buffer overflows and each output is written once. "
            f"{'The problem is large, so the' if arithmetic else 'The'} tiles were walked without "
            "the arithmetic"
        )
    reason = " ".join(f"{sentence}." for sentence in (found, *run.remarks))
    return Replay(True, reason, run.computes, run.busiest_traffic(), run.most_transfers())
