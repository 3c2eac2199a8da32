"""Convolutions of any rank, as the fields of our two operators."""

from collections.abc import Sequence
from typing import NamedTuple

from autotune.workload.census import UntunableError
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

FORWARD, BACKWARD = "conv2d", "conv3d_backprop_input"
_AXIS_FIELDS = (
    ("din", "kd", "stride_d", "dilation_d", "pad_head", "pad_tail"),
    ("hin", "kh", "stride_h", "dilation_h", "pad_top", "pad_bottom"),
    ("win", "kw", "stride_w", "dilation_w", "pad_left", "pad_right"),
)
_MOST_GUESSED_PADDING = 64


class Window(NamedTuple):
    """One axis of a forward convolution."""

    size: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        padded = self.size + self.pad_before + self.pad_after
        return (padded - self.reach) // max(self.stride, 1) + 1

    def padded_by(self, total: int, *, extra_after: bool = True) -> "Window":
        less, more = max(total, 0) // 2, (max(total, 0) + 1) // 2
        before, after = (less, more) if extra_after else (more, less)
        return self._replace(pad_before=before, pad_after=after)

    def padding_for(self, outputs: int) -> int:
        return (outputs - 1) * self.stride + self.reach - self.size


def window_fields(op: str, windows: Sequence[Window]) -> Record:
    """Missing axes are the outer ones, of length 1."""
    axes = _AXIS_FIELDS if op == BACKWARD else _AXIS_FIELDS[1:]
    if not 1 <= len(windows) <= len(axes):
        raise UntunableError(f"{op} has no {len(windows)}-D form")
    windows = [Window()] * (len(axes) - len(windows)) + list(windows)
    return {"op": op} | {
        name: value
        for names, window in zip(axes, windows, strict=True)
        for name, value in zip(names, window, strict=True)
    }


def names_of(parts: Sequence[str], rank: int) -> list[str]:
    """The fields that hold these parts of a `Window`, on the innermost `rank` axes."""
    return [names[Window._fields.index(part)] for part in parts for names in _AXIS_FIELDS[-rank:]]


def guess_window(size: int, kernel: int, outputs: int) -> Window:
    """The most usual of the strides and pads that give this output size."""
    centred = kernel - 1 if kernel % 2 else 0
    fitting = []
    for total in range(min(2 * kernel - 1, _MOST_GUESSED_PADDING)):
        least_stride = max(size + total - kernel, 0) // outputs + 1
        window = Window(size, kernel, least_stride).padded_by(total)
        if window.outputs == outputs:
            fitting.append(
                ((total >= kernel, least_stride > 1, total != centred, total % 2), window)
            )
    if not fitting:
        raise ProblemError("no stride and padding give the output's size")
    return min(fitting, key=lambda each: each[0])[1]
