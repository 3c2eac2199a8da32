"""`cut_once` and `cut_twice`: a strided load permutes a box, which leaves in bursts."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod

from search_spaces.arithmetic import Column
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, buffer_rule
from search_spaces.space import Limits
from search_spaces.transpose.factors import COARSE, FINE, combinations, factor_ladder
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import Template, burst_rule, factor_rule, nonzero_rule
from search_spaces.transpose.templates.boxes import (
    IN_CUT,
    NDDMA_LEVELS,
    OUT_CUT,
    BoxTiling,
    box_template,
    walk_of,
)


def template_for(problem: TransposeProblem, in_axis: int, out_position: int) -> str | None:
    """None if the output cut falls on an axis that the input side takes whole."""
    if problem.perm[out_position] > in_axis:
        return None
    return "cut_once" if out_position <= problem.perm.index(in_axis) else "cut_twice"


def _rules(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Iterator[Rule]:
    axis, position = tiling.in_axis, tiling.out_position
    fitting = template_for(problem, axis, position)
    yield Rule(
        "cut_axes",
        fitting == tiling.template,
        lambda: f"inCutIndex={axis} and outCutIndex={position} suit {fitting or 'no template'}",
    )
    # The kernels end a burst at the first axis that is not whole, so this one must not be.
    yield factor_rule("outUbFactor", tiling.out_factor, problem.out_shape[position] - 1)
    if tiling.template == "cut_twice":
        yield factor_rule("inUbFactor", tiling.in_factor, problem.shape[axis])
    else:
        yield nonzero_rule("inUbFactor", tiling.in_factor)
    extents = problem.permuted(walk_of(problem, tiling).extents)
    bursts, run = prod(extents[:position]), prod(extents[position:])
    needed = bursts * problem.padded(run) * problem.element_bytes
    yield buffer_rule("ub", "UB", needed, platform.ub_bytes)
    yield burst_rule(bursts)


def _tiles(
    name: str, problem: TransposeProblem, platform: Platform, limits: Limits
) -> Iterator[BoxTiling]:
    twice = name == "cut_twice"
    for axis, position in product(range(problem.rank), repeat=2):
        if template_for(problem, axis, position) != name:
            continue
        smallest = BoxTiling(name, axis, position, in_factor=1, out_factor=1)
        walk = walk_of(problem, smallest)
        ladder = partial(
            factor_ladder,
            most=platform.ub_bytes // problem.element_bytes // prod(walk.extents),
            unit=problem.block_elements,
            cores=platform.vector_cores,
            other_tiles=walk.tiles // problem.volume(walk.cuts),
            rungs=COARSE if twice else FINE,
        )
        factors: list[Column] = combinations(
            limits.candidates("inUbFactor", ladder(problem.shape[axis]) if twice else [1]),
            limits.candidates("outUbFactor", ladder(problem.out_shape[position])),
        )
        yield BoxTiling(name, axis, position, *factors)


def _template(name: str, key: int) -> Template[BoxTiling]:
    return box_template(
        name=name,
        key=key,
        needs=f"two to {NDDMA_LEVELS} axes",
        suits=lambda problem: 2 <= problem.rank <= NDDMA_LEVELS,
        fields=IN_CUT | OUT_CUT,
        tile_rules=_rules,
        tiles=partial(_tiles, name),
    )


CUT_ONCE = _template("cut_once", 10002)
CUT_TWICE = _template("cut_twice", 10003)
