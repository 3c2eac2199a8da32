"""The decisions of a TCubeTiling, and the sizes that follow from them."""

from typing import NamedTuple, Protocol

from search_spaces.arithmetic import Column, ceil_div, minimum
from search_spaces.matmul.geometry import Geometry, Operand
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.platforms import Platform
from search_spaces.shares import grid_shares

M_FIRST, N_FIRST = 0, 1  # The axis that advances first; B stays in L1 with the one, A the other.
TRAVERSE_ORDERS = {"FIRSTM": M_FIRST, "FIRSTN": N_FIRST}
MAX_SCALE_FACTOR = 127
HELD_BLOCKS = 3  # N_BUFFER_33 keeps so many base blocks of A in L1, along M and along K.
_EVENLY_DEALT = 1000  # Blocks for each core, beyond which listing them would only take time.


class MatmulTiling(NamedTuple):
    """Extents count elements. An operand's L1 tile is its M or N step by its K step, in base
    blocks, and its depth is the base blocks that it has in L1: one tile or two."""

    cores: Column = 1
    core_m: Column = 0
    core_n: Column = 0
    core_k: Column = 0
    base_m: Column = 0
    base_n: Column = 0
    base_k: Column = 0
    depth_a: Column = 2
    depth_b: Column = 2
    step_m: Column = 1
    step_n: Column = 1
    order: Column = M_FIRST
    step_ka: Column = 1
    step_kb: Column = 1
    l0a_buffers: Column = 2
    l0b_buffers: Column = 2
    l0c_buffers: Column = 1
    # With MX, the L1 tile of an operand's scales is so many times its own, along each axis.
    scale_ka: Column = 1
    scale_kb: Column = 1
    scale_m: Column = 1
    scale_n: Column = 1


class CubeTiling(Protocol):
    """Any tiling with the fields of `MatmulTiling`; MatMulV3's has more."""

    @property
    def cores(self) -> Column: ...
    @property
    def core_m(self) -> Column: ...
    @property
    def core_n(self) -> Column: ...
    @property
    def core_k(self) -> Column: ...
    @property
    def base_m(self) -> Column: ...
    @property
    def base_n(self) -> Column: ...
    @property
    def base_k(self) -> Column: ...
    @property
    def depth_a(self) -> Column: ...
    @property
    def depth_b(self) -> Column: ...
    @property
    def step_m(self) -> Column: ...
    @property
    def step_n(self) -> Column: ...
    @property
    def order(self) -> Column: ...
    @property
    def step_ka(self) -> Column: ...
    @property
    def step_kb(self) -> Column: ...
    @property
    def l0a_buffers(self) -> Column: ...
    @property
    def l0b_buffers(self) -> Column: ...
    @property
    def l0c_buffers(self) -> Column: ...


class Side(NamedTuple):
    """What a tiling decides for one operand."""

    operand: Operand
    core: Column
    base: Column
    step: Column
    step_k: Column
    depth: Column
    scale_k: Column = 1
    scale_width: Column = 1

    @property
    def doubled(self) -> Column:
        return self.depth >= 2 * self.step * self.step_k

    @property
    def copies(self) -> Column:
        return 1 + self.doubled

    def l1_bytes(self, base_k: Column) -> Column:
        return self.depth * self.operand.block_bytes(self.base, base_k)


def sides(product: Geometry, tiling: CubeTiling) -> tuple[Side, Side]:
    t = tiling
    a = Side(product.a, t.core_m, t.base_m, t.step_m, t.step_ka, t.depth_a)
    b = Side(product.b, t.core_n, t.base_n, t.step_n, t.step_kb, t.depth_b)
    if product.has_scales and not product.norm and isinstance(t, MatmulTiling):
        a = a._replace(scale_k=t.scale_ka, scale_width=t.scale_m)
        b = b._replace(scale_k=t.scale_kb, scale_width=t.scale_n)
    return a, b


def with_sides(tiling: MatmulTiling, a: Side, b: Side) -> MatmulTiling:
    """The tiling with these L1 plans."""
    return tiling._replace(
        step_m=a.step,
        step_ka=a.step_k,
        depth_a=a.depth,
        scale_ka=a.scale_k,
        scale_m=a.scale_width,
        step_n=b.step,
        step_kb=b.step_k,
        depth_b=b.depth,
        scale_kb=b.scale_k,
        scale_n=b.scale_width,
    )


def k_blocks(tiling: CubeTiling) -> Column:
    """Base blocks along one core's K."""
    return ceil_div(tiling.core_k, tiling.base_k)


def grid(product: Geometry, tiling: CubeTiling) -> tuple[Column, Column, Column]:
    """Core blocks along M, N and K."""
    return (
        ceil_div(product.m, tiling.core_m),
        ceil_div(product.n, tiling.core_n),
        ceil_div(product.k, tiling.core_k),
    )


def block_count(product: Geometry, tiling: CubeTiling) -> Column:
    along_m, along_n, along_k = grid(product, tiling)
    return along_m * along_n * along_k


def cores_to_launch(problem: MatmulProblem, product: Geometry, tiling: CubeTiling) -> Column:
    """usedCoreNum: one core for each block, unless the user's kernel deals the blocks out."""
    if problem.single_shape:
        return product.cores
    blocks = block_count(product, tiling)
    return minimum(blocks, product.cores) if problem.deals_blocks else blocks


def core_shares(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> list[float]:
    product = geometry(problem, platform)
    if block_count(product, tiling) > _EVENLY_DEALT * product.cores:
        return [1 / product.cores] * product.cores
    axes = [(problem.k, tiling.core_k), (problem.n, tiling.core_n), (problem.m, tiling.core_m)]
    return grid_shares(axes, product.cores)
