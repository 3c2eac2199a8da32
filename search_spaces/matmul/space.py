"""The Matmul API's search space: core grid, base block and order outside, L1 plans inside."""

from functools import partial

import numpy as np

from search_spaces.arithmetic import (
    ACCUMULATOR_BYTES,
    CUBE_EDGE,
    Column,
    ceil_div,
    minimum,
    round_up,
    where,
)
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.matmul.reservations import shared_l0c_bytes, staged_result_bytes
from search_spaces.matmul.rules import winner_rules
from search_spaces.matmul.sweep import base_k_unit, deepest_base_k, sweep
from search_spaces.matmul.tiling import (
    M_FIRST,
    N_FIRST,
    TRAVERSE_ORDERS,
    MatmulTiling,
    block_count,
)
from search_spaces.platforms import Platform
from search_spaces.rules import all_hold
from search_spaces.space import Family, Limits, branch, is_snug, row_count, take

_AXES = (
    *("usedCoreNum", "singleCoreK", "baseN", "baseM"),
    *("singleCoreN", "singleCoreM", "iterateOrder"),
)
_GRID_PINS = frozenset({"usedCoreNum", "singleCoreM", "singleCoreN", "singleCoreK"})
_FINE_EDGES_END, _COARSE_STEP = 256, 64
_EDGES = (
    *range(CUBE_EDGE, _FINE_EDGES_END, CUBE_EDGE),
    *range(_FINE_EDGES_END, 512, _COARSE_STEP),
    *(512, 768, 1024),
)
_HALF_LINE_BYTES = 256
_SMALLEST_BLOCK_SHARE = 1 / 4  # Of the largest base block that the same grid could have.
# Core blocks, in full accumulators, up to which it can pay to leave most cores idle or to split K.
_IDLING_PAYS, _SPLITTING_PAYS = 4, 16


def space(
    problem: MatmulProblem, platform: Platform, baseline: MatmulTiling | None, limits: Limits
) -> list[Family[MatmulTiling]]:
    product = geometry(problem, platform)
    blocks = _base_blocks(problem, product, _grids(problem, product, limits), limits)
    choices = _ordered(problem, _with_l0_plan(problem, product, blocks, limits), limits)
    completion = partial(sweep, problem, product, limits)
    return [Family(name="MDL", choices=choices, axes=_AXES, sweep=completion)]


def _core_extents(length: int, cores: int, units: set[int]) -> list[int]:
    shares = {ceil_div(length, split) for split in range(1, cores + 1)}
    return sorted({min(length, round_up(share, unit)) for share in shares for unit in units})


