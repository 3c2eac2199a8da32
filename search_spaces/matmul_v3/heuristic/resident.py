"""Templates that keep one operand in L1. Each returns the draft where it does not apply."""

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, round_down, round_up
from search_spaces.matmul_v3.heuristic.block import (
    ACCUMULATORS,
    L0_HALF_BYTES,
    LONG_SIDE,
    SHORT_SIDE,
    deepest_base_k,
)
from search_spaces.matmul_v3.heuristic.deterministic import has_tiny_output
from search_spaces.matmul_v3.problem import ALIGNED_ROW_BYTES, MatmulV3Problem
from search_spaces.matmul_v3.repacking import DIRECT_ROW_BYTES, repacking
from search_spaces.matmul_v3.tiling import ROW_RUNS, MatmulV3Tiling, Template
from search_spaces.platforms import Platform

_L1_RESERVE_BYTES = 256
_SHALLOW_K = 256
# Narrow output.
_LEAST_ROWS_PER_CORE = 512
_STAGED_COLUMN_BYTES = 767  # A block's height, times the bytes of an output element, at most.
_DEEPEST_A = 8  # Base blocks of A in L1; from here on they form two tiles.
_WIDEST_FRACTAL_OUTPUT = 192
# A resident.
_RESIDENT_A_LEAST_K, _RESIDENT_A_K_UNIT, _RESIDENT_A_BASE_K = 4096, 128, 256
_LEAST_M_TO_SPLIT_K = 8  # A tiny output of this many rows goes to split-K instead.
# B resident.
_TALL_RATIO = 16  # Of M to both N and K.
_THIN_A_LEAST_ROWS, _THIN_A_ROW_LENGTHS = 72368, range(2, 9)
# CANN also holds B for one family of shapes, a square weight under a tall A.
_SQUARE_WEIGHT_SIDE, _SQUARE_WEIGHT_M = 512, range(30848, 98048 + 1)
_SQUARE_WEIGHT_ROW_GROUPS = 12


def _usable_l1(platform: Platform) -> int:
    return platform.l1_bytes - _L1_RESERVE_BYTES


def _has_narrow_output(problem: MatmulV3Problem, cores: int) -> bool:
    n, k = problem.n, problem.k
    aligned_row = ALIGNED_ROW_BYTES // problem.output_bytes
    plain_a = problem.is_aligned(k) or k * problem.element_bytes < ALIGNED_ROW_BYTES
    return (
        n < LONG_SIDE
        and k <= _SHALLOW_K
        and problem.m >= _LEAST_ROWS_PER_CORE * cores
        and max(n, k) >= problem.k_unit
        and n % aligned_row != 0
        and aligned_row % n != 0
        and (problem.output_bytes == 4 or (not problem.trans_a and plain_a))
    )


