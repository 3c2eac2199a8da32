"""Whether the vector cores first rewrite an operand in fractals. No bank record can change it."""

from typing import NamedTuple

from search_spaces.matmul_v3.problem import ALIGNED_ROW_BYTES, MatmulV3Problem
from search_spaces.platforms import Platform

# Rows of these lengths are converted at full speed while they are loaded.
DIRECT_ROW_BYTES = frozenset({32, 64, 96, 128, 160, 192, 224, 256, 384})
LONGEST_STRIDE = 65535  # In elements: the load instruction has 16 bits for it.


class Repacking(NamedTuple):
    a: bool
    b: bool

    @property
    def either(self) -> bool:
        return self.a or self.b


def _has_awkward_rows(problem: MatmulV3Problem, rows: int, row_length: int) -> bool:
    row_bytes = row_length * problem.element_bytes
    if row_bytes in DIRECT_ROW_BYTES:
        return False
    ragged = row_bytes % ALIGNED_ROW_BYTES != 0
    tolerated = problem.is_float32 and (
        row_bytes < 512 if problem.hf32 else row_length < LONGEST_STRIDE
    )
    if (ragged or row_length > LONGEST_STRIDE) and not tolerated:
        return True
    short = any(
        row_bytes <= most and row_length % unit == 0
        for most, unit in ((192, 1), (384, 2), (512, 4))
    )
    return ragged and rows > 8192 and row_length > 1 and short


def _has_conflicting_stride(problem: MatmulV3Problem, cores: int) -> bool:
    """Large 16-bit problems in which rows of B lie a multiple of 32 KiB apart."""
    m, n, k = problem.m, problem.n, problem.k
    if problem.is_float32:
        return False
    if problem.trans_b:
        return (
            not problem.trans_a and k == 16384 and 4096 <= m <= 4480 and n >= 7168 and cores >= 24
        )
    return n % 16384 == 0 and k >= 6656 and (m > 4096 or (m == 4096 and cores >= 24))


def repacking(problem: MatmulV3Problem, platform: Platform) -> Repacking:
    repacks_b = problem.b_format == "ND" and (
        _has_awkward_rows(problem, *problem.stored_b)
        or _has_conflicting_stride(problem, platform.cube_cores)
    )
    return Repacking(_has_awkward_rows(problem, *problem.stored_a), repacks_b)
