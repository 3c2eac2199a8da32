"""`big_dim`: a strided load gathers one contiguous piece of the output."""

from collections.abc import Iterator
from math import prod

from search_spaces.arithmetic import ceil_div
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, buffer_rule, range_rule
from search_spaces.space import Limits
from search_spaces.transpose.factors import combinations, factor_ladder, fill_cores, level_tiles
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import factor_rule
from search_spaces.transpose.templates.boxes import (
    NDDMA_LEVELS,
    OUT_CUT,
    BoxTiling,
    box_template,
    on_all_cores,
    walk_of,
)


def choose(problem: TransposeProblem, platform: Platform) -> BoxTiling:
    shape, cores = problem.out_shape, platform.vector_cores
    position, room = problem.rank - 1, platform.ub_bytes // problem.element_bytes
    outermost = problem.rank - NDDMA_LEVELS
    while room >= shape[position] and position > outermost and prod(shape[:position]) > cores:
        room //= shape[position]
        position -= 1
    length, other_tiles = shape[position], prod(shape[:position])
    most = min(room, length)
    if other_tiles * ceil_div(length, most) < cores:
        factor = fill_cores(most, length, other_tiles, cores, lambda _: True)
    else:
        factor = level_tiles(most, length, other_tiles, cores)
    tiling = BoxTiling("big_dim", out_position=position, out_factor=factor)
    return on_all_cores(problem, platform, tiling)


def _rules(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Iterator[Rule]:
    position, rank = tiling.out_position, problem.rank
    yield range_rule("cut_axes", "outCutIndex", position, rank - NDDMA_LEVELS, rank - 1)
    yield factor_rule("outUbFactor", tiling.out_factor, problem.out_shape[position])
    tile_bytes = prod(walk_of(problem, tiling).extents) * problem.element_bytes
    yield buffer_rule("ub", "UB", tile_bytes, platform.ub_bytes)


def _tiles(problem: TransposeProblem, platform: Platform, limits: Limits) -> Iterator[BoxTiling]:
    shape = problem.out_shape
    for position in range(problem.rank - NDDMA_LEVELS, problem.rank):
        ladder = factor_ladder(
            shape[position],
            platform.ub_bytes // problem.element_bytes // prod(shape[position + 1 :]),
            problem.block_elements,
            platform.vector_cores,
            other_tiles=prod(shape[:position]),
        )
        [factors] = combinations(limits.candidates("outUbFactor", ladder))
        yield BoxTiling("big_dim", out_position=position, out_factor=factors)


BIG_DIM = box_template(
    name="big_dim",
    key=10005,
    needs=f"at least {NDDMA_LEVELS} axes",
    suits=lambda problem: problem.rank >= NDDMA_LEVELS,
    fields=OUT_CUT,
    tile_rules=_rules,
    tiles=_tiles,
)