def narrow_output(
    problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling
) -> MatmulV3Tiling:
    """Short, ragged output rows are written through the vector cores."""
    if not _has_narrow_output(problem, platform.cube_cores):
        return draft
    width = round_up(problem.n, CUBE_EDGE)
    tallest = min(ACCUMULATORS // width, _STAGED_COLUMN_BYTES // problem.output_bytes)
    height = round_down(tallest, SHORT_SIDE)
    base_k = deepest_base_k(problem, height, width)
    steps = ceil_div(problem.k, base_k)
    room = _usable_l1(platform) // problem.element_bytes - steps * width * base_k
    held = min(steps, room // (height * base_k))
    step_a, depth_a = (_DEEPEST_A // 2, _DEEPEST_A) if held >= _DEEPEST_A else (held, held)
    as_fractals = (
        problem.is_float32
        and problem.k % problem.k_unit == 0
        and problem.n <= _WIDEST_FRACTAL_OUTPUT
        and not (problem.trans_a or repacking(problem, platform).a)
    )
    return draft._replace(
        core_m=height,
        core_n=width,
        base_m=height,
        base_n=width,
        base_k=base_k,
        step_ka=step_a,
        depth_a=depth_a,
        step_kb=steps,
        depth_b=steps,
        template=Template.NARROW_FRACTAL_OUTPUT if as_fractals else Template.NARROW_OUTPUT,
    )


def a_resident(
    problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling
) -> MatmulV3Tiling:
    row_of_fractals_bytes = CUBE_EDGE * problem.element_bytes
    if not (
        problem.is_float32
        and problem.layout == "NT"
        and problem.m <= CUBE_EDGE < problem.n <= CUBE_EDGE * platform.cube_cores
        and problem.k >= _RESIDENT_A_LEAST_K
        and problem.k % _RESIDENT_A_K_UNIT == 0
        and row_of_fractals_bytes * (problem.k + problem.bias) + L0_HALF_BYTES
        <= _usable_l1(platform)
        and not (has_tiny_output(problem) and problem.m >= _LEAST_M_TO_SPLIT_K)
    ):
        return draft
    steps = ceil_div(problem.k, _RESIDENT_A_BASE_K)
    return draft._replace(
        core_m=problem.m,
        core_n=CUBE_EDGE,
        base_m=CUBE_EDGE,
        base_n=CUBE_EDGE,
        base_k=_RESIDENT_A_BASE_K,
        step_ka=steps,
        depth_a=steps,
        step_kb=1,
        depth_b=2,
        l0c_buffers=2,
        l2_blocks_m=1,
        l2_blocks_n=ceil_div(problem.n, CUBE_EDGE),
        l2_order=ROW_RUNS,
        template=Template.A_RESIDENT,
    )


def _has_small_b(problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling) -> bool:
    n, k = problem.n, problem.k
    if problem.m <= _TALL_RATIO * max(k, n) or k > _SHALLOW_K:
        return False
    # CANN looks up N in elements, and K in bytes.
    direct = n in DIRECT_ROW_BYTES and not repacking(problem, platform).b
    if direct and (not problem.trans_b or k * problem.element_bytes in DIRECT_ROW_BYTES):
        return True
    (a_rows, a_row_length), (b_rows, b_row_length) = problem.stored_a, problem.stored_b
    b_elements = round_up(b_rows, CUBE_EDGE) * round_up(b_row_length, problem.k_unit)
    held_bytes = problem.element_bytes * (b_elements + draft.base_n * problem.bias)
    thin_a = a_rows >= _THIN_A_LEAST_ROWS and a_row_length in _THIN_A_ROW_LENGTHS
    return problem.is_float32 and thin_a and held_bytes < _usable_l1(platform) // 2


def _with_whole_depth(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> MatmulV3Tiling:
    steps = ceil_div(problem.k, tiling.base_k)
    return tiling._replace(
        step_ka=steps, step_kb=steps, depth_a=2 * steps, depth_b=steps * tiling.step_n
    )


def _with_row_runs(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> MatmulV3Tiling:
    return tiling._replace(
        l2_blocks_m=ceil_div(problem.m, tiling.core_m),
        l2_blocks_n=1,
        l2_order=ROW_RUNS,
        template=Template.B_RESIDENT,
    )


def _hold_small_b(
    problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling
) -> MatmulV3Tiling:
    width = round_up(min(problem.n, draft.base_n), CUBE_EDGE if problem.trans_b else problem.k_unit)
    tiling = draft._replace(base_n=width, step_n=ceil_div(problem.n, width))
    tiling = _with_whole_depth(problem, tiling)
    room = _usable_l1(platform) // problem.element_bytes
    room -= width * (tiling.depth_b * tiling.base_k + problem.bias)
    height = draft.base_m
    while height * tiling.depth_a * tiling.base_k > room:
        if height <= CUBE_EDGE:
            return tiling  # CANN moves on to the base template with these changes left in.
        height //= 2
    accumulators = 2 if 2 * height * width <= ACCUMULATORS else 1
    tiling = tiling._replace(
        base_m=height, core_m=2 * height, core_n=problem.n, l0c_buffers=accumulators
    )
    return _with_row_runs(problem, tiling)


def b_resident(
    problem: MatmulV3Problem, platform: Platform, draft: MatmulV3Tiling
) -> MatmulV3Tiling:
    if _has_small_b(problem, platform, draft):
        return _hold_small_b(problem, platform, draft)
    row_groups = _SQUARE_WEIGHT_ROW_GROUPS
    if not (
        not (problem.is_float32 or problem.bias)
        and (problem.layout, problem.b_format) == ("NT", "ND")
        and problem.n == problem.k == _SQUARE_WEIGHT_SIDE
        and problem.m in _SQUARE_WEIGHT_M
        and 1 <= ceil_div(problem.m, SHORT_SIDE) % row_groups <= row_groups // 2
    ):
        return draft
    rows = round_up(ceil_div(problem.m, row_groups), SHORT_SIDE)
    tiling = draft._replace(base_m=SHORT_SIDE, base_n=LONG_SIDE, core_m=rows, core_n=LONG_SIDE)
    return _with_row_runs(problem, _with_whole_depth(problem, tiling))
