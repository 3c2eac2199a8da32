"""One node of a model, as an operator's way in sees it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autotune.workload.launch import Tensor


class Node(NamedTuple):
    kind: str  # ONNX's name for the operator.
    inputs: Sequence[Tensor | None]  # None for an optional input that is not given.
    attributes: Mapping[str, Any]

    def input(self, position: int) -> Tensor:
        if (tensor := self.optional_input(position)) is None:
            raise IndexError(position)
        return tensor

    def optional_input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None
