"""The templates that permute on the vector unit, between a load and a store."""

from math import prod

import numpy as np

from cost.models.transpose.tiles import Extents, tiled_work, total
from cost.vector import Copy, Operations
from cost.work import Work, pieces
from search_spaces.arithmetic import Column, minimum, round_up, where
from search_spaces.launch import REGISTER_BYTES
from search_spaces.platforms import Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates import gather_layout, vconv, vconv_021
from search_spaces.transpose.templates.base import SQUARE_EDGE
from search_spaces.transpose.templates.gather_layout import GatherTiling, span
from search_spaces.transpose.templates.vconv import COLUMNS, ROWS
from search_spaces.transpose.walk import Batch, along_one_axis

_BANKS = REGISTER_BYTES // gather_layout.BANK_BYTES
_PASSES_PER_SQUARE = 8  # Guessed: its 16 blocks are read and written two in a cycle.
_ADDRESSES = 2 * SQUARE_EDGE  # Of one transposing instruction: its source and target rows.


def gather_work(problem: TransposeProblem, platform: Platform, tiling: GatherTiling) -> Work:
    sides, walk = gather_layout.sides_of(problem, tiling), gather_layout.walk_of(problem, tiling)
    lanes = REGISTER_BYTES // max(problem.element_bytes, 2)
    inside_lanes = sides.buffer_order[sides.buffer_order.index(problem.perm[-1]) + 1 :]

    def gathers(extents: Extents) -> Column:
        """Lanes that meet in a bank take turns."""
        run = span(extents, sides.stored)
        stride = gather_layout.bank_stride(problem, span(extents, inside_lanes))
        ways = minimum(np.gcd(stride, _BANKS), run)
        return prod(extents) / run * pieces(run, lanes) * ways

    batches = walk.batches(minimum(tiling.core_tiles, walk.tiles))
    short_in, short_out = gather_layout.short_cuts(problem, tiling)
    registers = pieces(span(walk.extents, sides.stored), lanes)
    # Each index vector takes about a division and a multiply-add for each of its axes.
    passes = (1 + short_in) * (1 + short_out) * registers * 2 * len(sides.stored)
    return tiled_work(
        problem,
        platform,
        gather_layout.blocks(problem, tiling),
        batches,
        load=lambda extents: Copy(span(extents, sides.loaded)),
        store=lambda extents: Copy(span(extents, sides.stored)),
        vector=(Operations("vector", "gather_cycles", total(batches, gathers)),),
        serial=(Operations("vector", "register_cycles", passes),),
    )


def _lines(extents: Extents, axis: int, matrix: tuple[int, ...], merged: Column) -> Copy:
    """A burst for each line of the box along this axis, unless the kernel merges them."""
    return Copy(where(merged, prod(extents), extents[axis]), strided=extents[axis] < matrix[axis])


def _transposing(squares: Column, instructions: Column) -> tuple[Operations, ...]:
    return (
        Operations("vector", "register_cycles", squares * _PASSES_PER_SQUARE),
        Operations("scalar", "address_cycles", instructions * _ADDRESSES),
    )


def vconv_work(problem: TransposeProblem, platform: Platform, tiling: vconv.VconvTiling) -> Work:
    matrix = vconv.matrix(problem)
    region = tuple(map(minimum, vconv.core_region(problem, tiling), matrix))
    batches = along_one_axis(region, tiling.stepped_axis, tiling.step)

    def copy(extents: Extents, axis: int) -> Copy:
        spans_axis = axis not in (tiling.split_axis, tiling.stepped_axis)
        return _lines(extents, axis, matrix, spans_axis and matrix[axis] % SQUARE_EDGE == 0)

    def squares(extents: Extents) -> list[Column]:
        return [pieces(extent, SQUARE_EDGE) for extent in extents]

    vector = _transposing(
        total(batches, lambda extents: prod(squares(extents))),
        total(batches, lambda extents: minimum(*squares(extents))),  # Repeats take the longer side.
    )
    return tiled_work(
        problem,
        platform,
        vconv.blocks(problem, tiling),
        batches,
        load=lambda extents: copy(extents, COLUMNS),
        store=lambda extents: copy(extents, ROWS),
        vector=vector,
    )


def batch_work(
    problem: TransposeProblem, platform: Platform, tiling: vconv_021.BatchTiling
) -> Work:
    batch, height, width = vconv_021.dimensions(problem)
    matrix, granule = (height, width), vconv_021.granule(problem)
    region = (minimum(tiling.core_rows, height) if tiling.splits_rows else height, width)
    batches = [
        Batch(steps * minimum(tiling.core_matrices, batch), extents)
        for steps, extents in along_one_axis(region, tiling.stepped_axis, tiling.step)
    ]
    merges_columns = not tiling.splits_rows and height % granule == 0 and width % granule == 0
    issued_along = COLUMNS if tiling.stepped_axis == ROWS or problem.element_bytes == 1 else ROWS

    def squares(extents: Extents) -> tuple[Column, Column]:
        rows, columns = round_up(extents[ROWS], granule), problem.padded(extents[COLUMNS])
        return rows / SQUARE_EDGE, columns / min(SQUARE_EDGE, problem.block_elements)

    def load(extents: Extents) -> Copy:
        return _lines(
            extents, COLUMNS, matrix, (extents[COLUMNS] == width) & (width % granule == 0)
        )

    def store(extents: Extents) -> Copy:
        return _lines(extents, ROWS, matrix, (extents[ROWS] == height) & merges_columns)

    vector = _transposing(
        total(batches, lambda extents: prod(squares(extents))),
        total(batches, lambda extents: squares(extents)[issued_along]),
    )
    return tiled_work(
        problem,
        platform,
        vconv_021.blocks(problem, tiling),
        batches,
        load=load,
        store=store,
        vector=vector,
    )
