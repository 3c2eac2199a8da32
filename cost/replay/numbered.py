"""A loop over numbered tiles that folds in NumPy, for shares too long to fold one by one."""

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
