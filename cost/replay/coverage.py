"""Proof that boxes cover a tensor exactly once, at a cost that does not grow with its size."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cost.replay.errors import KernelFaultError


class Coverage:
    """The writes to one output."""

    def __init__(self, shape: Sequence[int], name: str = "output") -> None:
        self.shape, self.name = tuple(shape), name
        self._boxes: list[tuple[tuple[int, int], ...]] = []

    def write(self, *box: range) -> None:
        self._boxes.append(tuple((span.start, max(span.start, span.stop)) for span in box))

    def write_grid(self, *axes: Iterable[range]) -> None:
        """One box for every combination of a span from each axis."""
        self._boxes += product(*map(_joined, axes))

    def check(self) -> None:
        whole = tuple((0, size) for size in self.shape)
        if self._boxes == [whole]:
            return
        boxes = np.array([whole, *self._boxes], np.int64)
        weights = np.ones(len(boxes), np.int64)
        weights[0] = -1
        corners, surplus = _uncancelled_corners(boxes, weights)
        if not len(corners):
            return
        # Nothing is amiss before the first corner, so its weight is the surplus of writes there.
        element = corners[0].tolist()
        if not all(0 <= index < size for index, size in zip(element, self.shape, strict=True)):
            fault = f"is written, outside the shape {list(self.shape)}"
        else:
            fault = "is never written" if surplus[0] < 0 else f"is written {surplus[0] + 1} times"
        raise KernelFaultError(f"{self.name} {element} {fault}")


def _joined(spans: Iterable[range]) -> list[tuple[int, int]]:
    """Spans that abut become one; gaps and overlaps stay."""
    runs: list[tuple[int, int]] = []
    for start, stop in sorted((span.start, span.stop) for span in spans if span):
        if runs and runs[-1][1] == start:
            start = runs.pop()[0]
        runs.append((start, stop))
    return runs


def _uncancelled_corners(
    boxes: NDArray[np.int64], weights: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Differentiate the count of writes along each axis in turn; corners come back sorted.

    A box becomes a step up at its start and a step down at its stop, and the steps of
    neighbours cancel. Boxes are [box, axis, start or stop].
    """
    for axis in reversed(range(boxes.shape[1])):
        rising, falling = boxes.copy(), boxes.copy()
        rising[:, axis, 1] = boxes[:, axis, 0]
        falling[:, axis, 0] = boxes[:, axis, 1]
        boxes, weights = np.concatenate([rising, falling]), np.concatenate([weights, -weights])
        rows = boxes.reshape(len(boxes), -1)
        order = np.lexsort(rows.T[::-1])
        firsts = np.flatnonzero(np.r_[True, np.diff(rows[order], axis=0).any(axis=1)])
        weights = np.add.reduceat(weights[order], firsts)
        boxes, weights = boxes[order[firsts]][weights != 0], weights[weights != 0]
        if not len(boxes):
            break
    return boxes[:, :, 0], weights
