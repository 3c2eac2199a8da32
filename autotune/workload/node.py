"""One node of a model, as an operator's way in sees it."""

from collections.abc import Sequence
from typing import NamedTuple

from autotune.workload.attributes import Attributes
from autotune.workload.launch import Tensor


class Quantisation(NamedTuple):
    """What becomes of the integer sums of a quantised node."""

    out_dtype: str  # int32 if they are not scaled at all.
    per_channel: bool = False  # The weights have a scale for each output channel.
    per_token: bool = False  # The activations have a scale for each row.


class Node(NamedTuple):
    kind: str  # ONNX's name for the operator.
    inputs: Sequence[Tensor | None]  # None for an optional input that is not given.
    attributes: Attributes
    # However the model spells a quantised node, it comes as a plain one with int8 inputs, and this.
    quantisation: Quantisation | None = None

    def input(self, position: int) -> Tensor:
        if (tensor := self.optional_input(position)) is None:
            raise IndexError(position)
        return tensor

    def optional_input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None
