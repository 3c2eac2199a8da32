"""The templates that leave the vector unit idle, and the one that runs on threads."""

from math import prod

import numpy as np

from cost.models.transpose.tiles import Extents, essentials, one_burst, tiled_work, total
from cost.vector import GM_TO_UB, UB_TO_GM, Copy, Operations, VectorStage
from cost.work import Overlap, Traffic, Work, pieces
from search_spaces.arithmetic import Column, ceil_div, maximum, minimum, where
from search_spaces.platforms import Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates import small_shape
from search_spaces.transpose.templates.boxes import BoxTiling, walk_of
from search_spaces.transpose.templates.tensor_move import MoveTiling
from search_spaces.transpose.walk import Batch, along_one_axis

_LOOP_LEVELS = 3  # That one copy instruction runs around its burst.


def move_work(problem: TransposeProblem, platform: Platform, tiling: MoveTiling) -> Work:
    batches = along_one_axis((ceil_div(problem.elements, tiling.cores),), 0, tiling.step)
    return tiled_work(problem, platform, tiling.cores, batches, load=one_burst, store=one_burst)


def thread_work(
    problem: TransposeProblem, platform: Platform, tiling: small_shape.ThreadTiling
) -> Work:
    """A block beyond the core count runs on the first core, as a second wave."""
    share, cores = tiling.core_elements, platform.vector_cores
    second_wave = maximum(problem.elements - share * cores, 0)
    elements = np.float64(1) * (minimum(share, problem.elements) + minimum(second_wave, share))
    runs = pieces(elements, problem.shape[-1] if problem.keeps_rows else 1)
    moved = elements * problem.element_bytes
    scattered = (("scattered_load_cycles", runs),)
    return Work(
        cores=minimum(small_shape.blocks(problem, tiling), cores),
        loads=(Traffic("input", GM_TO_UB, moved, 0, 0, Overlap.NONE, scattered),),
        compute=VectorStage((Operations("vector", "thread_axis_cycles", elements * problem.rank),)),
        store=Traffic("output", UB_TO_GM, moved, 0, 0, Overlap.NONE),
        gm_bytes=essentials(problem, platform).gm_bytes,
        # Threads issue no copy instruction, but each wave waits for one load and one store.
        serial=(
            VectorStage((Operations("vector", "transfer_cycles", 2 + 2 * (second_wave > 0)),)),
        ),
    )


def _first_core(problem: TransposeProblem, tiling: BoxTiling) -> list[Batch]:
    walk = walk_of(problem, tiling)
    return walk.batches(ceil_div(walk.tiles, tiling.cores))


def row_work(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Work:
    def load(extents: Extents) -> Copy:
        aligned = extents[-1] % problem.block_elements == 0
        return Copy(where(aligned, prod(extents), extents[-1]), strided=False)

    def store(extents: Extents) -> Copy:
        return Copy(extents[-1], prod(extents[: -1 - _LOOP_LEVELS]))

    batches = _first_core(problem, tiling)
    return tiled_work(problem, platform, tiling.cores, batches, load=load, store=store)


def _source_run(shape: tuple[int, ...], extents: Extents) -> Column:
    """The trailing extents, up to and including the first that is not whole."""
    run: Column = 1
    for length, extent in zip(shape, extents, strict=True):
        run = where(extent == length, run * length, extent)
    return run


def nddma_work(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Work:
    """Measured times are the sum of placing and of moving, even where GM limits the latter."""

    def load(extents: Extents) -> Copy:
        return Copy(_source_run(problem.shape, extents))

    def store(extents: Extents) -> Copy:
        in_output_order, position = problem.permuted(extents), tiling.out_position
        instructions = prod(in_output_order[:position][:-_LOOP_LEVELS])
        return Copy(prod(in_output_order[position:]), instructions)

    batches = _first_core(problem, tiling)
    rows = total(batches, lambda extents: prod(problem.permuted(extents)[:-1]))
    placing = (
        Operations("mte2", "nddma_row_cycles", rows),
        Operations(
            "mte2", "nddma_element_cycles", 0 if problem.keeps_rows else total(batches, prod)
        ),
    )
    return tiled_work(
        problem,
        platform,
        tiling.cores,
        batches,
        load=load,
        store=store,
        overlap=Overlap.NONE,
        serial=placing,
    )
