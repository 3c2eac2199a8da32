"""ONNX's Gemm and MatMul."""

from collections.abc import Sequence
from math import prod

from autotune.workload.launch import Tensor
from autotune.workload.node import Node
from autotune.workload.ways_in import UntunableError
from search_spaces.fields import Record

_BATCH_OF_ONE = "the second input has a batch of 1, so an eager call would run as BatchMatMul"


def gemm(node: Node) -> Record:
    a, b, addend = node.input(0), node.input(1), node.optional_input(2)
    trans_a, trans_b = bool(node.attributes.get("transA")), bool(node.attributes.get("transB"))
    sizes = _sizes(a.shape[:: -1 if trans_a else 1], b.shape[:: -1 if trans_b else 1])
    alpha, beta = (node.attributes.get(name, 1) for name in ("alpha", "beta"))
    is_plain_sum = alpha == 1 and (beta == 1 or addend is None)
    bias = is_plain_sum and is_bias(addend, sizes["n"])
    notes = [] if is_plain_sum else ["alpha and beta are applied by kernels of their own"]
    flags = {"trans_a": trans_a, "trans_b": trans_b, "bias": bias}
    return sizes | flags | {"dtype": a.dtype, "notes": notes}


def matmul(node: Node) -> Record:
    a, b = node.input(0), node.input(1)
    if prod(b.shape[:-2]) > 1:
        raise UntunableError("a batched product, which CANN runs as BatchMatMul")
    rows = prod(a.shape[:-1]), a.shape[-1]
    sizes = _sizes(rows, b.shape[-2:] if len(b.shape) > 1 else (*b.shape, 1))
    bias = is_bias(node.optional_input(2), sizes["n"])  # Only a quantised one can have it.
    flags = {"trans_a": False, "trans_b": False, "bias": bias}
    notes = [_BATCH_OF_ONE] if len(b.shape) > 2 else []
    return sizes | flags | {"dtype": a.dtype, "notes": notes}


def is_bias(addend: Tensor | None, columns: int) -> bool:
    """CANN fuses only one row of values. Any other addend takes a kernel of its own."""
    return addend is not None and addend.shape[-1:] == (columns,) == (prod(addend.shape),)


def _sizes(a: Sequence[int], b: Sequence[int]) -> Record:
    (rows, depth), (b_depth, columns) = a, b
    if depth != b_depth:
        raise UntunableError("the shapes contradict each other")
    return {"m": rows, "n": columns, "k": depth}


NODES = {"Gemm": gemm, "MatMul": matmul}
