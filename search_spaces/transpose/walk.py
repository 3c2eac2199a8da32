"""How a kernel walks a tensor in boxes, and how many of them are short at its edge."""

from itertools import pairwise
from math import prod
from typing import NamedTuple

from search_spaces.arithmetic import Column, ceil_div, maximum, minimum


class Batch(NamedTuple):
    """Tiles of one size."""

    tiles: Column
    extents: tuple[Column, ...]


class Walk(NamedTuple):
    shape: tuple[Column, ...]
    extents: tuple[Column, ...]  # Of a full tile; 1 or whole except on the cut axes.
    cuts: tuple[int, ...]  # One axis or two.
    order: tuple[int, ...]  # The axes, slowest first.
    in_passes: bool = False  # Full tiles first, then those short on the first cut, second, both.

    @property
    def counts(self) -> list[Column]:
        return list(map(ceil_div, self.shape, self.extents))

    @property
    def tiles(self) -> Column:
        return prod(self.counts)

    def _short_among(self, tiles: Column, axis: int) -> Column:
        counts = self.counts
        run = prod(counts[inner] for inner in self.order[self.order.index(axis) + 1 :])
        period = run * counts[axis]
        at_edge = tiles // period * run + maximum(0, tiles % period - (period - run))
        return at_edge * (self.shape[axis] % self.extents[axis] > 0)

    def _tally(self, tiles: Column) -> list[Column]:
        short = {axis: self._short_among(tiles, axis) for axis in self.cuts}
        if len(self.cuts) == 1:
            return [tiles - short[self.cuts[0]], short[self.cuts[0]]]
        outer, inner = sorted(self.cuts, key=self.order.index)
        both = self._short_among(short[outer], inner)
        first, second = short.values()
        return [tiles - first - second + both, first - both, second - both, both]

    def _tally_in_passes(self, tiles: Column) -> list[Column]:
        tally = []
        for whole_pass in self._tally(self.tiles):
            tally.append(minimum(tiles, whole_pass))
            tiles = tiles - tally[-1]
        return tally

    def batches(self, tiles: Column) -> list[Batch]:
        """The first so many tiles: full, short on the first cut, on the second, and on both."""
        sizes = [self.extents]
        for axis in self.cuts:
            edge = (self.shape[axis] - 1) % self.extents[axis] + 1
            sizes += [(*size[:axis], edge, *size[axis + 1 :]) for size in sizes]
        tally = self._tally_in_passes(tiles) if self.in_passes else self._tally(tiles)
        return list(map(Batch, tally, sizes))

    def shares(self, boundaries: list[int]) -> list[float]:
        """The fraction of the elements between each tile number and the next."""
        done = [
            sum(batch.tiles * prod(batch.extents) for batch in self.batches(boundary))
            for boundary in boundaries
        ]
        return [(after - before) / prod(self.shape) for before, after in pairwise(done)]


def along_one_axis(region: tuple[Column, ...], axis: int, step: Column) -> list[Batch]:
    """The steps that cover a region which is cut on one axis only."""
    extents = (*region[:axis], minimum(step, region[axis]), *region[axis + 1 :])
    walk = Walk(region, extents, (axis,), tuple(range(len(region))))
    return walk.batches(walk.tiles)
