"""The shapes, types and small constants of a model's tensors."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, shape_inference

from autotune.workload.ways_in import UnknownValueError

_MOST_CONSTANT_ELEMENTS = 256
# What exporters compute shapes with.
_FOLDED = frozenset(
    "Add Cast Ceil Concat Constant ConstantOfShape Div Equal Floor Gather Identity Max Min Mod "  # noqa: SIM905
    "Mul Neg ReduceProd Reshape Slice Squeeze Sub Unsqueeze Where".split()
)


def bind_sizes(model: onnx.ModelProto, sizes: Mapping[str, int]) -> list[str]:
    """Returns the names of the inputs' symbolic sizes. A nameless one is called INPUT.AXIS."""
    graph = model.graph
    symbols: dict[str, None] = {}
    for value in graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_value < 1:
                named = dim.dim_param not in ("", "?")
                dim.dim_param = str(dim.dim_param) if named else f"{value.name}.{axis}"
                symbols[dim.dim_param] = None
    for value in (*graph.input, *graph.value_info, *graph.output):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    if symbols:
        # Exporters leave the sizes of their sample input in these.
        del graph.value_info[:]
        for value in graph.output:
            value.type.tensor_type.ClearField("shape")
    return list(symbols)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._constants: dict[str, Any] = {}
        for name, tensor in self._stored_tensors():
            is_inside = tensor.data_location != TensorProto.EXTERNAL
            if is_inside and prod(tensor.dims) <= _MOST_CONSTANT_ELEMENTS:
                with suppress(ValueError, TypeError, KeyError):  # It then stays unknown.
                    self._constants[name] = numpy_helper.to_array(tensor)
        self._infer()

    def _stored_tensors(self) -> Iterator[tuple[str, TensorProto]]:
        yield from ((tensor.name, tensor) for tensor in self._model.graph.initializer)
        for node in self._model.graph.node:
            if node.op_type == "Constant" and node.output:
                yield from ((node.output[0], a.t) for a in node.attribute if a.name == "value")

    def _infer(self) -> None:
        graph = shape_inference.infer_shapes(self._model, data_prop=True).graph
        self._types: dict[str, int] = {}
        self._shapes: dict[str, list[int]] = {}
        for value in (*graph.input, *graph.value_info, *graph.output):
            described = value.type.tensor_type
            self._types[value.name] = described.elem_type
            if described.HasField("shape") and all(d.dim_value > 0 for d in described.shape.dim):
                self._shapes[value.name] = [dim.dim_value for dim in described.shape.dim]
        for tensor in graph.initializer:
            self._types[tensor.name], self._shapes[tensor.name] = (
                tensor.data_type,
                list(tensor.dims),
            )

    def shape(self, name: str) -> list[int]:
        if name not in self._shapes:
            raise UnknownValueError("shape inference gives no fixed shape")
        return self._shapes[name]

    def element_type(self, name: str) -> str:
        return str(TensorProto.DataType.Name(self._types.get(name, 0)))

    def scalar(self, name: str) -> Any:
        """None unless the tensor is a constant of one element."""
        value = self._constants.get(name)
        return value.item() if value is not None and value.size == 1 else None

    def fold_constants(self) -> bool:
        """Works out the shape arithmetic that inference gives up on. False if there is no more."""
        folded = False
        for node in self._model.graph.node:
            if len(node.output) != 1 or (name := node.output[0]) in self._constants:
                continue
            value = self._evaluate(node)
            if value is not None and value.size <= _MOST_CONSTANT_ELEMENTS:
                self._constants[name], folded = value, True
                tensor = numpy_helper.from_array(value)
                node.CopyFrom(helper.make_node("Constant", [], [name], value=tensor))
        if folded:
            self._infer()
        return folded

    def _evaluate(self, node: onnx.NodeProto) -> Any:
        if node.op_type == "Shape" and node.input and node.input[0] in self._shapes:
            bounds = attributes_of(node)
            sizes = self._shapes[node.input[0]][bounds.get("start") : bounds.get("end")]
            return np.array(sizes, np.int64)
        inputs = {name: self._constants.get(name) for name in node.input if name}
        if node.op_type not in _FOLDED or any(value is None for value in inputs.values()):
            return None
        from onnx.reference import ReferenceEvaluator

        versions = {each.domain: each.version for each in self._model.opset_import}
        # The evaluator has no error type of its own; a node that it refuses stays unknown.
        with suppress(Exception), np.errstate(all="ignore"):
            if node.op_type == "ConstantOfShape":
                if prod(self._constants[node.input[0]].tolist()) > _MOST_CONSTANT_ELEMENTS:
                    return None
            elif any(each.t.data_location == TensorProto.EXTERNAL for each in node.attribute):
                return None
            # Given a bare node, the evaluator assumes the newest opset.
            sources = list(map(helper.make_empty_tensor_value_info, inputs))
            targets = list(map(helper.make_empty_tensor_value_info, node.output))
            alone = helper.make_graph([node], node.op_type, sources, targets)
            evaluator: Any = ReferenceEvaluator(alone, opsets=versions)
            return np.asarray(evaluator.run(None, inputs)[0])
        return None
