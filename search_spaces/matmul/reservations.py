"""The buffer space that a TCubeTiling tells the kernel to reserve."""

from search_spaces.arithmetic import (
    ACCUMULATOR_BYTES,
    BLOCK_BYTES,
    CUBE_EDGE,
    Column,
    ceil_div,
    maximum,
)
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.tiling import CubeTiling, Side, sides

_SCALE_BYTES = 8  # Of an int8 product's scale for one column.


def shared_l1_bytes(product: Geometry, tiling: CubeTiling) -> Column:
    widths = tiling.depth_a * tiling.base_m + tiling.depth_b * tiling.base_n
    bias = product.bias_bytes * tiling.base_n if product.like_910b else 0
    return product.element_bytes * tiling.base_k * widths + bias


def shared_l0c_bytes(tiling: CubeTiling) -> Column:
    return ACCUMULATOR_BYTES * tiling.base_m * tiling.base_n


def staged_tile_bytes(side: Side, base_k: Column) -> Column:
    """The UB that the 310P needs to rearrange one L1 tile."""
    operand = side.operand
    if operand.nz and (operand.element_bytes > 1 or operand.k_contiguous):
        return 0
    width, depth = side.step * side.base, side.step_k * base_k
    rows, row = (width, depth) if operand.k_contiguous else (depth, width)
    bank_conflict = ceil_div(row, CUBE_EDGE) % CUBE_EDGE == 0
    return operand.element_bytes * rows * (row + CUBE_EDGE * bank_conflict)


def staged_result_bytes(product: Geometry, tiling: CubeTiling) -> Column:
    scale_bytes = _SCALE_BYTES if product.element_bytes == 1 else 0
    per_column = maximum(product.output_bytes * tiling.base_m, max(product.bias_bytes, scale_bytes))
    return per_column * tiling.base_n


def staging_bytes(product: Geometry, tiling: CubeTiling) -> Column:
    """transLength: the largest thing that passes through UB."""
    if not product.stages_in_ub:
        return 0
    a, b = (staged_tile_bytes(side, tiling.base_k) for side in sides(product, tiling))
    return maximum(maximum(a, b), staged_result_bytes(product, tiling))


def shared_ub_bytes(product: Geometry, tiling: CubeTiling) -> Column:
    if not product.stages_in_ub:
        return 0

    def ragged_rows(side: Side) -> Column:
        along_k = side.operand.k_contiguous
        rows, row = (side.base, tiling.core_k) if along_k else (tiling.base_k, side.core)
        return rows * (row * product.element_bytes % BLOCK_BYTES != 0)

    ragged_output = product.output_bytes * tiling.core_n % BLOCK_BYTES != 0
    padding = BLOCK_BYTES * (ragged_output + maximum(*map(ragged_rows, sides(product, tiling))))
    return product.output_bytes * tiling.base_m * tiling.base_n + padding
