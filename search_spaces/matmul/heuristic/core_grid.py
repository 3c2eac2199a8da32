"""The tiler's first step: cores along M, N and K, and the extent that it plans for each."""

from itertools import product as combinations
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import ceil_div, divisors
from search_spaces.matmul.geometry import FRACTAL_BYTES, Geometry
from search_spaces.matmul.heuristic.fractals import (
    ACCUMULATOR_FRACTAL_BYTES,
    Extent,
    as_int32,
    in_fractals,
)

# In fractals. The tiler plans with these sizes, whatever the platform has.
_L0_OPERAND, _L0_ACCUMULATOR = 64, 128
_WIDE = 16
_TINY_EDGE, _TINY_OPERAND = 32, 128
_SMALL_FACTOR, _LARGE_FACTOR = 64, 128
_ALWAYS_RICH = 8
_LARGEST_PADDED = 2048


class CoreGrid(NamedTuple):
    cores: Extent
    extent: Extent


class _Rating(NamedTuple):
    cores: Extent
    loops: float
    traffic: float
    wide: bool = False  # Its rows in memory are long, or cannot be.
    firm: bool = False  # They are long, and it uses several cores.


def choose_grid(product: Geometry, split_k: bool) -> CoreGrid:
    whole = in_fractals(product)
    if product.cores == 1:
        return CoreGrid(Extent(1, 1, 1), Extent(*(_snap(v, _padded(v), 1) for v in whole)))
    if split_k:
        padded = whole._replace(k=_padded(whole.k) // 2 if _hard_to_split(whole.k) else whole.k)
    else:
        padded = whole._replace(m=_padded(whole.m), n=_padded(whole.n))
    if _is_tiny(product, whole, split_k):
        extent = _tiny_extent(product, whole, padded, split_k)
    else:
        cores = _search(product, whole, padded, split_k)
        extent = Extent(
            _snap(whole.m, padded.m, cores.m),
            _snap(whole.n, padded.n, cores.n),
            ceil_div(padded.k if whole.k % cores.k else whole.k, cores.k),
        )
        if whole.over(extent).volume > product.cores:
            extent = whole.over(cores)
    return CoreGrid(whole.over(extent), extent)


def _padded(fractals: int) -> int:
    if fractals < _WIDE:
        return fractals
    if fractals == _WIDE:  # A slip in the vendor's table of powers of two.
        return _LARGEST_PADDED
    return min(1 << (fractals - 1).bit_length(), _LARGEST_PADDED)


def _factors(value: int, least: int, most: int) -> list[int]:
    return [factor for factor in divisors(value) if least <= factor <= most]


def _is_rich(value: int) -> bool:
    """Whether an extent has enough factors to leave the later steps a choice."""

    def richest(least: int, most: int) -> int:
        return max((len(divisors(f)) for f in _factors(value, least, most)), default=0)

    small, large = richest(1, _SMALL_FACTOR), richest(_SMALL_FACTOR + 1, _LARGE_FACTOR)
    return value <= _ALWAYS_RICH or (small > 2 and (value <= _LARGE_FACTOR or small + large > 4))


def _snap(fractals: int, padded: int, cores: int) -> int:
    """The first rich extent on the way from a core's true share to its padded share."""
    start, end = ceil_div(fractals, cores), ceil_div(padded, cores)
    return next(filter(_is_rich, range(start, end, 1 if start < end else -1)), end)


def _hard_to_split(depth: int) -> bool:
    few_factors = {_SMALL_FACTOR: 2, _LARGE_FACTOR: 4}
    return any(
        depth > most and len(_factors(depth, 1, most)) <= few for most, few in few_factors.items()
    )


def _is_tiny(product: Geometry, whole: Extent, split_k: bool) -> bool:
    if split_k and any(edge > _TINY_EDGE and edge % _TINY_EDGE for edge in (whole.m, whole.n)):
        return False
    outputs = min(product.cores, product.l0c_bytes // ACCUMULATOR_FRACTAL_BYTES)
    return whole.m * whole.n <= outputs and max(whole.m, whole.n) * whole.k <= _TINY_OPERAND


def _tiny_extent(product: Geometry, whole: Extent, padded: Extent, split_k: bool) -> Extent:
    splits = _factors(whole.k, 2, product.cores) if split_k and whole.k > _TINY_EDGE else []
    depth = ceil_div(padded.k, splits[0]) if splits else whole.k
    return Extent(min(whole.m, _TINY_EDGE), min(whole.n, _TINY_EDGE), depth)


def _search(product: Geometry, whole: Extent, padded: Extent, split_k: bool) -> Extent:
    cores = product.cores

    def even_splits(most: int, *lengths: int) -> set[int]:
        return {split for v in (*lengths, cores) for split in _factors(v, 1, min(cores, most))}

    # The split that would make a core's block square, in the vendor's precision.
    square = np.sqrt(np.float32(whole.m) / np.float32(whole.n) * np.float32(cores))
    square_m, square_n = ceil(square), ceil(np.float32(cores) / square)
    along_m = even_splits(whole.m, whole.m, padded.m) | {square_m, cores // square_n}
    along_n = even_splits(whole.n, whole.n, padded.n) | {square_n, cores // square_m}
    along_k = even_splits(cores, whole.k, padded.k) if split_k else {1}

    # The comparison is no ordering, so the order of the visits matters.
    best = _Rating(Extent(1, 1, 1), inf, inf)
    for n, m, k in combinations(sorted(along_n), sorted(along_m), sorted(along_k)):
        if 1 <= m * n * k <= cores:
            rating = _rate(product, whole, padded, Extent(m, n, k), split_k)
            if _replaces(product, rating, best):
                best = rating
    return best.cores


def _replaces(product: Geometry, new: _Rating, best: _Rating) -> bool:
    if product.trans_a or not product.trans_b:
        if new.wide and not best.firm:
            return True
        if best.firm and not new.wide:
            return False
    if (new.loops, -new.cores.volume) < (best.loops, -best.cores.volume):
        return True
    # On as many cores, fewer along K means more along M and N.
    same_cores = new.cores.volume == best.cores.volume
    return same_cores and (new.traffic, new.cores.k) < (best.traffic, best.cores.k)


def _rate(
    product: Geometry, whole: Extent, padded: Extent, cores: Extent, split_k: bool
) -> _Rating:
    depth = whole.k // cores.k
    planned_depth = depth if padded.k == whole.k else 2 * (padded.k // cores.k)
    extent = whole.over(cores)._replace(k=planned_depth)
    traffic = _traffic(product.l1_bytes, whole, cores, extent, FRACTAL_BYTES * depth)
    long_a = not product.trans_a or extent.m >= _WIDE
    long_b = product.trans_b or extent.n >= _WIDE
    return _Rating(
        cores,
        _loops(extent),
        as_int32(traffic * extent.k) if split_k else traffic,
        wide=(long_a or whole.m < _WIDE) and (long_b or whole.n < _WIDE),
        firm=long_a and long_b and cores.volume > 1,
    )


def _loops(extent: Extent) -> int:
    """Products on one core, with the base block that the tiler expects to pick."""
    if not extent.k:
        return 0

    def widest(length: int, other: int) -> int:
        return min(length, _L0_ACCUMULATOR // other, _L0_OPERAND)

    columns = widest(extent.n, widest(extent.m, min(_WIDE, extent.n)))
    rows = widest(extent.m, columns)
    return extent.over(Extent(rows, columns, _deepest(rows, columns, extent))).volume


def _deepest(rows: int, columns: int, extent: Extent) -> int:
    return min(_L0_OPERAND // max(rows, columns), extent.k)


def _traffic(l1_bytes: int, whole: Extent, cores: Extent, extent: Extent, strip: int) -> int:
    """Strips of A and B that the chip loads. `strip` is the bytes of one fractal over all of K."""
    columns = min(_WIDE, extent.n)
    rows = min(_WIDE, extent.m, _L0_ACCUMULATOR // columns)
    streamed = 2 * FRACTAL_BYTES * _deepest(rows, columns, extent)

    def holding_a(held: int) -> int:
        return int(whole.m * cores.n + whole.n * ceil_div(whole.m, held))

    def holding_b(held: int) -> int:
        return int(whole.n * cores.m + whole.m * ceil_div(whole.n, held))

    if min(extent.m + 2 * columns, extent.n + 2 * rows, extent.m + extent.n) * strip <= l1_bytes:
        return whole.m * cores.n + whole.n * cores.m
    a_bytes, b_bytes = 2 * rows * strip, 2 * columns * strip
    a_fits = a_bytes + streamed * columns <= l1_bytes
    b_fits = b_bytes + streamed * rows <= l1_bytes
    reloads_of_b: int = whole.n * ceil_div(whole.m, rows)
    if not a_fits and not b_fits:
        return int(whole.m * ceil_div(whole.n, columns) + reloads_of_b)
    if a_bytes + b_bytes <= l1_bytes:
        return min(
            holding_a(rows * ceil_div(l1_bytes - b_bytes, a_bytes)),
            holding_b(columns * ceil_div(l1_bytes - a_bytes, b_bytes)),
        )
    holds_a = a_fits or as_int32(extent.m * strip + streamed * columns) <= l1_bytes
    # The vendor overwrites the width with a traffic figure before it tests B.
    width = reloads_of_b if holds_a else extent.n
    holds_b = b_fits or as_int32(width * strip + streamed * rows) <= l1_bytes
    return min([holding_a(rows)] * holds_a + [holding_b(columns)] * holds_b)
