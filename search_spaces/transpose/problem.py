"""A permutation of a tensor's axes."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from search_spaces.arithmetic import BLOCK_BYTES, Column, round_up
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.errors import ProblemError
from search_spaces.fields import require_within
from search_spaces.platforms import Platform

MAX_RANK = 8
MAX_ELEMENTS = 2**52  # Padded byte counts then stay within int64.
_DTYPE_OF_SIZE = {1: "int8", 2: "float16", 4: "float32", 8: "int64"}


@dataclass(frozen=True, slots=True, kw_only=True)
class TransposeProblem:
    """Output axis j is input axis `perm[j]`. An axis is of the input, a position of the output."""

    shape: tuple[int, ...]
    perm: tuple[int, ...]
    dtype: str = "float16"

    def __post_init__(self) -> None:
        rank = self.rank
        require_within("the rank of shape", rank, 1, MAX_RANK)
        if len(self.perm) != rank:
            raise ProblemError(f"perm has {len(self.perm)} entries, but shape has {rank} axes")
        for length in self.shape:
            require_within("each length in shape", length, 1, MAX_ELEMENTS)
        require_within("the element count of shape", self.elements, 1, MAX_ELEMENTS)
        for axis in self.perm:
            require_within("each axis in perm", axis, -rank, rank - 1)
        if len({axis % rank for axis in self.perm}) < rank:
            raise ProblemError(f"perm {list(self.perm)} repeats an axis")
        if self.dtype == "float64":
            raise ProblemError("dtype: CANN's Transpose has no float64; int64 moves the same bytes")
        if self.dtype not in DTYPE_BYTES:
            raise ProblemError(f"dtype: Transpose moves whole bytes, which {self.dtype} is not")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def elements(self) -> int:
        return prod(self.shape)

    @property
    def element_bytes(self) -> int:
        return DTYPE_BYTES[self.dtype]

    @property
    def block_elements(self) -> int:
        return BLOCK_BYTES // self.element_bytes

    @property
    def out_shape(self) -> tuple[int, ...]:
        return self.permuted(self.shape)

    @property
    def keeps_rows(self) -> bool:
        return self.perm[-1] == self.rank - 1

    def permuted(self, by_axis: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(by_axis[axis] for axis in self.perm)

    def volume(self, axes: Iterable[int]) -> int:
        return prod(self.shape[axis] for axis in axes)

    def padded(self, elements: Column) -> Column:
        """To whole UB blocks."""
        return round_up(elements, self.block_elements)


def normalise(problem: TransposeProblem, platform: Platform) -> TransposeProblem:
    """Drops axes of length 1, and fuses those that stay neighbours in the output."""
    kept = [axis for axis, length in enumerate(problem.shape) if length > 1]
    runs: list[list[int]] = []
    for axis in (axis % problem.rank for axis in problem.perm):
        if axis not in kept:
            continue
        if runs and kept.index(axis) == kept.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    in_order = sorted(runs)
    return TransposeProblem(
        shape=tuple(map(problem.volume, in_order)) or (1,),
        perm=tuple(map(in_order.index, runs)) or (0,),
        dtype=_DTYPE_OF_SIZE[problem.element_bytes],
    )
