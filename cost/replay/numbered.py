"""Loops over numbers, which fold without a look at each iteration."""

import numpy as np
from numpy.typing import NDArray

from cost.replay.loops import Loop

# Sorting a tile into its kind costs about this much less than walking an iteration.
TILES_PER_ITERATION = 16


class NumberedLoop(Loop[int]):
    """Tiles of one kind are alike; kinds are small numbers."""

    __slots__ = ()

    def __init__(self, numbers: NDArray[np.int64], kinds: NDArray[np.uint8]) -> None:
        counts = {kind: count for kind, count in enumerate(np.bincount(kinds).tolist()) if count}
        self.items = memoryview(numbers)  # type: ignore[assignment, arg-type]  # Yields plain ints.
        self.folded = tuple(
            (self.items[(kinds == kind).argmax()], count) for kind, count in counts.items()
        )
        self.outline = frozenset(counts.items())


class StepLoop(Loop[int]):
    """The offsets of the steps along a length. All are alike but a short last one."""

    __slots__ = ()

    def __init__(self, length: int, step: int) -> None:
        full, rest = divmod(length, step)
        self.items = range(0, length, step)  # type: ignore[assignment]  # Read like a tuple.
        kinds = (0, full), (length - rest, min(rest, 1))
        self.folded = tuple((offset, count) for offset, count in kinds if count)
        self.outline = frozenset({((length, step), 1)})
