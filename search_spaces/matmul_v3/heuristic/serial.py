"""Serial split-K: each core owns a block, and adds one slice of K to it after another."""

from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, ceil_div, divisors, round_up
from search_spaces.matmul_v3.heuristic.deterministic import VERY_DEEP_K
from search_spaces.matmul_v3.patterns import (
    HOLD_A,
    HOLD_B,
    ONE_ROW,
    PANEL_SIDE,
    SPLIT_K_EDGE,
    TWO_ROWS,
    Pattern,
    with_pattern,
)
from search_spaces.matmul_v3.problem import ALIGNED_ROW_BYTES, MatmulV3Problem
from search_spaces.matmul_v3.repacking import FULL_CHIP, LONGEST_STRIDE, repacking
from search_spaces.matmul_v3.tiling import MatmulV3Tiling, Template
from search_spaces.platforms import Platform

_WIDEST_BLOCK = 3072
_NARROWEST_TO_HALVE = 1024
# What CANN asks of a grid: its narrowest block, and the least share of the cores that it fills.
_USUAL_GRID, _STRICT_GRID = (512, 0.7), (641, 0.85)
_STRICTLY_JUDGED_N = range(896, 2049)


class _Grid(NamedTuple):
    rows: int
    columns: int
    cores: int


def _is_long(problem: MatmulV3Problem, platform: Platform, long: int, short: int) -> bool:
    cached = ACCUMULATOR_BYTES * long * short <= 0.65 * platform.l2_bytes
    return (problem.k, short) == (1536, PANEL_SIDE) and long >= 49152 and long % 128 == 0 and cached


def _long_axes(problem: MatmulV3Problem, platform: Platform) -> tuple[bool, bool]:
    m, n = problem.m, problem.n
    return _is_long(problem, platform, m, n), _is_long(problem, platform, n, m)


def suits_serial_split_k(problem: MatmulV3Problem, platform: Platform, *, fits_l2: bool) -> bool:
    m, n, k, cores = problem.m, problem.n, problem.k, platform.cube_cores
    if any(_long_axes(problem, platform)):
        return True
    if problem.hf32 and not problem.is_aligned(n) and m * n < 2**22:
        return False
    large = min(m, k) >= 384 and n >= 1024 and m * k >= 737_280 and m * n >= 393_216 * cores
    weight_gradient = (
        problem.layout == "TN"
        and problem.is_aligned(n)
        and k >= 11000
        and any(one % 8192 == 0 and other >= 6144 for one, other in ((m, n), (n, m)))
    )
    conflicting_rows = (
        (problem.layout, problem.b_format, cores) == ("NT", "ND", FULL_CHIP)
        and not (problem.is_float32 or repacking(problem, platform).b)
        and k % 16384 == 0
        and all(1280 <= size <= 8192 for size in (m, n))
    )
    return k >= VERY_DEEP_K or (large and not fits_l2) or weight_gradient or conflicting_rows


def _pattern(problem: MatmulV3Problem, cores: int) -> Pattern:
    if problem.bias:
        return HOLD_A
    if min(problem.m, problem.n) < PANEL_SIDE:
        return ONE_ROW
    blocks = ceil_div(problem.n, _WIDEST_BLOCK) * ceil_div(problem.m, PANEL_SIDE)
    return TWO_ROWS if blocks < cores else HOLD_A


def _suited_to_cores(count: int, cores: int) -> int:
    factors = divisors(cores if cores in (24, 32) else 20)
    count = next((factor for factor in factors if factor >= count), count)
    return count if count <= cores else (count + (cores - 1) // 2) // cores * cores


def _grid(problem: MatmulV3Problem, down: int, across: int) -> _Grid:
    row_unit = (ALIGNED_ROW_BYTES if problem.trans_a else BLOCK_BYTES) // problem.element_bytes
    rows = round_up(ceil_div(problem.m, down), row_unit)
    columns = round_up(ceil_div(problem.n, across), ALIGNED_ROW_BYTES // problem.element_bytes)
    blocks = ceil_div(problem.m, rows) * ceil_div(problem.n, columns)
    return _Grid(min(rows, problem.m), columns, blocks)


def _best_grid(problem: MatmulV3Problem, cores: int, strips: int, fallback: _Grid) -> _Grid:
    across = _suited_to_cores(ceil_div(problem.n, _WIDEST_BLOCK), cores)
    if strips * across >= cores:
        fallback = _grid(problem, max(1, cores // across), across)
        fallback = fallback._replace(cores=min(cores, fallback.cores))
        if fallback.cores == cores:
            return fallback
    tried: list[_Grid] = []
    across, columns = max(1, cores // strips), problem.n
    while across <= cores and columns >= _NARROWEST_TO_HALVE:
        across = _suited_to_cores(across, cores)
        grid = _grid(problem, max(1, cores // across), across)
        tried.append(grid._replace(columns=min(grid.columns, problem.n)))
        if grid.cores >= cores:
            break
        across, columns = across + 1, grid.columns
    return max(tried, key=lambda grid: grid.cores, default=fallback)


def _is_worthwhile(problem: MatmulV3Problem, cores: int, grid: _Grid) -> bool:
    fill = np.float32(problem.m * problem.n) / np.float32(grid.rows * grid.columns * cores)
    strict = problem.is_aligned(problem.n) and problem.n in _STRICTLY_JUDGED_N
    narrowest, least_fill = _STRICT_GRID if strict else _USUAL_GRID
    return bool(grid.columns >= narrowest and fill >= np.float32(least_fill))


def _has_own_loads(problem: MatmulV3Problem, platform: Platform) -> bool:
    if problem.is_float32 or problem.bias or problem.n % 128:
        return False
    rows, row_lengths = zip(problem.stored_a, problem.stored_b, strict=True)
    if repacking(problem, platform).either:
        return bool(max(rows) <= LONGEST_STRIDE)
    return problem.b_format == "ND" and max(row_lengths) <= LONGEST_STRIDE


def serial_split_k(
    problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling
) -> MatmulV3Tiling | None:
    """None where CANN finds no grid that fills the cores well enough."""
    cores = platform.cube_cores
    pattern = _pattern(problem, cores)
    strips = ceil_div(problem.m, SPLIT_K_EDGE * pattern.step_m)
    grid = _best_grid(problem, cores, strips, _Grid(draft.core_m, draft.core_n, cores))
    long_m, long_n = _long_axes(problem, platform)
    tall = (
        (problem.dtype, problem.layout) == ("float32", "NT")
        and problem.n <= 64
        and problem.m >= 1920
        and VERY_DEEP_K <= problem.k < LONGEST_STRIDE
    )
    if not (tall or long_m or long_n or _is_worthwhile(problem, cores, grid)):
        return None
    one_strip = 2 * SPLIT_K_EDGE < grid.rows <= PANEL_SIDE
    if long_n or (one_strip and (not problem.is_float32 or problem.is_aligned(problem.n))):
        pattern, grid = HOLD_A, grid._replace(cores=cores)
    elif long_m:
        pattern, grid = HOLD_B, grid._replace(cores=cores)
    template = Template.SERIAL_SPLIT_K
    if (tall or long_m) and not repacking(problem, platform).either:
        template = Template.SERIAL_HOLDING_B
    elif not long_n and _has_own_loads(problem, platform):
        template = Template.SERIAL_OWN_LOADS
    return with_pattern(problem, draft, pattern)._replace(
        cores=grid.cores,
        core_m=grid.rows,
        core_n=grid.columns,
        l2_order=int(long_m),
        template=template,
    )
