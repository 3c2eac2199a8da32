"""A matrix product together with the buffers that a tiler sees.

The Matmul API and MatMulV3 each describe their problem as a `Geometry`, and share all below it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, Column, round_up
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.platforms import ARCH_310P, ARCH_950, Platform

FRACTAL_BYTES = CUBE_EDGE * BLOCK_BYTES


class Operand(NamedTuple):
    """A or B. Its width is the axis that is not reduced: M for A, N for B."""

    name: str
    axis: str
    width: int
    k_contiguous: bool  # Stored rows run along K: a plain A, or a transposed B.
    nz: bool
    element_bytes: int

    def block_bytes(self, base_width: Column, base_k: Column) -> Column:
        """One base block in L1. Transposing it on the way to L0 needs square fractals."""
        if not self.k_contiguous and self.element_bytes == 1:
            base_width = round_up(base_width, BLOCK_BYTES)
        if not self.k_contiguous and self.element_bytes == 4:
            base_k = round_up(base_k, CUBE_EDGE)
        return self.element_bytes * base_width * base_k


@dataclass(frozen=True, kw_only=True)
class Geometry:
    platform: Platform
    m: int
    n: int
    k: int
    dtype: str
    output_bytes: int
    bias_bytes: int  # Of one element; 0 without a bias.
    trans_a: bool
    trans_b: bool
    a_nz: bool = False
    b_nz: bool = False
    c_nz: bool = False
    hf32: bool = False
    cores: int
    l1_bytes: int
    l0c_bytes: int
    ub_bytes: int
    bias_table_bytes: int

    @cached_property
    def element_bytes(self) -> int:
        return DTYPE_BYTES[self.dtype]

    @cached_property
    def fractal_k(self) -> int:
        """Elements of K in one fractal."""
        return BLOCK_BYTES // self.element_bytes

    @cached_property
    def a(self) -> Operand:
        return Operand("A", "M", self.m, not self.trans_a, self.a_nz, self.element_bytes)

    @cached_property
    def b(self) -> Operand:
        return Operand("B", "N", self.n, self.trans_b, self.b_nz, self.element_bytes)

    @property
    def stages_in_ub(self) -> bool:
        """The 310P has no fixpipe: results, the bias and ND inputs pass through UB."""
        return self.platform.arch == ARCH_310P

    @property
    def like_910b(self) -> bool:
        return is_like_910b(self.platform)

    def bias_l1_bytes(self, base_n: Column) -> Column:
        return 0 if self.stages_in_ub else self.bias_bytes * base_n


def is_like_910b(platform: Platform) -> bool:
    """The tiler treats its built-in platforms as a 910B too."""
    return platform.arch not in (ARCH_310P, ARCH_950)
