"""The four record layouts of Transpose, under CANN's field names and in its order."""

from collections.abc import Sequence
from math import prod


def strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def filled(values: Sequence[int], length: int, filler: int = 0) -> list[int]:
    return [*values, *[filler] * (length - len(values))]
