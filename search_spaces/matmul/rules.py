"""When a TCubeTiling is legal for the MDL kernel. R rules bind every tiling, S rules a winner.

Each kernel adds its own R2 and S1, which say how blocks reach the cores.
"""

from collections.abc import Iterator

from search_spaces.arithmetic import (
    ACCUMULATOR_BYTES,
    BLOCK_BYTES,
    CUBE_EDGE,
    Column,
    ceil_div,
    where,
)
from search_spaces.matmul import reservations
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.problem import MAX_FIELD, MatmulProblem, geometry
from search_spaces.matmul.record import cube_decisions
from search_spaces.matmul.tiling import (
    TRAVERSE_ORDERS,
    CubeTiling,
    MatmulTiling,
    Side,
    block_count,
    k_blocks,
    sides,
)
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, Severity, buffer_rule, multiple_rule, range_rule

KERNEL_RULE_TITLES = {
    "R1": "Field ranges",
    "R2": "Core grid",
    "R3": "Base block alignment",
    "R4": "L0 capacity",
    "R5": "Bias table capacity",
    "R6": "L1 capacity",
    "R7": "L1 depths",
    "R8": "Wide L1 tiles",
    "R9": "Nested K steps",
    "S1": "No padding or spare core",
    "S2": "Transposed base block",
    "S3": "Nested K tile counts",
    "S4": "NZ alignment",
    "S5": "Passage through UB",
}
RULE_TITLES = KERNEL_RULE_TITLES | {"options": "Your setters"}
_FIELD_RANGES = {"iterateOrder": (0, 1), "dbL0A": (1, 2), "dbL0B": (1, 2), "dbL0C": (1, 2)}


