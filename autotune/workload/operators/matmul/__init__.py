"""The Matmul API's ways in."""

from autotune.workload.launch import Launch
from autotune.workload.products.launches import KINDS, fractal_formats, product
from autotune.workload.products.nodes import NODES
from autotune.workload.ways_in import WayIn
from search_spaces.fields import Record


def _from_launch(launch: Launch) -> Record:
    *_, bias = launch.operands()
    return product(launch) | fractal_formats(launch) | {"bias_dtype": bias and bias.dtype}


WAY_IN = WayIn(nodes=NODES, launches={KINDS: _from_launch}, hand_written=True)
