"""One launch of a CANN operator, as a profile or an atc file describes it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from search_spaces.errors import ProblemError


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    format: str
    value: Any = None  # Of a constant.


def tensor(shape: Sequence[int], dtype: object, format: object, value: Any = None) -> Tensor:
    plain_format = str(format).strip().upper().removeprefix("FORMAT_")
    return Tensor(tuple(shape), str(dtype).strip(), plain_format, value)


class Launch(NamedTuple):
    kind: str  # CANN's name for the operator.
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Mapping[str, Any] | None  # A profile does not record them.

    @property
    def was_profiled(self) -> bool:
        return self.attributes is None

    @property
    def output(self) -> Tensor:
        if not self.outputs:
            raise ProblemError("the output's shape is missing")
        return self.outputs[0]

    def operands(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Two tensors and a bias. A leading vector, which only holds sizes, is passed over."""
        tensors = list(self.inputs)
        if tensors and len(tensors[0].shape) < 2:
            del tensors[0]
        if len(tensors) < 2 or min(len(each.shape) for each in tensors[:2]) < 2:
            raise ProblemError("expected two inputs of at least two axes")
        return tensors[0], tensors[1], tensors[2] if tensors[2:] and tensors[2].shape else None
