"""`gather`: a box is loaded as it lies, and the vector unit permutes it through index vectors."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod

from search_spaces.arithmetic import BLOCK_BYTES, Column, ceil_div, maximum, round_up
from search_spaces.fields import Record, require_tiling_fields, require_within
from search_spaces.launch import REGISTER_BYTES
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, all_hold, buffer_rule, range_rule
from search_spaces.space import Limits, branch, take
from search_spaces.transpose.factors import (
    COARSE,
    FINE,
    combinations,
    core_budgets,
    factor_ladder,
    spread,
    worthwhile,
)
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import Template, burst_rule, factor_rule, last_share
from search_spaces.transpose.templates.gather_layout import (
    BANK_BYTES,
    MAX_SIDE_AXES,
    GatherTiling,
    blocks,
    buffers_of,
    index_bytes,
    padded_tile,
    short_cuts,
    sides_of,
    span,
    walk_of,
)

_IN_FACTOR, _OUT_FACTOR = "inUbCutAxisFactor", "outUbCutAxisFactor"
_LAYOUT = ("ubAxesCnt", "inUbInCutPos", "outUbOutCutPos")


def _cut_rules(problem: TransposeProblem, tiling: GatherTiling) -> Iterator[Rule]:
    loaded, stored = sides_of(problem, tiling)
    for name, factor, axis, other_side in (
        (_IN_FACTOR, tiling.in_factor, loaded[0], stored),
        (_OUT_FACTOR, tiling.out_factor, stored[0], loaded),
    ):
        length = problem.shape[axis]
        yield factor_rule(name, factor, length)
        if axis in other_side[1:]:
            yield range_rule("cut_axes", f"{name}, inside the other burst,", factor, length, length)
    if loaded[0] == stored[0]:
        what = f"{_OUT_FACTOR}, on the axis of {_IN_FACTOR},"
        yield range_rule("cut_axes", what, tiling.out_factor, tiling.in_factor, tiling.in_factor)


def _rules(problem: TransposeProblem, platform: Platform, tiling: GatherTiling) -> Iterator[Rule]:
    yield from _cut_rules(problem, tiling)
    sides, walk = sides_of(problem, tiling), walk_of(problem, tiling)
    buffers, extents = buffers_of(problem, platform), walk.extents
    slab = sides.buffer_order[-len(sides.loaded) - 1 :]  # What one copy instruction packs.
    tile = maximum(padded_tile(problem, extents, slab), padded_tile(problem, extents, sides.stored))
    yield buffer_rule("ub", "a UB data buffer", tile * problem.element_bytes, buffers.data_bytes)
    yield burst_rule(span(extents, slab[: -len(sides.loaded)]))
    vector = round_up(span(extents, sides.stored) * index_bytes(problem), BLOCK_BYTES)
    short_in, short_out = short_cuts(problem, tiling)
    indices = (short_in + 2 * short_out) * vector + maximum(vector, REGISTER_BYTES)
    yield buffer_rule("index", "the UB index buffer", indices, buffers.index_bytes)
    yield range_rule("share", "blkFactor", tiling.core_tiles, 1, walk.tiles)


def _tiles(
    problem: TransposeProblem, platform: Platform, limits: Limits, smallest: GatherTiling
) -> GatherTiling:
    loaded, stored = sides_of(problem, smallest)
    whole = {*loaded[1:], *stored[1:]}
    free = {loaded[0], stored[0]} - whole
    most = (
        buffers_of(problem, platform).data_bytes // problem.element_bytes // problem.volume(whole)
    )

    def factors(name: str, axis: int) -> list[int]:
        ladder = factor_ladder(
            problem.shape[axis],
            most,
            problem.block_elements,
            platform.vector_cores,
            other_tiles=problem.elements // problem.volume(whole | free),
            rungs=COARSE if len(free) == 2 else FINE,
        )
        if axis == loaded[0]:  # One bank more makes an aligned stride free of conflicts.
            aligned = (factor for factor in ladder if factor % problem.block_elements == 0)
            skewed = {size + BANK_BYTES // problem.element_bytes for size in aligned}
            ladder = sorted({*ladder, *skewed}, reverse=True)
        return limits.candidates(name, ladder if axis in free else [problem.shape[axis]])

    columns: list[Column]
    if loaded[0] == stored[0]:
        name = _OUT_FACTOR if _OUT_FACTOR in limits.pins else _IN_FACTOR
        columns = 2 * combinations(factors(name, loaded[0]))
    else:
        columns = combinations(factors(_IN_FACTOR, loaded[0]), factors(_OUT_FACTOR, stored[0]))
    return smallest._replace(in_factor=columns[0], out_factor=columns[1])


def _candidates(
    problem: TransposeProblem, platform: Platform, limits: Limits
) -> Iterator[GatherTiling]:
    for in_axes, out_axes in product(range(1, min(MAX_SIDE_AXES, problem.rank) + 1), repeat=2):
        tilings = _tiles(problem, platform, limits, GatherTiling(in_axes, out_axes))
        legal = all_hold(rule.holds for rule in _rules(problem, platform, tilings))
        volume = prod(walk_of(problem, tilings).extents)
        kept = take(tilings, worthwhile(problem, platform, volume, legal))
        if pinned := limits.candidates("blkFactor", ()):
            yield branch(kept, "core_tiles", filter(None, pinned))
        else:
            tiles = walk_of(problem, kept).tiles
            kept, per_core = spread(kept, tiles, core_budgets(problem, platform, limits))
            yield kept._replace(core_tiles=per_core)


def _shares(problem: TransposeProblem, tiling: GatherTiling) -> list[float]:
    walk = walk_of(problem, tiling)
    return walk.shares([*range(0, walk.tiles, tiling.core_tiles), walk.tiles])


def _decisions(problem: TransposeProblem, tiling: GatherTiling) -> Record:
    axes = len(sides_of(problem, tiling).buffer_order)
    layout = dict(zip(_LAYOUT, (axes, axes - tiling.in_axes, axes - tiling.out_axes), strict=True))
    factors = {_IN_FACTOR: tiling.in_factor, _OUT_FACTOR: tiling.out_factor}
    return layout | factors | {"blkFactor": tiling.core_tiles}


def _derived(problem: TransposeProblem, tiling: GatherTiling) -> Record:
    loaded, stored = sides_of(problem, tiling)
    return {
        "inUbCutAxisSize": problem.shape[loaded[0]],
        "outUbCutAxisSize": problem.shape[stored[0]],
        "usedCoreCnt": blocks(problem, tiling),
        "blkTailFactor": last_share(walk_of(problem, tiling).tiles, tiling.core_tiles),
    }


def _read(problem: TransposeProblem, platform: Platform, values: Mapping[str, int]) -> GatherTiling:
    require_tiling_fields(values, (*_LAYOUT, _IN_FACTOR, _OUT_FACTOR))
    total, *positions = _LAYOUT
    in_axes, out_axes = counts = [values[total] - values[name] for name in positions]
    for name, count in zip(positions, counts, strict=True):
        require_within(f"{total} less {name}", count, 1, min(MAX_SIDE_AXES, problem.rank))
    tiling = GatherTiling(in_axes, out_axes, values[_IN_FACTOR], values[_OUT_FACTOR])
    cores = values.get("usedCoreCnt", values.get("blockDim")) or platform.vector_cores
    tiles = walk_of(problem, tiling).tiles if tiling.in_factor and tiling.out_factor else 1
    return tiling._replace(core_tiles=values.get("blkFactor", ceil_div(tiles, cores)))


GATHER: Template[GatherTiling] = Template(
    name="gather",
    key=10006,
    needs="at least two axes",
    suits=lambda problem: problem.rank >= 2,
    rules=_rules,
    candidates=_candidates,
    blocks=blocks,
    shares=_shares,
    decisions=_decisions,
    derived=_derived,
    read=_read,
)
