"""The built-in matmul's ways in. A model's products run it, unless the user writes their kernel."""

from collections.abc import Iterator
from typing import Any

from autotune.workload.launch import Launch, plain_kind
from autotune.workload.products.launches import KINDS, fractal_formats, product
from autotune.workload.products.nodes import NODES
from autotune.workload.ways_in import WayIn
from search_spaces.fields import Record

KERNEL = "MatMulV3"
_KERNELS = {"matmul": "MatMulV2", "matmulv2": "MatMulV2", "matmulv3": KERNEL}


def _from_launch(launch: Launch) -> Record:
    fields, fractal, notes = product(launch), fractal_formats(launch), []
    kernel = _KERNELS.get(plain_kind(launch.kind), launch.kind)
    if kernel != KERNEL:
        notes.append(f"runs as {kernel}, which reads no {KERNEL} bank: out of a bank's reach")
    if fractal.keys() - {"b_format"}:
        notes.append("A or the output is FRACTAL_NZ; matmul_v3 is tuned as if they were ND")
    if launch.was_profiled:
        fields["observed_kernel"] = kernel
    return fields | {"b_format": fractal.get("b_format", "ND"), "notes": notes}


def _remarks(problem: Any) -> Iterator[str]:
    if problem.b_format == "NZ" and 1 in (problem.n, problem.k):
        yield "CANN's calls for an NZ weight refuse n = 1 and k = 1; it would run with b_format ND"


WAY_IN = WayIn(nodes=NODES, launches={KINDS: _from_launch}, remarks=_remarks)
