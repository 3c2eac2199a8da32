"""Whole tilings of each template from its free decisions, for one tiling or for columns."""

from search_spaces.arithmetic import CUBE_EDGE, Column, ceil_div, minimum, round_up, where
from search_spaces.matmul_v3.patterns import (
    HOLD_B,
    PANEL_SIDE,
    Pattern,
    split_k_depth,
    with_pattern,
)
from search_spaces.matmul_v3.problem import MatmulV3Problem
from search_spaces.matmul_v3.tiling import (
    IN_STRIPS,
    MatmulV3Tiling,
    Template,
    block_counts,
    with_l2_tile,
)


def with_k_steps(tiling: MatmulV3Tiling, step_ka: Column, step_kb: Column) -> MatmulV3Tiling:
    """Two L1 tiles of each operand, so that loading overlaps use."""
    return tiling._replace(
        step_ka=step_ka, step_kb=step_kb, depth_a=2 * step_ka, depth_b=2 * step_kb
    )


def base_tiling(
    problem: MatmulV3Problem, cores: int, base_m: Column, base_n: Column, base_k: Column
) -> MatmulV3Tiling:
    """With one L2 tile and K steps of 1, on as many of the cores as get a block."""
    tiling = MatmulV3Tiling(cores, base_m, base_n, problem.k, base_m, base_n, base_k)
    down, across = block_counts(problem, tiling)
    return with_l2_tile(problem, tiling._replace(cores=minimum(cores, down * across)), down, across)


def serial_tiling(
    problem: MatmulV3Problem,
    cores: int,
    core_m: Column,
    core_n: Column,
    pattern: Pattern,
    walk: Column = IN_STRIPS,
) -> MatmulV3Tiling:
    tiling = base_tiling(problem, cores, core_m, core_n, split_k_depth(problem))
    return with_pattern(problem, tiling, pattern)._replace(
        l2_order=walk, template=Template.SERIAL_SPLIT_K
    )


def deterministic_tiling(
    problem: MatmulV3Problem, cores: Column, long_side: Column, pattern: Pattern
) -> MatmulV3Tiling:
    """The pattern is HOLD_A, whose panel's long side runs along N, or HOLD_B."""
    holds_b = pattern.order == HOLD_B.order
    rows, columns = where(holds_b, long_side, PANEL_SIDE), where(holds_b, PANEL_SIDE, long_side)
    tiling = with_pattern(problem, base_tiling(problem, 1, rows, columns, CUBE_EDGE), pattern)
    return tiling._replace(
        cores=minimum(cores, ceil_div(problem.k, tiling.core_k)),
        template=Template.DETERMINISTIC_SPLIT_K,
    )


def atomic_tiling(
    problem: MatmulV3Problem, base_m: Column, base_n: Column, base_k: Column, slices: Column
) -> MatmulV3Tiling:
    """With K steps of 1, and one core for each block and slice of K."""
    tiling = base_tiling(problem, 1, base_m, base_n, base_k)
    down, across = block_counts(problem, tiling)
    core_k = round_up(ceil_div(problem.k, slices), CUBE_EDGE)
    return tiling._replace(
        cores=down * across * ceil_div(problem.k, core_k),
        core_k=core_k,
        template=Template.ATOMIC_SPLIT_K,
    )
