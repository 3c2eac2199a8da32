"""How kernels share out their work, and what they take on trust from the tiling data."""

from collections.abc import Iterable
from itertools import pairwise

from cost.replay.errors import KernelFaultError, require_positive
from cost.replay.run import require_cores
from search_spaces.arithmetic import ceil_div


def even_shares(units: int, cores: int) -> list[range]:
    """Consecutive runs, of which the first ones have one unit more."""
    least, longer = divmod(units, cores)
    starts = (core * least + min(core, longer) for core in range(cores + 1))
    return [range(start, stop) for start, stop in pairwise(starts)]


def fixed_shares(units: int, field: str, share: int, cores: int) -> list[range]:
    """Consecutive runs of `share`, of which the last may be short, on at most so many cores."""
    require_positive({field: share})
    require_cores(ceil_div(units, share), cores)
    return [range(start, min(start + share, units)) for start in range(0, units, share)]


def require_true_fields(misstated: Iterable[tuple[str, int, int]]) -> None:
    """A vector kernel derives no count, so a wrong one sends it outside its share."""
    for name, given, true in misstated:
        raise KernelFaultError(f"the kernel believes {name}={given}, where its tiles need {true}")
