"""The work of a Matmul API tiling, in a kernel that gives each core one block."""

from typing import NamedTuple

import numpy as np

from cost.models import Model
from cost.models.matmul.cache import (
    cold_bytes,
    first_touch_bytes,
    footprint_bytes,
    miss_share,
    product_essentials,
    reread_bytes,
)
from cost.models.matmul.terms import (
    Cut,
    VectorPass,
    bias_traffic,
    cube_steps,
    operand_traffic,
    result_traffic,
    through_the_api,
)
from cost.work import Essentials, Overlap, Traffic, Work, overlap_of, pieces
from search_spaces.arithmetic import Column, minimum, negate, where
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.matmul.rules import l0_doubled
from search_spaces.matmul.tiling import N_FIRST, MatmulTiling, Side, sides
from search_spaces.platforms import Platform
from search_spaces.space import PLAN_A, PLAN_B, least_along


class _Reads(NamedTuple):
    traffic: Traffic
    passes: Column


class _BusiestCore:
    """The core with a whole block; those at the matrix's edge have less."""

    def __init__(self, problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> None:
        self.problem, self.tiling = problem, tiling
        self.product = product = geometry(problem, platform)
        self.rows = Cut(minimum(tiling.core_m, product.m), tiling.base_m)
        self.columns = Cut(minimum(tiling.core_n, product.n), tiling.base_n)
        self.depth = Cut(minimum(tiling.core_k, product.k), tiling.base_k)
        self.grid_m = pieces(product.m, tiling.core_m)
        self.grid_n = pieces(product.n, tiling.core_n)
        self.grid_k = pieces(product.k, tiling.core_k)
        blocks = self.grid_m * self.grid_n * self.grid_k
        # SetDim may count vector cores, whose blocks then queue for the cubes.
        self.busy_cores = np.minimum(blocks, platform.cube_cores)
        self.repeats = problem.batch * pieces(blocks, platform.cube_cores)
        result_bytes = float(problem.batch * product.m * product.n * product.output_bytes)
        self.zeroed_bytes = (self.grid_k > 1) * result_bytes if problem.split_k else 0.0
        self.holds_a = tiling.order == N_FIRST

    def passes(
        self, whole_k: Column, stays: Column, other_blocks: Column, other_tiles: Column
    ) -> Column:
        """Only a tile that spans K outlives an output block."""
        return where(whole_k, where(stays, 1.0, other_tiles), other_blocks)

    def reads(self, side: Side, own: Cut, other: Cut, held: Column, other_tiles: Column) -> _Reads:
        width = Cut(own.extent, side.step * side.base)
        depth = Cut(self.depth.extent, side.step_k * self.depth.tile)
        stays = held | (width.tile >= width.extent)
        passes = self.passes(depth.tile >= depth.extent, stays, other.tiles, other_tiles)
        overlap = where(side.doubled, Overlap.FULL, Overlap.NONE)
        repeated = self.repeats * passes
        traffic = operand_traffic(self.product, side.operand, width, depth, repeated, overlap)
        return _Reads(traffic._replace(cold_bytes=self.waited_for(side)), passes)

    def waited_for(self, side: Side) -> Column:
        return cold_bytes(self.product, side.operand.width, self.busy_cores)

    def fewest_reads(self, side: Side, own: Cut, other: Cut, held: Column) -> _Reads:
        """With all of L1 to itself, and every row as well aligned as its block allows."""
        product, extent = self.product, self.depth.extent
        capacity = product.l1_bytes // product.element_bytes
        widest = capacity // extent
        own_block = minimum(own.tile, own.extent)
        other_tiles = pieces(other.extent, np.maximum(widest - own_block, other.tile))
        passes = self.passes(
            own_block <= widest, held | (own.extent <= widest), other.tiles, other_tiles
        )
        whole = Cut(own.extent, where(own_block <= widest, own.extent, own.tile))
        traffic = operand_traffic(
            product, side.operand, whole, Cut(extent, extent), self.repeats * passes, Overlap.FULL
        )
        tiles = np.maximum(
            pieces(own.extent, np.maximum(widest, own.tile)),
            whole.tiles * pieces(extent, np.maximum(capacity // own_block, 1)),
        )
        transfers = self.repeats * passes * tiles
        return _Reads(
            traffic._replace(transfers=transfers, cold_bytes=self.waited_for(side)), passes
        )

    def gm_bytes(self, passes_a: Column, passes_b: Column) -> Column:
        """The cores advance together. Between two reads of the held operand they compute one
        base block each; between two of the other, a whole line of base blocks."""
        product, problem = self.product, self.problem
        rows = np.minimum(self.grid_m * self.rows.tile, product.m)
        columns = np.minimum(self.grid_n * self.columns.tile, product.n)
        around_a = footprint_bytes(
            product, where(self.holds_a, rows, product.m), columns, product.k
        )
        around_b = footprint_bytes(
            product, rows, where(self.holds_a, product.n, columns), product.k
        )
        again_a = reread_bytes(product, product.m, passes_a, around_a)
        again_b = reread_bytes(product, product.n, passes_b, around_b)
        once = first_touch_bytes(product, (problem.batch_a, problem.batch_b))
        # A zeroed C that outgrows L2 goes out to GM, and comes back for the first addition.
        zeroed = 2 * self.zeroed_bytes * miss_share(product, self.zeroed_bytes)
        return once + zeroed + problem.batch * (again_a + again_b)

    def work(self, a: _Reads, b: _Reads) -> Work:
        product, rows, columns = self.product, self.rows, self.columns
        adds_up = self.grid_k > 1
        # MDL has the unit flag off, so one accumulator drains before the next block starts.
        draining = overlap_of(self.tiling.l0c_buffers)
        doubled = l0_doubled(self.tiling)
        work = Work(
            self.busy_cores,
            (a.traffic, b.traffic, *bias_traffic(product, columns, self.repeats * rows.tiles)),
            cube_steps(product, rows, columns, self.depth, self.repeats, doubled),
            result_traffic(product, rows, columns, self.repeats, draining, atomic=adds_up),
            self.gm_bytes(a.passes, b.passes),
            (VectorPass(self.zeroed_bytes),) if self.problem.split_k else (),
        )
        return through_the_api(work)

    def planned_reads(self, apart: bool) -> tuple[_Reads, _Reads]:
        a, b = sides(self.product, self.tiling)
        tiles_a = pieces(self.rows.extent, a.step * a.base)
        tiles_b = pieces(self.columns.extent, b.step * b.base)
        if apart:
            tiles_a, tiles_b = least_along(PLAN_A, tiles_a), least_along(PLAN_B, tiles_b)
        return (
            self.reads(a, self.rows, self.columns, self.holds_a, tiles_b),
            self.reads(b, self.columns, self.rows, negate(self.holds_a), tiles_a),
        )


def work(
    problem: MatmulProblem,
    platform: Platform,
    tiling: MatmulTiling,
) -> Work:
    core = _BusiestCore(problem, platform, tiling)
    return core.work(*core.planned_reads(apart=False))


def work_apart(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> Work:
    core = _BusiestCore(problem, platform, tiling)
    a, b = core.planned_reads(apart=True)
    return core.work(
        a._replace(passes=least_along(PLAN_A, a.passes)),
        b._replace(passes=least_along(PLAN_B, b.passes)),
    )


def least_work(problem: MatmulProblem, platform: Platform, choices: MatmulTiling) -> Work:
    """A choice holds its deepest base block."""
    core = _BusiestCore(problem, platform, choices)
    a, b = sides(core.product, choices)
    return core.work(
        core.fewest_reads(a, core.rows, core.columns, core.holds_a),
        core.fewest_reads(b, core.columns, core.rows, negate(core.holds_a)),
    )


def essentials(problem: MatmulProblem, platform: Platform) -> Essentials:
    return product_essentials(geometry(problem, platform), (problem.batch_a, problem.batch_b))


MODEL = Model(work=work, work_apart=work_apart, least_work=least_work, essentials=essentials)
