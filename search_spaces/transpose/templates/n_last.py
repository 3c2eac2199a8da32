"""`n_last`: the last axis stays in place, so whole rows are loaded and stored elsewhere."""

from collections.abc import Iterator
from functools import partial
from math import prod

from search_spaces.arithmetic import Column, ceil_div, minimum
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, buffer_rule
from search_spaces.space import Limits
from search_spaces.transpose.factors import (
    combinations,
    factor_ladder,
    fill_cores,
    largest_passing,
    level_tiles,
)
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import nonzero_rule
from search_spaces.transpose.templates.boxes import IN_CUT, BoxTiling, box_template, on_all_cores


def _ub_bytes(problem: TransposeProblem, axis: int, factor: Column) -> Column:
    """Two buffers, in which every row starts on a block."""
    *outer, row = factor, *problem.shape[axis + 1 :]
    return 2 * prod(outer) * problem.padded(row) * problem.element_bytes


def _fits(problem: TransposeProblem, platform: Platform, axis: int, factor: int) -> bool:
    return bool(_ub_bytes(problem, axis, factor) <= platform.ub_bytes)


def choose(problem: TransposeProblem, platform: Platform) -> BoxTiling:
    shape, cores = problem.shape, platform.vector_cores
    axis, room = problem.rank - 1, platform.ub_bytes // 2 // problem.element_bytes
    while axis > 0 and room >= shape[axis] and prod(shape[:axis]) >= cores:
        room //= shape[axis]
        axis -= 1
    if prod(shape[:axis]) * ceil_div(shape[axis], room) < cores:
        fits = partial(_fits, problem, platform, axis)
        factor = fill_cores(room, shape[axis], prod(shape[:axis]), cores, fits)
    else:
        while axis < problem.rank - 1 and not _fits(problem, platform, axis, 1):
            axis += 1
            room = shape[axis]
        most = largest_passing(room, partial(_fits, problem, platform, axis))
        factor = level_tiles(most, shape[axis], prod(shape[:axis]), cores)
    return on_all_cores(problem, platform, BoxTiling("n_last", in_axis=axis, in_factor=factor))


def _rules(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Iterator[Rule]:
    yield nonzero_rule("inUbFactor", tiling.in_factor)
    extent = minimum(tiling.in_factor, problem.shape[tiling.in_axis])
    yield buffer_rule("ub", "UB", _ub_bytes(problem, tiling.in_axis, extent), platform.ub_bytes)


def _tiles(problem: TransposeProblem, platform: Platform, limits: Limits) -> Iterator[BoxTiling]:
    for axis, length in enumerate(problem.shape):
        ladder = factor_ladder(
            length,
            largest_passing(length, partial(_fits, problem, platform, axis)),
            problem.block_elements,
            platform.vector_cores,
            other_tiles=prod(problem.shape[:axis]),
        )
        [factors] = combinations(limits.candidates("inUbFactor", ladder))
        yield BoxTiling("n_last", in_axis=axis, in_factor=factors)


N_LAST = box_template(
    name="n_last",
    key=10004,
    needs="at least two axes, of which the last stays last",
    suits=lambda problem: problem.rank >= 2 and problem.keeps_rows,
    fields=IN_CUT,
    tile_rules=_rules,
    tiles=_tiles,
)
