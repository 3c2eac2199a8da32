"""ONNX nodes as workload lines, less their element type."""

from collections.abc import Callable
from math import prod
from typing import Any

from onnx import NodeProto

from autotune.workload.census import NO_TUNER, UntunableError
from autotune.workload.onnx_models.graph import Graph, attributes_of
from autotune.workload.options import ReadOptions
from autotune.workload.windows import BACKWARD, FORWARD, Window, window_fields
from search_spaces.dtypes import canonical_dtype
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

_STANDARD_DOMAINS = ("", "ai.onnx")
_LOWERED = ("float16", "bfloat16", "float32", "float64")


def read_node(node: NodeProto, graph: Graph, options: ReadOptions) -> Record:
    if node.op_type not in _READERS or node.domain not in _STANDARD_DOMAINS:
        nested = any(each.HasField("g") for each in node.attribute)
        raise UntunableError("the graphs inside them are not read" if nested else NO_TUNER)
    try:
        fields = _READERS[node.op_type](node, graph)
        dtype = canonical_dtype(graph.element_type(node.input[0]))
    except ProblemError:
        raise
    except (IndexError, TypeError, ValueError):
        raise UntunableError("the inputs or attributes break ONNX's rules") from None
    lowered = options.dtype if options.dtype and dtype in _LOWERED else dtype
    return {"op": options.matmul_op, **fields, "dtype": lowered}


def _has_bias(node: NodeProto) -> bool:
    return any(node.input[2:3])


def _windows(attributes: Record, sizes: list[int], kernel: list[int]) -> list[Window]:
    rank = len(sizes)
    strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads = attributes.get("pads", [0] * 2 * rank)  # All beginnings, then all ends, unlike CANN's.
    parts = zip(sizes, kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return [Window(*map(int, each)) for each in parts]


def _convolution(node: NodeProto, graph: Graph) -> Record:
    batch, channels, *sizes = graph.shape(node.input[0])
    filters, group_channels, *kernel = graph.shape(node.input[1])
    attributes = attributes_of(node)
    groups, mode = int(attributes.get("group", 1)), attributes.get("auto_pad", b"")
    if channels != groups * group_channels:
        raise UntunableError("the filter's channels contradict the input's")
    windows = _windows(attributes, sizes, kernel)
    if mode in (b"SAME_UPPER", b"SAME_LOWER"):
        windows = [
            each.padded_by(
                each.padding_for(-(-each.size // max(each.stride, 1))),
                extra_after=mode == b"SAME_UPPER",
            )
            for each in windows
        ]
    fields = {"batch": batch, "cin": channels, "cout": filters, "groups": groups}
    return window_fields(FORWARD, windows) | fields | {"bias": _has_bias(node)}


def _transposed_convolution(node: NodeProto, graph: Graph) -> Record:
    """The input gradient of the convolution that leads from this node's output to its input."""
    batch, channels, *sizes = graph.shape(node.input[0])
    _, out_channels, *out_sizes = graph.shape(node.output[0])
    attributes = attributes_of(node)
    windows = _windows(attributes, out_sizes, graph.shape(node.input[1])[2:])
    mode = attributes.get("auto_pad", b"")
    if "output_shape" in attributes or mode in (b"SAME_UPPER", b"SAME_LOWER"):
        extras = attributes.get("output_padding", [0] * len(sizes))
        windows = [
            each.padded_by(each.padding_for(size) + extra, extra_after=mode == b"SAME_UPPER")
            for each, size, extra in zip(windows, sizes, extras, strict=True)
        ]
    if [each.outputs for each in windows] != sizes:
        raise UntunableError("the output is padded by a whole stride or more")
    fields = {"batch": batch, "cin": out_channels, "cout": channels, "bias": _has_bias(node)}
    return window_fields(BACKWARD, windows) | fields | {"groups": int(attributes.get("group", 1))}


def _gemm(node: NodeProto, graph: Graph) -> Record:
    attributes = attributes_of(node)
    trans_a, trans_b = bool(attributes.get("transA")), bool(attributes.get("transB"))
    a = graph.shape(node.input[0])[:: -1 if trans_a else 1]
    b = graph.shape(node.input[1])[:: -1 if trans_b else 1]
    return _product(a, b) | {"trans_a": trans_a, "trans_b": trans_b, "bias": _has_bias(node)}


def _matmul(node: NodeProto, graph: Graph) -> Record:
    a, b = graph.shape(node.input[0]), graph.shape(node.input[1])
    if prod(b[:-2]) > 1:
        raise UntunableError("a batched product, which CANN runs as BatchMatMul")
    fields = _product([prod(a[:-1]), a[-1]], b[-2:] if len(b) > 1 else [*b, 1])
    return fields | {"trans_a": False, "trans_b": False, "bias": False}


def _product(a: list[int], b: list[int]) -> Record:
    (rows, depth), (b_depth, columns) = a, b
    if depth != b_depth:
        raise UntunableError("the shapes contradict each other")
    return {"m": rows, "n": columns, "k": depth}


def _transpose(node: NodeProto, graph: Graph) -> Record:
    shape = graph.shape(node.input[0])
    perm: Any = attributes_of(node).get("perm", reversed(range(len(shape))))
    return {"op": "transpose", "shape": shape, "perm": list(map(int, perm))}


def _range(node: NodeProto, graph: Graph) -> Record:
    start, limit, delta = map(graph.scalar, node.input)
    return {"op": "range", "start": start, "limit": limit, "delta": delta}


_READERS: dict[str, Callable[[NodeProto, Graph], Record]] = {
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Transpose": _transpose,
    "Range": _range,
}
