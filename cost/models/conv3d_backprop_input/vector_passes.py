"""What the vector cores do before the cube cores may start."""

from typing import NamedTuple

import numpy as np

from cost.machine import Machine
from cost.work import ComputeTime
from search_spaces.arithmetic import Column


class VectorPass(NamedTuple):
    """Zeroing dX, or rewriting the filter with its channels last. Bytes are those of one core."""

    runs: Column
    written_bytes: Column
    gathered_bytes: Column = 0

    def time(self, machine: Machine) -> ComputeTime:
        rates = machine.rates
        rate = np.minimum(rates["store_bytes_per_cycle"], rates["l2_bytes_per_core_cycle"])
        cycles = (
            rates["transfer_cycles"]
            + (self.written_bytes + self.gathered_bytes) / rate
            + self.gathered_bytes * rates["scattered_cycles_per_byte"]
        )
        elapsed = self.runs * (rates["vector_start_us"] + machine.microseconds(cycles))
        return ComputeTime(elapsed, {"vector": elapsed})