def _grids(problem: MatmulProblem, product: Geometry, limits: Limits) -> MatmulTiling:
    """Even shares, rounded up to a fractal, and to whole or half lines where rows run that way."""
    half_line, cores = _HALF_LINE_BYTES // product.element_bytes, product.cores
    aligned = {CUBE_EDGE, half_line, 2 * half_line}
    units_m = aligned if product.trans_a else {CUBE_EDGE}
    units_n = {CUBE_EDGE, half_line} if product.trans_b else aligned  # The rows of C run along N.
    k_splits = cores if problem.split_k else 1
    extents = {
        ("core_k", "singleCoreK"): _core_extents(
            product.k, k_splits, {product.fractal_k, 2 * half_line}
        ),
        ("core_n", "singleCoreN"): _core_extents(product.n, cores, units_n),
        ("core_m", "singleCoreM"): _core_extents(product.m, cores, units_m),
    }
    grids = MatmulTiling(core_m=product.m, core_n=product.n, core_k=product.k)
    for (field, name), usual in extents.items():
        positive = [extent for extent in limits.candidates(name, usual) if extent > 0]
        grids = branch(grids, field, positive, lambda grid: block_count(product, grid) <= cores)
    grids = grids._replace(cores=block_count(product, grids))
    if _GRID_PINS & limits.pins.keys():
        return grids
    accumulators = grids.core_m * grids.core_n / (product.l0c_bytes // ACCUMULATOR_BYTES or 1)
    busy = 2 * grids.cores > min(cores, product.platform.cube_cores)
    whole_k = grids.core_k == product.k
    useful = (busy | (accumulators <= _IDLING_PAYS)) & (whole_k | (accumulators <= _SPLITTING_PAYS))
    return take(grids, useful)


def _base_blocks(
    problem: MatmulProblem, product: Geometry, grids: MatmulTiling, limits: Limits
) -> MatmulTiling:
    thinnest = grids._replace(base_m=CUBE_EDGE, base_n=CUBE_EDGE, base_k=base_k_unit(product))
    blocks = _with_edges(problem, product, thinnest, limits, "n")
    blocks = _with_edges(problem, product, blocks, limits, "m")
    if not row_count(blocks) or {"baseM", "baseN"} & limits.pins.keys():
        return blocks
    area = blocks.base_m * blocks.base_n
    widest = minimum(blocks.core_m, blocks.base_m.max()) * minimum(
        blocks.core_n, blocks.base_n.max()
    )
    return take(blocks, area >= _SMALLEST_BLOCK_SHARE * minimum(widest, area.max()))


def _with_edges(
    problem: MatmulProblem, product: Geometry, tilings: MatmulTiling, limits: Limits, axis: str
) -> MatmulTiling:
    least, most = problem.base_range(axis)
    usual = sorted({min(max(edge, round_up(least, CUBE_EDGE)), most) for edge in _EDGES})
    edges = [e for e in limits.candidates(f"base{axis.upper()}", usual) if least <= e <= most]

    def useful(t: MatmulTiling) -> Column:
        edge, extent = getattr(t, f"base_{axis}"), getattr(t, f"core_{axis}")
        coarse = (edge >= _FINE_EDGES_END) & (edge < extent + _COARSE_STEP)
        # The user's range may leave no snug edge.
        nearest = edge == np.clip(round_up(extent, CUBE_EDGE), edges[0], edges[-1])
        return (is_snug(edge, extent, CUBE_EDGE) | coarse | nearest) & _block_fits(product, t)

    return branch(tilings, f"base_{axis}", edges, useful if edges else lambda _: False)


def _block_fits(product: Geometry, tilings: MatmulTiling) -> Column:
    fits = shared_l0c_bytes(tilings) <= product.l0c_bytes
    if product.stages_in_ub:
        return fits & (2 * staged_result_bytes(product, tilings) <= product.ub_bytes)
    if product.bias_bytes:
        return fits & (ACCUMULATOR_BYTES * tilings.base_n <= product.bias_table_bytes)
    return fits


def _with_l0_plan(
    problem: MatmulProblem, product: Geometry, blocks: MatmulTiling, limits: Limits
) -> MatmulTiling:
    """L0 buffers are doubled wherever they fit, and baseK holds its greatest value."""
    least, most = problem.base_range("k")
    if isinstance(pinned := limits.pins.get("baseK"), int):
        least, most = max(least, pinned), min(most, pinned)
    unit = base_k_unit(product)
    least = round_up(least, unit)
    doubles = deepest_base_k(product, blocks, l0_copies=2) >= least
    l0a_buffers = limits.pins.get("dbL0A", where(doubles, 2, 1))
    l0b_buffers = limits.pins.get("dbL0B", where(doubles, 2, 1))
    copies = where((l0a_buffers == 2) & (l0b_buffers == 2), 2, 1)
    needed = minimum(most, round_up(blocks.core_k, unit).clip(least)) // unit * unit
    accumulators = where(2 * shared_l0c_bytes(blocks) <= product.l0c_bytes, 2, 1)
    planned = blocks._replace(
        base_k=minimum(deepest_base_k(product, blocks, copies), needed),
        l0a_buffers=l0a_buffers,
        l0b_buffers=l0b_buffers,
        l0c_buffers=limits.pins.get("dbL0C", accumulators),
    )
    planned = take(planned, planned.base_k >= least)
    # Some problems admit no winner at all, such as an NZ operand of a ragged size.
    thinnest = planned._replace(base_k=least)
    return take(
        planned, all_hold([planned.base_k > 0, *(r.holds for r in winner_rules(product, thinnest))])
    )


def _ordered(problem: MatmulProblem, blocks: MatmulTiling, limits: Limits) -> MatmulTiling:
    usual = [TRAVERSE_ORDERS[problem.traverse]] if problem.traverse else [M_FIRST, N_FIRST]
    orders = limits.candidates("iterateOrder", usual)

    def matters(t: MatmulTiling) -> Column:
        return (t.order == orders[0]) | (t.base_m < t.core_m) & (t.base_n < t.core_n)

    return branch(blocks, "order", orders, matters)
