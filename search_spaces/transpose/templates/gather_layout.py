"""A `gather` tiling, and how its tile lies in the UB."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from search_spaces.arithmetic import BLOCK_BYTES, Column, ceil_div, round_down
from search_spaces.launch import Misstated
from search_spaces.platforms import Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.walk import Walk

MAX_SIDE_AXES = 3
BANK_BYTES = 8


class GatherTiling(NamedTuple):
    in_axes: int  # How many trailing input axes make one burst of the load.
    out_axes: int
    in_factor: Column = 1
    out_factor: Column = 1
    core_tiles: Column = 1
    template: str = "gather"
    misstated: Misstated = ()


class Sides(NamedTuple):
    """The axes of a load's burst and of a store's, outermost first. Each is cut on its first."""

    loaded: tuple[int, ...]
    stored: tuple[int, ...]

    @property
    def buffer_order(self) -> tuple[int, ...]:
        outer = set(self.stored) - set(self.loaded)
        return (*sorted(outer, key=lambda axis: (axis == self.stored[-1], axis)), *self.loaded)


class Buffers(NamedTuple):
    data_bytes: int  # Of each of four buffers.
    index_bytes: int


def buffers_of(problem: TransposeProblem, platform: Platform) -> Buffers:
    """Indices have 16 bits for elements of up to 16, and 32 bits otherwise."""
    size = problem.element_bytes
    per_element = 4 * size + index_bytes(problem)
    data = platform.ub_bytes // 36 * 8 if size == 8 else platform.ub_bytes * size // per_element
    data = round_down(data, BLOCK_BYTES)
    return Buffers(data, data * index_bytes(problem) // size)


def index_bytes(problem: TransposeProblem) -> int:
    return 2 if problem.element_bytes <= 2 else 4


def sides_of(problem: TransposeProblem, tiling: GatherTiling) -> Sides:
    return Sides(tuple(range(problem.rank))[-tiling.in_axes :], problem.perm[-tiling.out_axes :])


def walk_of(problem: TransposeProblem, tiling: GatherTiling) -> Walk:
    loaded, stored = sides_of(problem, tiling)
    cuts = {loaded[0]: tiling.in_factor, stored[0]: tiling.out_factor}
    extents = tuple(
        cuts.get(axis, length if axis in loaded + stored else 1)
        for axis, length in enumerate(problem.shape)
    )
    return Walk(problem.shape, extents, tuple(cuts), tuple(range(problem.rank)))


def span(extents: tuple[Column, ...], axes: Iterable[int]) -> Column:
    return prod(extents[axis] for axis in axes)


def padded_tile(
    problem: TransposeProblem, extents: tuple[Column, ...], axes: tuple[int, ...]
) -> Column:
    """The tile's elements when each run over these axes starts on a block."""
    others = span(extents, (axis for axis in range(problem.rank) if axis not in axes))
    return others * problem.padded(span(extents, axes))


def short_cuts(problem: TransposeProblem, tiling: GatherTiling) -> tuple[Column, Column]:
    """Whether the input cut, and a separate output cut, leave a short tile."""
    loaded, stored = sides_of(problem, tiling)
    return (
        problem.shape[loaded[0]] % tiling.in_factor > 0,
        (stored[0] != loaded[0]) & (problem.shape[stored[0]] % tiling.out_factor > 0),
    )


def bank_stride(problem: TransposeProblem, elements: Column) -> Column:
    return ceil_div(elements * problem.element_bytes, BANK_BYTES)


def blocks(problem: TransposeProblem, tiling: GatherTiling) -> Column:
    return ceil_div(walk_of(problem, tiling).tiles, tiling.core_tiles)
