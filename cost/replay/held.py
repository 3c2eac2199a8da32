"""Part of a tensor in L1, from which a step may read nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cost.replay.errors import require
from cost.replay.run import Data


class Held(NamedTuple):
    values: Data
    origin: tuple[int, ...]  # Where the last axes start in the whole tensor.

    def gather(self, indices: Sequence[Data], real: Data) -> Data:
        """Index every axis but the first as in the whole tensor; zero where not `real`."""
        flat, inside = 0, real
        for index, first, size in zip(indices, self.origin, self.values.shape[1:], strict=True):
            inside = inside & (index >= first) & (index < first + size)
            flat = flat * size + (index - first)
        require(np.array_equal(inside, real), "a step reads data that L1 does not hold")
        if not self.values.size:
            return np.zeros((len(self.values), *real.shape), np.float32)
        return self.values.reshape(len(self.values), -1).take(flat, axis=1, mode="clip") * real
