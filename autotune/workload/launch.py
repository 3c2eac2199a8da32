"""One launch of a CANN operator, as a profile or an atc file describes it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from autotune.workload.attributes import Attributes
from search_spaces.errors import ProblemError

# A format may end in the length of its blocks, which the shape also shows, and in a sub-format.
_FORMAT = re.compile(r"(?:ACL_)?(?:FORMAT_)?(.*?)(?:_C0_\d+)?(?:\s*:\s*(\d{1,9}))?", re.DOTALL)
# What the name of a kernel's launcher adds to its operator's, as in MatMulV3Common.
_LAUNCHER_SUFFIX = re.compile(
    r"(aicore|common|withflag|l0"
    r"|nd|nz|5hd|6hd|n[cdhw]{3,4}"  # Formats.
    r"|[fb][fp]\d+){1,4}$"  # Types.
)


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    format: str
    value: Any = None  # Of a constant.
    sub_format: int = 0  # A packed filter's groups, where they are stated.
    device_format: str = ""  # Where `shape` and `format` are those from before it was packed.


def tensor(shape: Sequence[int], dtype: object, format: object, value: Any = None) -> Tensor:
    parts = _FORMAT.fullmatch(str(format).strip().upper())
    assert parts is not None
    return Tensor(tuple(shape), str(dtype).strip(), parts[1], value, int(parts[2] or 0))


def plain_kind(kind: str) -> str:
    """An operator's type in lower case, also where a profile gives its kernel's name instead."""
    if kind.startswith("aclnn"):  # The call, the launcher and the type.
        kind = kind.rpartition("_")[2]
    return _LAUNCHER_SUFFIX.sub("", re.sub(r"[\W_]", "", kind).lower())


class Launch(NamedTuple):
    kind: str  # CANN's name for the operator.
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Attributes | None  # A profile does not record them.

    @property
    def was_profiled(self) -> bool:
        return self.attributes is None

    @property
    def output(self) -> Tensor:
        if not self.outputs:
            raise ProblemError("the output's shape is missing")
        return self.outputs[0]

    @property
    def stated(self) -> Attributes:
        return Attributes({}) if self.attributes is None else self.attributes

    def optional_input(self, position: int) -> Tensor | None:
        given = self.inputs[position] if position < len(self.inputs) else None
        return given if given and given.shape else None

    def operands(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Two tensors and a bias. A leading vector, which only holds sizes, is passed over."""
        tensors = list(self.inputs)
        if tensors and len(tensors[0].shape) < 2:
            del tensors[0]
        if len(tensors) < 2 or min(len(each.shape) for each in tensors[:2]) < 2:
            raise ProblemError("expected two inputs of at least two axes")
        return tensors[0], tensors[1], tensors[2] if tensors[2:] and tensors[2].shape else None
