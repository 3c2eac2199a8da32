"""The L1 plans that the split-K kernels are written for."""

from typing import NamedTuple

from search_spaces.arithmetic import ACCUMULATOR_BYTES, Column
from search_spaces.matmul_v3.problem import ALIGNED_ROW_BYTES, MatmulV3Problem
from search_spaces.matmul_v3.tiling import MatmulV3Tiling

SPLIT_K_EDGE = 128  # Of the base block, along M and N.
PADDED_SUMS = ALIGNED_ROW_BYTES // ACCUMULATOR_BYTES  # A row of sums is a multiple of this.
_BASE_K_BYTES = 256


class Pattern(NamedTuple):
    step_m: Column
    step_n: Column
    step_k: Column
    depth_a: Column
    depth_b: Column
    order: Column


HOLD_A = Pattern(3, 1, 3, 9, 6, 1)
HOLD_B = Pattern(1, 3, 3, 6, 9, 0)
TWO_ROWS = Pattern(2, 1, 4, 8, 8, 1)
ONE_ROW = Pattern(1, 1, 4, 8, 8, 1)
SHORT_ROW = Pattern(1, 1, 3, 6, 6, 1)
TWO_COLUMNS = Pattern(1, 2, 2, 4, 8, 1)
PANEL_SIDE = HOLD_A.step_m * SPLIT_K_EDGE  # What the held operand spans.


def split_k_depth(problem: MatmulV3Problem) -> int:
    return _BASE_K_BYTES // problem.element_bytes


def with_pattern(
    problem: MatmulV3Problem, tiling: MatmulV3Tiling, pattern: Pattern
) -> MatmulV3Tiling:
    return tiling._replace(
        core_k=pattern.step_k * split_k_depth(problem),
        base_m=SPLIT_K_EDGE,
        base_n=SPLIT_K_EDGE,
        base_k=split_k_depth(problem),
        depth_a=pattern.depth_a,
        depth_b=pattern.depth_b,
        step_m=pattern.step_m,
        step_n=pattern.step_n,
        order=pattern.order,
        step_ka=pattern.step_k,
        step_kb=pattern.step_k,
        l0c_buffers=2,
    )


def pattern_of(tiling: MatmulV3Tiling) -> Pattern:
    t = tiling
    return Pattern(t.step_m, t.step_n, t.step_ka, t.depth_a, t.depth_b, t.order)
