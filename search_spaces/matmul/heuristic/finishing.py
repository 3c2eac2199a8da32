"""The tiler's last step: core extents, the order, and corrections for float32."""

from typing import NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, round_up
from search_spaces.errors import HeuristicError
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.heuristic.fractals import Extent, as_int32, in_fractals
from search_spaces.matmul.problem import MatmulProblem
from search_spaces.matmul.reservations import shared_l1_bytes, shared_ub_bytes
from search_spaces.matmul.tiling import M_FIRST, N_FIRST, TRAVERSE_ORDERS, MatmulTiling

ALIGNED_ROW_BYTES = 256


class Share(NamedTuple):
    extent: int
    missed: bool = False  # Alignment was wanted, but would have left a core idle.


def share_of(product: Geometry, length: int, cores: int, align: bool) -> Share:
    extent = ceil_div(length, cores)
    if not align or cores == 1:
        return Share(extent)
    aligned = round_up(extent, ALIGNED_ROW_BYTES // product.element_bytes)
    return Share(aligned) if aligned < ceil_div(length, cores - 1) else Share(extent, True)


def core_extents(product: Geometry, cores: Extent, split_k: bool, align: bool) -> Extent:
    """In elements. They come from the grid alone, not from the extent that was planned for."""
    even = Extent(product.m, product.n, product.k).over(cores)
    if product.cores == 1:
        return even
    whole, per_input = in_fractals(product), CUBE_EDGE // 2 * product.element_bytes
    inputs = as_int32(per_input * even.n * even.k) + as_int32(per_input * even.m * even.k)
    store_bound = CUBE_EDGE * product.output_bytes * as_int32(even.m * even.n) > inputs
    align_m, align_n = align and product.trans_a, align and (not product.trans_b or store_bound)
    return Extent(
        share_of(product, CUBE_EDGE * whole.m, cores.m, align_m).extent,
        share_of(product, CUBE_EDGE * whole.n, cores.n, align_n).extent,
        product.fractal_k * ceil_div(whole.k, cores.k) if split_k else product.k,
    )


def choose_order(problem: MatmulProblem, tiling: MatmulTiling, whole_a: bool, whole_b: bool) -> int:
    """`whole_a` says that A's tile spans the core's K."""
    if problem.traverse:
        return TRAVERSE_ORDERS[problem.traverse]
    if whole_a and whole_b:
        rows, columns = tiling.core_m, tiling.core_n
        holding_a = rows + columns * ceil_div(rows, tiling.step_m * tiling.base_m)
        holding_b = columns + rows * ceil_div(columns, tiling.step_n * tiling.base_n)
        return N_FIRST if holding_a < holding_b else M_FIRST
    return N_FIRST if whole_a else M_FIRST


def corrected(product: Geometry, tiling: MatmulTiling, copies_b: int) -> MatmulTiling:
    wide, base_k, depth_b = product.dtype == "float32", tiling.base_k, tiling.depth_b
    if wide and product.like_910b:
        padded_k = round_up(base_k, CUBE_EDGE)
        a_elements = tiling.depth_a * tiling.base_m * (padded_k if product.trans_a else base_k)
        b_elements = depth_b * tiling.base_n * padded_k
        if product.element_bytes * (a_elements + b_elements) > product.l1_bytes:
            depth_b = max(1, depth_b * base_k // padded_k)
    tiling = tiling._replace(depth_b=depth_b, step_n=min(tiling.step_n, depth_b))
    if wide and base_k == product.fractal_k:
        return tiling._replace(step_kb=1, depth_b=tiling.step_n * copies_b)
    return tiling


def check_reservations(product: Geometry, tiling: MatmulTiling) -> None:
    needs = (
        ("shareL1Size", shared_l1_bytes(product, tiling), "L1", product.l1_bytes),
        ("shareUbSize", shared_ub_bytes(product, tiling), "UB", product.ub_bytes),
    )
    for name, needed, buffer, capacity in needs:
        if needed > capacity:
            raise HeuristicError(
                f"the tiler's own choice has {name}={needed}, but {buffer} has {capacity} bytes"
            )
