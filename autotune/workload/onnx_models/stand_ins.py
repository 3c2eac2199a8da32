"""Standard nodes that give the same shape and type as a node that onnx cannot infer."""

from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto, helper

from autotune.workload.convolutions.nodes import transposed_windows
from autotune.workload.onnx_models.values import Step, Value, attributes_of

_FIRST, _TWO_OPERANDS = slice(1), slice(0, 4, 3)  # A scale and a zero point follow each operand.
# ONNX Runtime's quantiser writes these between the standard's QLinearConv and QLinearMatMul.
_QUANTISED = {
    "QLinearAdd": ("Add", _TWO_OPERANDS),
    "QLinearMul": ("Mul", _TWO_OPERANDS),
    "QGemm": ("Gemm", _TWO_OPERANDS),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", _FIRST),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", _FIRST),
    "QLinearLeakyRelu": ("Identity", _FIRST),
    "QLinearSigmoid": ("Identity", _FIRST),
    "QLinearSoftmax": ("Identity", _FIRST),
    "QuantizeLinear": ("QuantizeLinear", slice(None)),
    "DequantizeLinear": ("DequantizeLinear", slice(None)),
}
_ONNX_RUNTIME = "com.microsoft"
_VENDOR_QUANTISERS = ("AscendQuant", "AscendWeightQuant", "AscendRequant")
_VENDOR_DEQUANTISERS = ("AscendDequant", "AscendAntiQuant")
_MOST_STEPS_FROM_QUANTISER = 8


def stand_in(step: Step) -> NodeProto | None:
    node = step.node
    if node.op_type in _VENDOR_QUANTISERS:
        return _cast(node, TensorProto.INT8)
    if node.op_type in _VENDOR_DEQUANTISERS:
        return _cast(node, _type_before_quantising(step.input(0)))
    if node.domain != _ONNX_RUNTIME or node.op_type not in _QUANTISED:
        return None
    if attributes_of(node).get("channels_last"):
        return None
    kind, operands = _QUANTISED[node.op_type]
    standard = helper.make_node(kind, node.input[operands], node.output)
    standard.attribute.extend(node.attribute)
    return standard


def _cast(node: NodeProto, element_type: int) -> NodeProto:
    return helper.make_node("Cast", node.input[:1], node.output[:1], to=element_type)


def _type_before_quantising(value: Value | None) -> int:
    for _ in range(_MOST_STEPS_FROM_QUANTISER):
        if value is None or (step := value.producer) is None:
            break
        value = max(filter(None, step.inputs), key=lambda each: each.basis, default=None)
        if value and step.kind == "AscendQuant":
            return value.element_type
    return TensorProto.FLOAT16


def transposed_shape(
    attributes: Mapping[str, object], source: Sequence[int], filters: Sequence[int]
) -> list[int]:
    """ConvTranspose's output by the operator's text, from which onnx's inference departs."""
    windows = transposed_windows(attributes, source[2:], filters[2:])
    channels = filters[1] * int(str(attributes.get("group", 1)))
    return [source[0], channels, *(window.size for window in windows)]
