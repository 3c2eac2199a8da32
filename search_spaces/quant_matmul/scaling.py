"""The room that scaling the sums takes: in the fixpipe, or in a vector core's UB."""

from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, Column, minimum, where
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.platforms import KIB, Platform
from search_spaces.quant_matmul.problem import QuantMatmulProblem

FIXPIPE_SCALE_BYTES = 8  # For each column.
FIXPIPE_TABLE_BYTES = 4 * KIB
_FLOAT = ACCUMULATOR_BYTES
_IN_AND_OUT = 2 * (ACCUMULATOR_BYTES + 2)  # Two buffers of sums, and two of 16-bit results.
_TOKEN_PADDING_BYTES = 2 * 7 * _FLOAT  # Two buffers of token scales, each padded to a block.


def key_covers_fixpipe_scales(problem: QuantMatmulProblem) -> bool:
    """The bank key omits per_token, so a per-token float16 entry serves the fixpipe kernel too."""
    return problem.per_channel and problem.out_dtype in ("float16", "int8")


def ub_needs(
    problem: QuantMatmulProblem, base_m: Column, base_n: Column, token_decode: Column = False
) -> tuple[Column, Column]:
    """Bytes for each row that is scaled at a time, and bytes besides."""
    tokens, float_bias = problem.per_token, problem.float_bias
    bias_bytes = float_bias * (2 * DTYPE_BYTES[problem.bias_dtype] + _FLOAT) * base_n
    scale_bytes = problem.per_channel * 2 * DTYPE_BYTES[problem.scale_type]
    floats = 2 + (tokens or float_bias) + tokens + float_bias
    row = (_IN_AND_OUT + scale_bytes + floats * _FLOAT) * base_n + tokens * 2 * _FLOAT
    besides = tokens * (BLOCK_BYTES * base_m + _TOKEN_PADDING_BYTES)
    # The decode kernel multiplies both scales out for a whole block before its sums arrive.
    decode_row = (_IN_AND_OUT + _FLOAT) * base_n
    scale_products = base_m * (BLOCK_BYTES + _FLOAT * (1 + base_n))
    decode_besides = scale_products + problem.per_channel * 2 * _FLOAT * base_n
    return (
        where(token_decode, decode_row, row),
        where(token_decode, decode_besides, besides) + bias_bytes,
    )


def vector_rows(
    problem: QuantMatmulProblem,
    platform: Platform,
    base_m: Column,
    base_n: Column,
    token_decode: Column = False,
) -> Column:
    """ubCalcM: the rows of a block that a vector core scales at a time."""
    row, besides = ub_needs(problem, base_m, base_n, token_decode)
    return minimum((platform.ub_bytes - besides) // row, minimum(base_m, problem.m))
