"""Which boxes each core moves. A core's tally is open while its boxes are yielded."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from cost.replay.coverage import Coverage
from cost.replay.launch import even_shares
from cost.replay.loops import Loop, as_slice, clip
from cost.replay.numbered import TILES_PER_ITERATION, NumberedLoop, StepLoop
from cost.replay.run import require_cores
from cost.replay.transpose.tensors import Box, Tensors
from search_spaces.arithmetic import ceil_div


class Grid:
    """Tiles numbered row-major over `order`. An axis without an extent is taken one at a time."""

    def __init__(self, tensors: Tensors, extents: Mapping[int, int], order: Sequence[int]) -> None:
        self.tensors, self.order = tensors, order
        self.extents = [extents.get(axis, 1) for axis in tensors.axes]
        self.counts = list(map(ceil_div, tensors.shape, self.extents))
        self.tiles = prod(self.counts)

    def evenly(self, cores: int) -> list[range]:
        require_cores(cores, self.tensors.run.platform.vector_cores)
        return even_shares(self.tiles, cores)

    def box(self, number: int) -> Box:
        spans = {}
        for axis in reversed(self.order):
            number, index = divmod(number, self.counts[axis])
            extent = self.extents[axis]
            spans[axis] = clip(index * extent, (index + 1) * extent, self.tensors.shape[axis])
        return [spans[axis] for axis in self.tensors.axes]

    def boxes(self, shares: list[range], passes: Sequence[int] = ()) -> Iterator[Box]:
        """With `passes`, full tiles come first, then those short on its first axis, and so on."""
        run = self.tensors.run
        coverage = Coverage((self.tiles,), "tile")
        coverage.write_grid(shares)
        coverage.check()
        run.spend(self.tiles // TILES_PER_ITERATION)
        kinds = self._short_axes(passes or self.tensors.axes)
        numbers = np.argsort(kinds, kind="stable") if passes else np.arange(self.tiles)
        if passes:
            kinds = kinds[numbers]
        loops = (NumberedLoop(numbers[part], kinds[part]) for part in map(as_slice, shares))
        for share in run.each_core(Loop(loops, lambda share: share.outline)):
            yield from map(self.box, run.each(share))

    def _short_axes(self, axes: Sequence[int]) -> NDArray[np.uint8]:
        """For each tile, one bit for each of these axes on which it is short."""
        kinds = np.zeros([self.counts[axis] for axis in self.order], np.uint8)
        for bit, axis in enumerate(axes):
            if self.tensors.shape[axis] % self.extents[axis]:
                np.moveaxis(kinds, self.order.index(axis), 0)[-1] += 1 << bit
        return kinds.ravel()


def stepped_boxes(
    tensors: Tensors, split_axis: int, shares: list[range], steps: Mapping[int, int]
) -> Iterator[Box]:
    """Each core steps through its share of one axis. An axis without a step is taken whole."""
    run, shape = tensors.run, tensors.shape
    spans = [shares if axis == split_axis else [range(shape[axis])] for axis in tensors.axes]
    coverage = Coverage(shape, "the element from input")
    coverage.write_grid(*spans)
    coverage.check()

    def within(region: Box, box: Box) -> Iterator[Box]:
        if (axis := len(box)) == tensors.rank:
            yield box
            return
        span, step = region[axis], steps.get(axis, shape[axis])
        for offset in run.each(StepLoop(len(span), step)):
            yield from within(region, (*box, span[offset : offset + step]))

    for region in run.each_core(Loop(product(*spans), lambda region: len(region[split_axis]))):
        yield from within(region, ())
