"""The built-in matmul's ways in. A model's products run it, unless the user writes their kernel."""

from autotune.workload.launch import Launch
from autotune.workload.products.launches import KINDS, fractal_formats, product
from autotune.workload.products.nodes import NODES
from autotune.workload.spellings import squashed
from autotune.workload.ways_in import WayIn
from search_spaces.fields import Record

KERNEL = "MatMulV3"
# A graph's MatMul and the kernel name MatMulCommon both stand for MatMulV2's kernel.
_KERNELS = {
    "matmul": "MatMulV2",
    "matmulv2": "MatMulV2",
    "matmulcommon": "MatMulV2",
    "matmulv3": KERNEL,
    "matmulv3common": KERNEL,
}


def _from_launch(launch: Launch) -> Record:
    fields, fractal, notes = product(launch), fractal_formats(launch), []
    kernel = _KERNELS.get(squashed(launch.kind), launch.kind)
    if kernel != KERNEL:
        notes.append(f"runs as {launch.kind}, which reads no {KERNEL} bank: out of a bank's reach")
    if fractal.keys() - {"b_format"}:
        notes.append("A or the output is FRACTAL_NZ; matmul_v3 is tuned as if they were ND")
    if launch.was_profiled:
        fields["observed_kernel"] = kernel
    return fields | {"b_format": fractal.get("b_format", "ND"), "notes": notes}


WAY_IN = WayIn(nodes=NODES, launches={KINDS: _from_launch})
