"""ONNX's Gemm and MatMul."""

from collections.abc import Sequence
from math import prod

from autotune.workload.node import Node
from autotune.workload.ways_in import UntunableError
from search_spaces.fields import Record


def gemm(node: Node) -> Record:
    a, b, addend = node.input(0), node.input(1), node.optional_input(2)
    trans_a, trans_b = bool(node.attributes.get("transA")), bool(node.attributes.get("transB"))
    sizes = _sizes(a.shape[:: -1 if trans_a else 1], b.shape[:: -1 if trans_b else 1])
    # CANN fuses only a plain row of N values. Any other addend takes a kernel of its own.
    factors = [node.attributes.get(name, 1.0) for name in ("alpha", "beta")]
    bias = addend is not None and addend.shape in ((sizes["n"],), (1, sizes["n"]))
    flags = {"trans_a": trans_a, "trans_b": trans_b, "bias": bias and factors == [1.0, 1.0]}
    return sizes | flags | {"dtype": a.dtype}


def matmul(node: Node) -> Record:
    a, b = node.input(0), node.input(1)
    if prod(b.shape[:-2]) > 1:
        raise UntunableError("a batched product, which CANN runs as BatchMatMul")
    rows = prod(a.shape[:-1]), a.shape[-1]
    sizes = _sizes(rows, b.shape[-2:] if len(b.shape) > 1 else (*b.shape, 1))
    return sizes | {"trans_a": False, "trans_b": False, "bias": False, "dtype": a.dtype}


def _sizes(a: Sequence[int], b: Sequence[int]) -> Record:
    (rows, depth), (b_depth, columns) = a, b
    if depth != b_depth:
        raise UntunableError("the shapes contradict each other")
    return {"m": rows, "n": columns, "k": depth}


NODES = {"Gemm": gemm, "MatMul": matmul}
