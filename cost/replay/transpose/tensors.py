"""The input and the output as they lie in global memory, and the bursts that move a box."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np

from cost.replay.errors import KernelFaultError, require
from cost.replay.run import Data, Run
from search_spaces.arithmetic import BLOCK_BYTES, round_up
from search_spaces.dtypes import DTYPE_BYTES

# A span on each input axis.
Box: TypeAlias = Sequence[range]

_MAX_BURSTS = 4095  # Of one copy instruction.
_LOOP_LEVELS = 3  # That one copy instruction runs around its burst.


def volume(box: Box, axes: Iterable[int]) -> int:
    return prod(len(box[axis]) for axis in axes)


def copy_instructions(box: Box, looped_axes: Sequence[int]) -> int:
    return volume(box, looped_axes[:-_LOOP_LEVELS])


def require_burst_count(bursts: int) -> None:
    require(
        bursts <= _MAX_BURSTS,
        f"a copy of {bursts} bursts overflows the instruction's count of {_MAX_BURSTS}",
    )


class Layout:
    """A tensor whose axes lie in this order, outermost first."""

    def __init__(self, shape: Sequence[int], order: Sequence[int]) -> None:
        self.order = order
        self.strides = {
            axis: prod(shape[inner] for inner in order[place + 1 :])
            for place, axis in enumerate(order)
        }
        self._offsets: dict[tuple[int, ...], Data] = {}

    def addresses(self, box: Box, burst_axes: int) -> Data:
        """Of a box's elements, when each burst spans so many trailing axes."""
        if (size := (*map(len, box), burst_axes)) not in self._offsets:
            offsets = np.arange(volume(box, self.order[-burst_axes:]))
            for axis in reversed(self.order[:-burst_axes]):
                offsets = np.add.outer(np.arange(len(box[axis])) * self.strides[axis], offsets)
            self._offsets[size] = offsets.ravel()
        first = sum(box[axis].start * stride for axis, stride in self.strides.items())
        return first + self._offsets[size]


class Tensors:
    """Both are flat, so that a burst lands where its address and length put it."""

    def __init__(self, problem: Any, run: Run) -> None:
        self.run = run
        self.shape: tuple[int, ...] = problem.shape
        self.perm: tuple[int, ...] = problem.perm
        self.rank, self.elements = len(self.shape), prod(self.shape)
        self.axes = tuple(range(self.rank))
        self.element_bytes = DTYPE_BYTES[problem.dtype]
        self.source, self.target = Layout(self.shape, self.axes), Layout(self.shape, self.perm)
        self.input, self.output = run.seeded(self.elements), run.blank(self.elements)

    def require_suited(self, template: str, suited: bool) -> None:
        require(
            suited,
            f"{template} cannot address shape {list(self.shape)} with perm {list(self.perm)} "
            f"and {self.element_bytes}-byte elements",
        )

    def padded_bytes(self, box: Box, run_axes: Sequence[int]) -> int:
        """A box in the UB, where each run over these axes starts on a block."""
        run = volume(box, run_axes)
        return int(volume(box, self.axes) // run * round_up(run * self.element_bytes, BLOCK_BYTES))

    def move(self, box: Box, load_axes: int = 1, store_axes: int = 1, stores: int = 1) -> None:
        """Load a box and store it permuted, in bursts over so many trailing axes of each side."""
        for axis in (*self.axes[-load_axes:][1:], *self.perm[-store_axes:][1:]):
            if len(box[axis]) != self.shape[axis]:
                raise KernelFaultError(
                    f"a burst runs across the cut on axis {axis}, and so moves the wrong elements"
                )
        size = volume(box, self.axes) * self.element_bytes
        self.run.move("input", size)
        self.run.move("output", size, stores)
        if self.run.computes:
            tile = self.input[self.source.addresses(box, load_axes)]
            permuted = tile.reshape([len(span) for span in box]).transpose(self.perm)
            self.output[self.target.addresses(box, store_axes)] = permuted.ravel()