def rules(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> Iterator[Rule]:
    product = geometry(problem, platform)
    yield from field_rules(tiling)
    yield from _grid_rules(problem, product, tiling)
    yield from kernel_rules(product, tiling)
    yield from winner_rules(product, tiling)
    yield from _option_rules(problem, tiling)


def as_policy(rule: Rule) -> Rule:
    return rule._replace(severity=Severity.POLICY, occupancy=None)


def field_rules(tiling: CubeTiling) -> Iterator[Rule]:
    """R1. It comes first, since the other rules divide by these fields."""
    for name, value in cube_decisions(tiling).items():
        rule = range_rule("R1", name, value, *_FIELD_RANGES.get(name, (1, MAX_FIELD)))
        yield rule._replace(severity=Severity.FAULT)


def kernel_rules(product: Geometry, tiling: CubeTiling) -> Iterator[Rule]:
    """R3 to R9."""
    platform, (a, b) = product.platform, sides(product, tiling)
    yield multiple_rule("R3", "baseM", tiling.base_m, CUBE_EDGE)
    yield multiple_rule("R3", "baseN", tiling.base_n, CUBE_EDGE)
    yield multiple_rule("R3", "baseK", tiling.base_k, product.fractal_k)

    copies = where(l0_doubled(tiling), 2, 1)
    row_bytes = copies * product.element_bytes * tiling.base_k
    yield _fits("R4", "baseM by baseK", "L0A", row_bytes * tiling.base_m, platform.l0a_bytes)
    yield _fits("R4", "baseN by baseK", "L0B", row_bytes * tiling.base_n, platform.l0b_bytes)
    accumulators = tiling.l0c_buffers * reservations.shared_l0c_bytes(tiling)
    yield _fits("R4", "baseM by baseN by dbL0C", "L0C", accumulators, product.l0c_bytes)
    if product.bias_bytes and not product.stages_in_ub:
        entries = ACCUMULATOR_BYTES * tiling.base_n
        yield _fits("R5", "baseN", "bias table", entries, product.bias_table_bytes)

    b_and_bias = b.l1_bytes(tiling.base_k) + product.bias_l1_bytes(tiling.base_n)
    needed = a.l1_bytes(tiling.base_k) + b_and_bias
    yield _fits("R6", "depthA1 with depthB1", "L1", needed, product.l1_bytes)

    blocks = k_blocks(tiling)
    yield from _tile_rules(a, blocks)
    yield from _tile_rules(b, blocks)
    yield Rule(
        "R9",
        _one_divides_other(a.step_k, b.step_k) | (a.step_k >= blocks) | (b.step_k >= blocks),
        lambda: (
            f"neither of stepKa={a.step_k} and stepKb={b.step_k} divides the other "
            f"or spans the {blocks} base blocks of K"
        ),
    )


def winner_rules(product: Geometry, tiling: CubeTiling) -> Iterator[Rule]:
    """S2 to S5: documented, but broken by the vendor's own tilers."""
    a, b = sides(product, tiling)
    if not (product.a.k_contiguous and product.b.k_contiguous):
        yield as_policy(multiple_rule("S2", "baseK", tiling.base_k, CUBE_EDGE))
    blocks = k_blocks(tiling)
    loads_a, loads_b = ceil_div(blocks, a.step_k), ceil_div(blocks, b.step_k)
    yield Rule(
        "S3",
        _one_divides_other(loads_a, loads_b),
        lambda: (
            f"stepKa={a.step_k} and stepKb={b.step_k} load K in {loads_a} and {loads_b} tiles, "
            "and neither count divides the other"
        ),
        Severity.POLICY,
    )
    for side in (a, b):
        if side.operand.nz:
            yield from map(as_policy, _nz_rules(product, tiling, side))
    if product.stages_in_ub:
        yield from map(as_policy, _staging_rules(product, tiling))


def l0_doubled(tiling: CubeTiling) -> Column:
    return (tiling.l0a_buffers == 2) & (tiling.l0b_buffers == 2)


def _one_divides_other(first: Column, second: Column) -> Column:
    return (first % second == 0) | (second % first == 0)


def _fits(name: str, what: str, buffer: str, needed: Column, capacity: int) -> Rule:
    rule = buffer_rule(name, buffer, needed, capacity)
    return rule._replace(reason=lambda: f"{what} {rule.reason()}")


def _tile_rules(side: Side, blocks: Column) -> Iterator[Rule]:
    name, axis, tile = side.operand.name, side.operand.axis, side.step * side.step_k
    step_k = f"stepK{name.lower()}"
    yield Rule(
        "R7",
        (side.depth == tile) | (side.depth == 2 * tile),
        lambda: (
            f"depth{name}1={side.depth} must be {tile} or {2 * tile}, "
            f"once or twice step{axis} x {step_k}"
        ),
    )
    yield Rule(
        "R8",
        (side.step == 1) | (side.step_k >= blocks),
        lambda: f"step{axis}={side.step} needs {step_k} of at least {blocks}, got {side.step_k}",
    )


def _nz_rules(product: Geometry, tiling: CubeTiling, side: Side) -> Iterator[Rule]:
    axis = side.operand.axis
    yield multiple_rule("S4", axis, side.operand.width, CUBE_EDGE)
    yield multiple_rule("S4", f"singleCore{axis}", side.core, CUBE_EDGE)
    yield multiple_rule("S4", "K", product.k, product.fractal_k)
    yield multiple_rule("S4", "singleCoreK", tiling.core_k, product.fractal_k)


def _staging_rules(product: Geometry, tiling: CubeTiling) -> Iterator[Rule]:
    if not product.c_nz:
        yield multiple_rule("S5", "N", product.n, BLOCK_BYTES // product.output_bytes)
    staging = 2 * reservations.staging_bytes(product, tiling)
    yield _fits("S5", "twice transLength", "UB", staging, product.ub_bytes)
    shared = reservations.shared_ub_bytes(product, tiling)
    yield _fits("S5", "shareUbSize", "UB", shared, product.ub_bytes)


def _grid_rules(problem: MatmulProblem, product: Geometry, tiling: MatmulTiling) -> Iterator[Rule]:
    """For a kernel in which each core computes one block."""
    blocks = block_count(product, tiling)
    yield Rule(
        "R2",
        blocks <= tiling.cores,
        lambda: f"the singleCore extents make {blocks} blocks, but usedCoreNum is {tiling.cores}",
        Severity.FAULT,
    )
    yield range_rule("R2", "usedCoreNum", tiling.cores, 1, product.cores)
    if not problem.split_k:
        yield Rule(
            "R2",
            tiling.core_k >= product.k,
            lambda: f"singleCoreK={tiling.core_k} is below K={product.k} without split_k",
        )
    yield as_policy(range_rule("S1", "singleCoreM", tiling.core_m, 1, product.m))
    yield as_policy(range_rule("S1", "singleCoreN", tiling.core_n, 1, product.n))
    yield as_policy(range_rule("S1", "usedCoreNum", tiling.cores, blocks, blocks))


def _option_rules(problem: MatmulProblem, tiling: MatmulTiling) -> Iterator[Rule]:
    """A winner keeps to the user's setters, even to those that CANN's tiler ignores."""
    for axis, base in zip("mnk", (tiling.base_m, tiling.base_n, tiling.base_k), strict=True):
        if (allowed := problem.base_range(axis)) != (1, MAX_FIELD):
            yield as_policy(range_rule("options", f"base{axis.upper()}", base, *allowed))
    if problem.traverse:
        order = TRAVERSE_ORDERS[problem.traverse]
        yield as_policy(range_rule("options", "iterateOrder", tiling.order, order, order))
