"""From the tiles of the busiest core to its work.

That core is the first: it has the most tiles, and short ones come last along every axis.
"""

from collections.abc import Callable
from math import prod
from typing import TypeAlias

import numpy as np

from cost.vector import GM_TO_UB, UB_TO_GM, Copy, Operations, VectorStage, copy_traffic
from cost.work import Essentials, Overlap, Work, unavoidable_gm_bytes
from search_spaces.arithmetic import Column
from search_spaces.platforms import Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.walk import Batch

Extents: TypeAlias = tuple[Column, ...]


def essentials(problem: TransposeProblem, platform: Platform) -> Essentials:
    size = float(problem.elements * problem.element_bytes)
    return Essentials(float(unavoidable_gm_bytes(platform.l2_bytes, size, size)))


def total(batches: list[Batch], per_tile: Callable[[Extents], Column]) -> Column:
    return sum(np.float64(1) * batch.tiles * per_tile(batch.extents) for batch in batches)


def _part_of(operations: tuple[Operations, ...], share: Column) -> VectorStage:
    return VectorStage(tuple(each._replace(number=each.number * share) for each in operations))


def tiled_work(
    problem: TransposeProblem,
    platform: Platform,
    cores: Column,
    batches: list[Batch],
    *,
    load: Callable[[Extents], Copy],
    store: Callable[[Extents], Copy],
    overlap: Overlap = Overlap.FULL,
    vector: tuple[Operations, ...] = (),
    serial: tuple[Operations, ...] = (),
) -> Work:
    sized = [(batch.tiles, prod(batch.extents), batch.extents) for batch in batches]
    loaded, stored = (
        copy_traffic(
            tensor,
            link,
            overlap,
            problem.element_bytes,
            ((tiles, elements, copy(extents)) for tiles, elements, extents in sized),
        )
        for tensor, link, copy in (("input", GM_TO_UB, load), ("output", UB_TO_GM, store))
    )
    # One tile's vector work lies between the first load and the last store, hidden by neither.
    shown = 1 / total(batches, lambda _: 1)
    return Work(
        cores=cores,
        loads=(loaded,),
        compute=_part_of(vector, 1 - shown),
        store=stored,
        gm_bytes=essentials(problem, platform).gm_bytes,
        serial=(VectorStage(serial), _part_of(vector, shown)),
    )


def one_burst(extents: Extents) -> Copy:
    return Copy(prod(extents), strided=False)
