"""An arithmetic sequence, and how many elements it has."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import ceil_div
from search_spaces.errors import ProblemError
from search_spaces.fields import read_field, read_integer, require_within
from search_spaces.platforms import Platform

MAX_ELEMENTS = 2**60
_SCALARS = ("start", "limit", "delta")


class Kernel(NamedTuple):
    key: int
    check_type: type[np.int64 | np.float32 | np.float64]  # In which CANN judges the scalars.
    ub_divisor: int  # The tiler's allowance for buffers; it is not what the kernel allocates.


KERNELS = {
    "int32": Kernel(1001, np.int64, 2),
    "int64": Kernel(1002, np.int64, 2),
    "float32": Kernel(1003, np.float64, 3),
    "float16": Kernel(1004, np.float32, 5),
    "bfloat16": Kernel(1005, np.float32, 5),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RangeProblem:
    """Element i is `start + i * delta`; `limit` is excluded unless the range is closed."""

    start: float = 0
    limit: float
    delta: float = 1
    dtype: str = "float16"
    is_closed: bool = False

    def __post_init__(self) -> None:
        if self.dtype not in KERNELS:
            raise ProblemError(f"dtype must be one of {', '.join(KERNELS)}, got {self.dtype}")
        start, limit, delta = self._checked_scalars()
        if delta == 0:
            raise ProblemError(f"delta must not be zero for {self.dtype}, got {self.delta}")
        if start != limit and (limit > start) != (delta > 0):
            raise ProblemError(
                f"delta={self.delta} points away from limit={self.limit} (start={self.start})"
            )
        if self.elements > MAX_ELEMENTS:
            raise ProblemError(f"the range has more than {MAX_ELEMENTS} elements")

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.dtype]

    @property
    def is_integral(self) -> bool:
        return self.kernel.check_type is np.int64

    def _checked_scalars(self) -> list[float]:
        return [self._checked(name, getattr(self, name)) for name in _SCALARS]

    def _checked(self, name: str, value: float) -> float:
        if self.is_integral:
            whole = read_field(name, value, read_integer)
            require_within(name, whole, -(2**63), 2**63 - 1)
            return whole
        with np.errstate(over="ignore"):
            rounded = float(self.kernel.check_type(value))
        if not math.isfinite(rounded):
            raise ProblemError(f"{name}={value} is too large for {self.dtype}")
        return rounded

    @property
    def elements(self) -> int:
        start, limit, delta = self._checked_scalars()
        if self.is_integral:
            span = limit - start
            return int(span // delta + 1 if self.is_closed else ceil_div(span, delta))
        with np.errstate(over="ignore"):
            if self.is_closed:
                first, last, stride, one = np.array(
                    [start, limit, delta, 1], self.kernel.check_type
                )
                count = np.trunc((last - first) / stride + one)
            else:
                count = np.ceil((float(self.limit) - float(self.start)) / float(self.delta))
        return int(np.clip(count, 0, 2 * MAX_ELEMENTS))


def normalise(problem: RangeProblem, platform: Platform) -> RangeProblem:
    """Counts up from zero, so that `limit` is the element count."""
    return RangeProblem(limit=problem.elements, dtype=problem.dtype)
