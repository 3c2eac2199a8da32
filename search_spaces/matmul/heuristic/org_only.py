"""The tiler's other algorithm, which it takes when SetShape leaves M and N unset."""

from typing import NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, round_down, round_up
from search_spaces.matmul.geometry import Geometry, Operand
from search_spaces.matmul.heuristic.finishing import ALIGNED_ROW_BYTES, share_of
from search_spaces.matmul.heuristic.fractals import Extent, in_fractals
from search_spaces.matmul.problem import MatmulProblem
from search_spaces.matmul.steps import double_buffered_steps
from search_spaces.platforms import KIB

_OUTPUTS_PER_CORE = 26_214  # Four fifths of a 128 x 256 block.
_SHORT_EDGE, _LONG_EDGE, _LONGEST_EDGE = 128, 256, 384
_BASE_ROW_BYTES = 128
_HALF_L0_BYTES = 32 * KIB
_LARGE_L0C_BYTES = 256 * KIB
_SHALLOW_K, _FEW_ROWS = 32, 64
_OUTPUTS_PER_CYCLE = 64
_SAME_INTENSITY, _SAME_CYCLES = 1e-4, 0.01
_L1_SLACK_BYTES = 256


class GridPlan(NamedTuple):
    cores: Extent
    block: Extent  # In elements.
    approximate: bool = False


class _Rating(NamedTuple):
    cores: Extent
    cycles: float
    intensity: float
    spread: int


def plan_grid(problem: MatmulProblem, product: Geometry) -> GridPlan | None:
    """None where the usual algorithm stays in charge."""
    cores, outputs = product.cores, product.m * product.n
    if not problem.org_only or problem.split_k or cores == 1 or product.stages_in_ub:
        return None
    block = _usual_block(problem, product)
    if outputs > _OUTPUTS_PER_CORE * cores and product.m >= _SHORT_EDGE:
        return GridPlan(_most_intense_grid(product, block), block)
    if outputs >= _OUTPUTS_PER_CORE * cores:
        return None
    if product.m <= _SHORT_EDGE and product.n >= _SHORT_EDGE * cores:
        return GridPlan(Extent(1, cores, 1), _fitted_block(product, product.m, product.n // cores))
    if product.n <= _LONG_EDGE and product.m >= _SHORT_EDGE * cores:
        return GridPlan(Extent(cores, 1, 1), _fitted_block(product, product.m // cores, product.n))
    return _least_traffic_plan(product, block)


def plan_steps(product: Geometry, block: Extent) -> tuple[int, int]:
    """Each operand starts with half of L1."""
    size = 2 * product.element_bytes * block.k
    depth_a = product.l1_bytes // (size * block.m)
    depth_b = (product.l1_bytes + _L1_SLACK_BYTES) // (size * block.n)
    bytes_a, bytes_b = (
        product.a.block_bytes(block.m, block.k),
        product.b.block_bytes(block.n, block.k),
    )
    if depth_a * bytes_a + depth_b * bytes_b > product.l1_bytes - product.bias_bytes * block.n:
        padded_m, padded_n = (
            operand.block_bytes(edge, CUBE_EDGE)
            for operand, edge in ((product.a, block.m), (product.b, block.n))
        )
        if padded_m <= padded_n:
            depth_a //= 2
        else:
            depth_b //= 2
    return double_buffered_steps(depth_a, depth_b, block.k, product.element_bytes, product.k)


def _usual_block(problem: MatmulProblem, product: Geometry) -> Extent:
    rows, columns = _LONG_EDGE if product.l0c_bytes == _LARGE_L0C_BYTES else _SHORT_EDGE, _LONG_EDGE
    if product.trans_a and product.trans_b:
        rows, columns = _LONG_EDGE, _SHORT_EDGE
    depth = _BASE_ROW_BYTES // product.element_bytes
    return Extent(problem.fix_base_m or rows, problem.fix_base_n or columns, depth)


def _fitted_block(product: Geometry, core_m: int, core_n: int) -> Extent:
    rows = min(_SHORT_EDGE, round_up(core_m, CUBE_EDGE))
    depth = min(_BASE_ROW_BYTES // product.element_bytes, round_up(product.k, _SHALLOW_K))
    widest = _LONGEST_EDGE if depth <= _SHALLOW_K and rows <= _FEW_ROWS else _LONG_EDGE
    columns = min(widest, round_up(core_n, CUBE_EDGE))
    deepest = _HALF_L0_BYTES // product.element_bytes // max(rows, columns)
    unit = product.fractal_k
    return Extent(rows, columns, min(round_up(product.k, unit), round_down(deepest, unit)))


def _strips(rows: int, columns: int, block: Extent) -> int:
    return int(rows * ceil_div(columns, block.n) + columns * ceil_div(rows, block.m))


def _rate(product: Geometry, cores: Extent, block: Extent) -> _Rating:
    def wants_alignment(operand: Operand) -> bool:
        aligned = operand.width * operand.element_bytes % ALIGNED_ROW_BYTES == 0
        return aligned and not operand.k_contiguous

    rows = share_of(product, product.m, cores.m, wants_alignment(product.a))
    columns = share_of(product, product.n, cores.n, wants_alignment(product.b))
    cycles = rows.extent * columns.extent / _OUTPUTS_PER_CYCLE
    memory = _BASE_ROW_BYTES * _strips(rows.extent, columns.extent, block)
    if rows.missed or columns.missed:
        memory *= 2
    spread = (product.cores - cores.m) * block.m + (product.cores - cores.n) * block.n
    return _Rating(cores, cycles, cycles / memory, spread)


def _replaces(new: _Rating, best: _Rating) -> bool:
    if abs(new.intensity - best.intensity) > _SAME_INTENSITY:
        return new.intensity > best.intensity
    if abs(new.cycles - best.cycles) < _SAME_CYCLES * best.cycles:
        return new.spread > best.spread
    return new.cycles < best.cycles


def _most_intense_grid(product: Geometry, block: Extent) -> Extent:
    grids = (Extent(m, product.cores // m, 1) for m in divisors(product.cores))
    best, *others = (_rate(product, cores, block) for cores in grids)
    for rating in others:
        if _replaces(rating, best):
            best = rating
    return best.cores


def _least_traffic_plan(product: Geometry, block: Extent) -> GridPlan:
    """The vendor sorts with a comparison that is not transitive, so this follows its intent."""
    whole = in_fractals(product)

    def extents(cores: Extent) -> tuple[int, int]:
        return ceil_div(product.m, cores.m), ceil_div(product.n, cores.n)

    grids = (
        Extent(m, n, 1)
        for m in range(1, min(product.cores, whole.m) + 1)
        for n in range(1, min(product.cores // m, whole.n) + 1)
    )
    best = min(grids, key=lambda cores: _strips(*extents(cores), block))
    return GridPlan(best, _fitted_block(product, *extents(best)), approximate=True)
