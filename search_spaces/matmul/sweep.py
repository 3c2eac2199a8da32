"""What completes a matmul choice: baseK, and each operand's L1 tile and copies."""

import numpy as np

from search_spaces.arithmetic import (
    CUBE_EDGE,
    Column,
    ceil_div,
    maximum,
    minimum,
    round_down,
    round_up,
    where,
)
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.problem import MatmulProblem
from search_spaces.matmul.reservations import staged_tile_bytes
from search_spaces.matmul.tiling import CubeTiling, MatmulTiling, Side, k_blocks, sides
from search_spaces.space import PLAN_A, PLAN_B, SHARED_1, Limits, Sweep, along

_ALL = 2**31  # Stands for as many as there are, or as fit.
# K step, M or N step, and copies. Only a tile that spans K may be wider than one base block.
_PLANS = (
    *((step_k, 1, 2) for step_k in (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32)),
    (_ALL, 1, 2),
    (_ALL, 1, 1),
    (_ALL, _ALL, 2),
    (_ALL, _ALL, 1),
    *((step_k, 1, 1) for step_k in (1, 2, 4, 8)),
)


def base_k_unit(product: Geometry) -> int:
    if product.a.k_contiguous and product.b.k_contiguous:
        return product.fractal_k
    return max(product.fractal_k, CUBE_EDGE)


def deepest_base_k(product: Geometry, tiling: CubeTiling, l0_copies: Column) -> Column:
    """The most that fits L0A and L0B, with one base block of each operand in L1."""
    unit, platform = base_k_unit(product), product.platform
    l0_elements = minimum(platform.l0a_bytes // tiling.base_m, platform.l0b_bytes // tiling.base_n)
    in_l0 = round_down(l0_elements // (l0_copies * product.element_bytes), unit)
    both = product.a.block_bytes(tiling.base_m, unit) + product.b.block_bytes(tiling.base_n, unit)
    in_l1 = (product.l1_bytes - product.bias_l1_bytes(tiling.base_n)) // both * unit
    return minimum(in_l0, in_l1)


def sweep(
    problem: MatmulProblem, product: Geometry, limits: Limits, choices: MatmulTiling
) -> Sweep:
    tilings = choices._replace(base_k=_base_depths(problem, product, choices, limits))
    a, b = sides(product, tilings)
    a, a_viable = _plans(product, tilings, limits, PLAN_A, a, b)
    b, b_viable = _plans(product, tilings, limits, PLAN_B, b, sides(product, tilings)[0])
    planned = tilings._replace(
        step_m=a.step,
        step_ka=a.step_k,
        depth_a=a.depth,
        step_n=b.step,
        step_kb=b.step_k,
        depth_b=b.depth,
    )
    return Sweep(planned, (a_viable, b_viable))


def _base_depths(
    problem: MatmulProblem, product: Geometry, choices: MatmulTiling, limits: Limits
) -> Column:
    """The deepest, and the two powers of two at or below it, which keep rows aligned."""
    deepest, (least, most) = choices.base_k, problem.base_range("k")
    if least == most or "baseK" in limits.pins:
        return deepest
    power = 1 << np.log2(deepest).astype(np.int64)
    depths = where(
        along(SHARED_1, [True, False, False]), deepest, power >> along(SHARED_1, [0, 0, 1])
    )
    return maximum(depths, round_up(least, base_k_unit(product)))


def _plans(
    product: Geometry, tilings: MatmulTiling, limits: Limits, axis: int, side: Side, other: Side
) -> tuple[Side, Column]:
    """One operand's plans, and which of them leave the other operand a base block."""
    operand, base_k = side.operand, tilings.base_k
    step_k, step, copies = (along(axis, column) for column in zip(*_PLANS, strict=True))
    block_bytes = operand.block_bytes(side.base, base_k)
    other_bytes = other.operand.block_bytes(other.base, base_k)
    room = product.l1_bytes - product.bias_l1_bytes(tilings.base_n) - other_bytes

    step_k, own_blocks = minimum(step_k, k_blocks(tilings)), ceil_div(side.core, side.base)
    widest = np.clip((room - other_bytes) // (copies * step_k * block_bytes), 1, step)
    step = ceil_div(own_blocks, ceil_div(own_blocks, widest))
    side = _pinned(side._replace(step=step, step_k=step_k), copies, limits, k_blocks(tilings))

    viable = side.depth * block_bytes <= room
    if product.stages_in_ub:
        viable = viable & (2 * staged_tile_bytes(product, side, base_k) <= product.ub_bytes)
    # The bound counts reloads from the largest tile on each axis, so that must be one that fits.
    step, step_k = where(viable, side.step, 1), where(viable, side.step_k, 1)
    return side._replace(step=step, step_k=step_k), viable


def _pinned(side: Side, copies: Column, limits: Limits, k_blocks: Column) -> Side:
    """Pins replace the usual values, and what is not pinned makes way for them."""
    name, axis = side.operand.name, side.operand.axis
    step, step_k, depth = (
        pin if isinstance(pin := limits.pins.get(field), int) else 0
        for field in (f"step{axis}", f"stepK{name.lower()}", f"depth{name}1")
    )
    if step:
        side = side._replace(step=step, step_k=k_blocks if step > 1 else side.step_k)
    if step_k:
        side = side._replace(step_k=step_k, step=where(step_k >= k_blocks, side.step, step or 1))
    if depth and not step_k:
        side = side._replace(step_k=maximum(1, depth // (copies * side.step)))
    return side._replace(depth=copies * side.step * side.step_k)
