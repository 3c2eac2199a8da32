"""What a matrix product asks of GM once L2 has served what it can."""

from cost.cube import precision_of
from cost.work import Essentials, l2_miss_share, unavoidable_gm_bytes
from search_spaces.arithmetic import Column
from search_spaces.matmul.geometry import Geometry


def miss_share(product: Geometry, working_set_bytes: Column) -> Column:
    """Of the reads of some data, when this much passes through L2 from one read to the next."""
    return l2_miss_share(product.platform.l2_bytes, working_set_bytes)


def footprint_bytes(product: Geometry, rows: Column, columns: Column, depth: Column) -> Column:
    """A region of C with the strips of A and B behind it."""
    strips = float(product.element_bytes) * depth * (rows + columns)
    return strips + float(product.output_bytes) * rows * columns


def _tensor_bytes(product: Geometry, batches: tuple[int, int]) -> tuple[float, float, float]:
    """Of A, B and C, as far as they lie in GM."""
    a_bytes, b_bytes = (each.gm_bytes_per_k * product.k for each in (product.a, product.b))
    c_bytes = float(product.output_bytes * product.m * product.n) * (not product.c_in_ub)
    return a_bytes * batches[0], b_bytes * batches[1], c_bytes * max(batches)


def first_touch_bytes(product: Geometry, batches: tuple[int, int] = (1, 1)) -> float:
    """GM traffic that no tiling avoids. `batches` counts the matrices in A and in B."""
    a_bytes, b_bytes, c_bytes = _tensor_bytes(product, batches)
    return float(unavoidable_gm_bytes(product.platform.l2_bytes, a_bytes + b_bytes, c_bytes))


def cold_bytes(product: Geometry, width: int, cores: Column) -> Column:
    """One core's share of the first read of A or B: only the first to reach data waits for GM."""
    return float(product.element_bytes * width * product.k) / cores


def reread_bytes(
    product: Geometry, width: int, passes: Column, working_set_bytes: Column
) -> Column:
    """GM traffic of the passes over A or B after the first. Cores that run together share one."""
    operand_bytes = float(product.element_bytes * width * product.k)
    return (passes - 1) * (operand_bytes * miss_share(product, working_set_bytes))


def product_essentials(product: Geometry, batches: tuple[int, int] = (1, 1)) -> Essentials:
    macs = float(max(batches) * product.m * product.n * product.k)
    gm_bytes = first_touch_bytes(product, batches=batches)
    a_bytes, b_bytes, c_bytes = _tensor_bytes(product, batches)
    kept_bytes = a_bytes + b_bytes + c_bytes - gm_bytes
    precision = precision_of(product.dtype, product.hf32)
    return Essentials(gm_bytes, macs, precision, kept_bytes, weight_bytes=b_bytes)
