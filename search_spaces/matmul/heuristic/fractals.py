"""The tiler's unit of measure: extents in fractals of 16 rows by 32 bytes."""

from typing import NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div
from search_spaces.matmul.geometry import Geometry

ACCUMULATOR_FRACTAL_BYTES = 1024


class Extent(NamedTuple):
    """Something counted along each axis: fractals, or cores."""

    m: int
    n: int
    k: int

    @property
    def volume(self) -> int:
        return self.m * self.n * self.k

    def over(self, other: "Extent") -> "Extent":
        return Extent(*map(ceil_div, self, other))


def in_fractals(product: Geometry) -> Extent:
    unit = Extent(CUBE_EDGE, CUBE_EDGE, product.fractal_k)
    return Extent(product.m, product.n, product.k).over(unit)


def k_alignments(product: Geometry) -> tuple[int, int]:
    """The fractals to which the tiler pads the K of an A and of a B tile."""
    wide = product.dtype == "float32"
    return 1 + (wide and product.trans_a), 1 + (wide and (product.trans_a or not product.trans_b))


def padding_factors(product: Geometry) -> tuple[int, int]:
    """How much room the tiler allows A and B for their padding."""
    wide, narrow = product.dtype == "float32", product.dtype == "int8"
    return 1 + (wide or (narrow and product.trans_a)), 1 + (
        wide or (narrow and not product.trans_b)
    )


def as_int32(value: int) -> int:
    """The vendor computes in 32 bits, and its overflows decide some tilings."""
    return (value + 2**31) % 2**32 - 2**31
