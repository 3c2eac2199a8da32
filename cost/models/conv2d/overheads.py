"""What a convolution kernel spends before and between its tiles."""

from typing import NamedTuple

import numpy as np

from cost.machine import Machine
from cost.models.conv2d.core import BusiestCore
from cost.models.conv2d.traffic import stages_weights
from cost.work import ComputeTime
from search_spaces.arithmetic import Column
from search_spaces.conv2d.tiling import Kernel


class Overheads(NamedTuple):
    general_starts: Column = 0  # The general kernel sets up queues that the others do without.
    vector_starts: Column = 0
    further_groups: Column = 0  # Packed groups after the first, on the general kernel.

    def time(self, machine: Machine) -> ComputeTime:
        rates = machine.rates
        vector_us = (
            self.vector_starts * rates["vector_start_us"]
            + self.further_groups * rates["packed_group_us"]
        )
        start_us = self.general_starts * rates["general_conv_start_us"]
        uses_vector_cores = np.any(self.vector_starts)
        return ComputeTime(start_us + vector_us, {"vector": vector_us} if uses_vector_cores else {})


def overheads(core: BusiestCore) -> Overheads:
    general, staged = core.tiling.kernel is Kernel.GENERAL, stages_weights(core)
    return Overheads(
        general_starts=general,
        vector_starts=staged or core.conv.dma,
        further_groups=core.groups - 1 if general and staged else 0,
    )
