"""Choosing factors and core counts: CANN's ways to shrink one, and the search's candidates."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search_spaces.arithmetic import Column, ceil_div, powers_of_two, round_up
from search_spaces.platforms import Platform
from search_spaces.space import Limits, T, take
from search_spaces.transpose.problem import TransposeProblem

# Candidates for each doubling of the tile count: fewer where two factors multiply.
FINE, COARSE = 8, 3
_CORE_FIELDS = ("blockDim", "realCoreNum")
_WAVES_TRIED = 8
_SMALLEST_TILE_SHARE = 1 / 32


def largest_passing(most: int, passes: Callable[[int], bool]) -> int:
    """By bisection; 1 if no factor passes."""
    return max(1, bisect_left(range(1, most + 1), True, key=lambda factor: not passes(factor)))


def fill_cores(
    most: int, length: int, other_tiles: int, cores: int, fits: Callable[[int], bool]
) -> int:
    """The largest factor that gives nine cores in ten a tile."""
    return largest_passing(
        most,
        lambda factor: 10 * other_tiles * ceil_div(length, factor) >= 9 * cores and fits(factor),
    )


def level_tiles(most: int, length: int, other_tiles: int, cores: int) -> int:
    """The smallest factor that needs no more whole waves of tiles than the largest."""

    def waves(factor: int) -> int:
        return int(other_tiles * ceil_div(length, factor) // cores)

    return 1 + bisect_left(range(1, most), True, key=lambda factor: waves(factor) == waves(most))


def factor_ladder(
    length: int, most: int, unit: int, cores: int, *, other_tiles: int = 1, rungs: int = FINE
) -> list[int]:
    """Even cuts of an axis, as they are and rounded up to the unit, and powers of two.

    Tile counts rise geometrically from the fewest, and include those that fill whole waves.
    """
    if (most := min(most, length)) < 1:
        return []
    fewest = ceil_div(length, most)
    counts = {round(fewest * 2 ** (rung / rungs)) for rung in range(rungs * most.bit_length())}
    first_wave = ceil_div(fewest * other_tiles, cores)
    counts |= {(first_wave + more) * cores // other_tiles for more in range(_WAVES_TRIED)}
    even = {ceil_div(length, count) for count in counts}
    factors = even | {round_up(factor, unit) for factor in even} | {most, *powers_of_two(most)}
    # Largest first: where GM sets the time, the tie goes to the tile with most to spare.
    return sorted((factor for factor in factors if factor <= most), reverse=True)


def combinations(*values: Sequence[int]) -> list[NDArray[np.int64]]:
    """Flat columns. A pinned zero is dropped here, before anything divides by it."""
    columns = [np.array([value for value in each if value > 0], np.int64) for each in values]
    return [grid.ravel() for grid in np.meshgrid(*columns, indexing="ij")]


def worthwhile(
    problem: TransposeProblem, platform: Platform, volume: Column, legal: Column
) -> NDArray[np.bool_]:
    """Legal tiles, less those far smaller than both the buffer and a core's share allow."""
    roomiest = min(np.max(volume * legal, initial=0), problem.elements / platform.vector_cores)
    return np.asarray(legal & (volume >= roomiest * _SMALLEST_TILE_SHARE))


def pinned_cores(limits: Limits) -> list[int]:
    return [pin for name in _CORE_FIELDS for pin in limits.candidates(name, ())][:1]


def core_budgets(problem: TransposeProblem, platform: Platform, limits: Limits) -> list[int]:
    """A tensor that fills every core's UB gets all cores: starting them is then a trifle."""
    cores = platform.vector_cores
    usual = {*powers_of_two(cores), *(ceil_div(cores * eighths, 8) for eighths in (3, 6, 7, 8))}
    if problem.elements * problem.element_bytes >= cores * platform.ub_bytes:
        usual = {cores}
    return [max(1, pin) for pin in pinned_cores(limits)] or sorted(usual)


def spread(tilings: T, tiles: Column, budgets: list[int]) -> tuple[T, NDArray[Any]]:
    """Repeats each tiling once for each distinct number of tiles that the budgets give a core."""
    per_core = ceil_div(tiles[:, None], np.array(budgets))
    rows, columns = np.nonzero(np.diff(per_core, prepend=0))
    return take(tilings, rows), per_core[rows, columns]
