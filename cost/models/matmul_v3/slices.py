"""Serial and deterministic split-K: a core adds slices of K to a float32 buffer in GM."""

from typing import NamedTuple

import numpy as np

from cost.models.matmul.cache import cold_bytes, footprint_bytes, miss_share, reread_bytes
from cost.models.matmul.terms import (
    Cut,
    VectorPass,
    bias_traffic,
    cube_steps,
    operand_traffic,
    result_traffic,
)
from cost.models.matmul_v3.stages import Barrier, Calls
from cost.work import Compute, Overlap, Work, overlap_of, pieces
from search_spaces.arithmetic import ACCUMULATOR_BYTES, Column, minimum, where
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.rules import l0_doubled
from search_spaces.matmul.tiling import N_FIRST, sides
from search_spaces.matmul_v3.tiling import IN_STRIPS, MatmulV3Tiling


class _Share(NamedTuple):
    """What the busiest core computes, and how often it passes over each operand."""

    cores: Column
    rows: Column
    columns: Column
    depth: Column
    repeats: Column
    passes_a: Column
    passes_b: Column
    calls_per_slice: Column


def _work(
    product: Geometry,
    tiling: MatmulV3Tiling,
    share: _Share,
    missed_bytes: Column,
    finishing: tuple[Compute, ...],
) -> Work:
    rows, columns = Cut(share.rows, tiling.base_m), Cut(share.columns, tiling.base_n)
    slices = share.repeats * pieces(share.depth, tiling.core_k)
    loads = tuple(
        operand_traffic(
            product,
            side.operand,
            Cut(extent, side.step * side.base),
            Cut(share.depth, side.step_k * tiling.base_k),
            share.repeats * passes,
            where(side.doubled, Overlap.FULL, Overlap.NONE),
        )._replace(cold_bytes=cold_bytes(product, side.operand.width, share.cores))
        for side, extent, passes in zip(
            sides(product, tiling),
            (share.rows, share.columns),
            (share.passes_a, share.passes_b),
            strict=True,
        )
    )
    calls = slices * share.calls_per_slice
    loads = tuple(load._replace(restarts=np.minimum(calls, load.transfers) - 1) for load in loads)
    depth = Cut(share.depth, tiling.base_k)
    store = result_traffic(
        product,
        rows,
        columns,
        slices,
        overlap_of(tiling.l0c_buffers),
        element_bytes=ACCUMULATOR_BYTES,
        atomic=1 - share.repeats / slices,  # The first slice is a plain store.
    )
    return Work(
        share.cores,
        (*loads, *bias_traffic(product, columns, share.repeats * rows.tiles)),
        cube_steps(product, rows, columns, depth, share.repeats, l0_doubled(tiling)),
        store._replace(cold_bytes=missed_bytes / share.cores),  # Mostly sums that have left L2.
        missed_bytes,
        (Calls(calls), *finishing),
    )


def _spilled_bytes(product: Geometry, additions: Column, working_set_bytes: Column) -> Column:
    """A sum that has left L2 is read and written again when the next slice is added."""
    sums = float(ACCUMULATOR_BYTES * product.m * product.n)
    return 2 * sums * additions * miss_share(product, working_set_bytes)


def serial_work(product: Geometry, tiling: MatmulV3Tiling) -> Work:
    """Its GM traffic is only what L2 misses."""
    rows, columns = minimum(tiling.core_m, product.m), minimum(tiling.core_n, product.n)
    down = pieces(product.m, rows)
    blocks = down * pieces(product.n, columns)
    cores, rounds = np.minimum(blocks, tiling.cores), pieces(blocks, tiling.cores)
    strip = minimum(tiling.step_m * tiling.base_m, rows)
    strips, parts = pieces(rows, strip), pieces(columns, tiling.step_n * tiling.base_n)
    in_pieces = tiling.l2_order != IN_STRIPS
    share = _Share(
        cores,
        rows,
        columns,
        product.k,
        rounds,
        # A call has one tile of the operand that the walk cuts, and so reads the other once.
        passes_a=where(in_pieces, parts, 1.0),
        passes_b=where(in_pieces, 1.0, strips),
        calls_per_slice=where(in_pieces, parts, strips),
    )
    # The cores keep pace along K, so they share each slice; but every strip walks K anew.
    rounds_down = np.minimum(rounds, down)
    walks_down, walks_across = rounds_down * where(in_pieces, 1.0, strips), rounds / rounds_down
    live_rows, live_columns = product.m / walks_down, product.n / walks_across
    live_sums = ACCUMULATOR_BYTES * live_rows * live_columns
    per_walk = footprint_bytes(product, live_rows, live_columns, product.k)
    missed = reread_bytes(product, product.n, walks_down, per_walk)
    per_round = footprint_bytes(product, product.m, live_columns, product.k)
    missed = missed + reread_bytes(product, product.m, walks_across, per_round)
    missed = missed + _spilled_bytes(product, pieces(product.k, tiling.core_k) - 1, live_sums)
    # Float32 output is zeroed and summed in place; any other is converted afterwards.
    converted = ACCUMULATOR_BYTES + product.output_bytes % ACCUMULATOR_BYTES
    finishing = VectorPass(float(converted * product.m * product.n)), Barrier()
    return _work(product, tiling, share, missed, finishing)


def deterministic_work(product: Geometry, tiling: MatmulV3Tiling) -> Work:
    """Its GM traffic is only what L2 misses."""
    rows, columns = minimum(tiling.core_m, product.m), minimum(tiling.core_n, product.n)
    down, across = pieces(product.m, rows), pieces(product.n, columns)
    slices = pieces(product.k, tiling.core_k)
    cores = np.minimum(slices, tiling.cores)
    depth = np.minimum(pieces(slices, cores) * tiling.core_k, product.k).astype(np.int64)
    share = _Share(cores, product.m, product.n, depth, 1.0, across, down, down * across)

    panel_sums = float(ACCUMULATOR_BYTES) * cores * rows * columns
    in_panel = float(product.element_bytes) * product.k * (rows + columns) + 2 * panel_sums
    operands = float(product.element_bytes * product.k * (product.m + product.n))
    holds_a = tiling.order == N_FIRST
    missed = (
        reread_bytes(product, product.m, across, where(holds_a, operands, in_panel))
        + reread_bytes(product, product.n, down, where(holds_a, in_panel, operands))
        + _spilled_bytes(product, slices, 2 * panel_sums)
    )
    # The sums of a panel are added while the next one runs, but take L2's bandwidth from it.
    adding = VectorPass((ACCUMULATOR_BYTES * cores + product.output_bytes) * product.m * product.n)
    return _work(product, tiling, share, missed, (adding, Barrier(cores)))
