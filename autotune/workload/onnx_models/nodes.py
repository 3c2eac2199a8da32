"""ONNX nodes as workload lines."""

from onnx import NodeProto

from autotune.workload.launch import Tensor
from autotune.workload.node import Node
from autotune.workload.onnx_models.graph import Graph, attributes_of
from autotune.workload.options import ReadOptions
from autotune.workload.ways_in import NO_TUNER, Readers, UntunableError
from search_spaces.dtypes import canonical_dtype
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

_STANDARD_DOMAINS = ("", "ai.onnx")
_LOWERED = ("float16", "bfloat16", "float32", "float64")


def read_node(node: NodeProto, graph: Graph, readers: Readers, options: ReadOptions) -> Record:
    def tensor(name: str) -> Tensor:
        shape, dtype = tuple(graph.shape(name)), canonical_dtype(graph.element_type(name))
        lowered = options.dtype if options.dtype and dtype in _LOWERED else dtype
        return Tensor(shape, lowered, "ND", graph.scalar(name))

    if any(each.HasField("g") for each in node.attribute):
        raise UntunableError("the graphs inside them are not read")
    if node.domain not in _STANDARD_DOMAINS:
        raise UntunableError(NO_TUNER)
    reader = readers.of_node(node.op_type)
    try:
        attributes = {
            name: value.decode() if isinstance(value, bytes) else value
            for name, value in attributes_of(node).items()
        }
        inputs = [tensor(name) if name else None for name in node.input]
        return reader(Node(node.op_type, inputs, attributes))
    except ProblemError:
        raise
    except (IndexError, TypeError, ValueError):
        raise UntunableError("the inputs or attributes break ONNX's rules") from None
