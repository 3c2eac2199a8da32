"""The tiler's second step: the base block, in fractals."""

from collections.abc import Iterator
from typing import NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, round_up
from search_spaces.errors import HeuristicError
from search_spaces.matmul.geometry import FRACTAL_BYTES, Geometry
from search_spaces.matmul.heuristic.fractals import (
    ACCUMULATOR_FRACTAL_BYTES,
    Extent,
    k_alignments,
    padding_factors,
)
from search_spaces.matmul.problem import MatmulProblem

# In fractals.
_PREFERRED_EDGE, _LONGEST_EDGE = 11, 64
_BIAS_EDGE_910B = 16
_LARGEST_POWER = 4096
_SMALL_OPERAND = 128
_LEAST_LOAD_CYCLES = 6
_LARGEST_DOUBLED_PIN = 1024  # In elements.


def l0_buffers(pinned_edge: int | None) -> int:
    return 1 if (pinned_edge or 0) > _LARGEST_DOUBLED_PIN else 2


def issue_count(block: Extent) -> int:
    """Instructions that load one block into L0."""
    return (block.k if block.n > 1 else 1) + (block.m if block.k > 1 else 1)


class _Axis(NamedTuple):
    extent: int
    capacity: int
    pinned: int
    longest: int | None = None
    unit: int = 1

    def edges(self, preferred: int, most: int) -> list[int]:
        if self.pinned:
            return [self.pinned]
        if self.longest:
            preferred, most = min(preferred, self.longest), min(most, self.longest)
        found = _near(self.extent, preferred, most) | _near(_power(self.extent), preferred, most)
        return sorted({round_up(edge, self.unit) for edge in found}, reverse=True)


def _near(value: int, preferred: int, most: int) -> set[int]:
    """Two divisors: the next above the preferred size if there is one, then those below."""
    above = [factor for factor in divisors(value) if preferred < factor <= most]
    below = [factor for factor in reversed(divisors(value)) if factor <= preferred]
    return set((above[:1] + below)[:2])


def _power(value: int) -> int:
    return 1 << (min(value, _LARGEST_POWER).bit_length() - 1)


def choose_block(problem: MatmulProblem, product: Geometry, extent: Extent) -> Extent:
    def axis(length: int, l0_bytes: int, pinned: int | None) -> _Axis:
        capacity = min(product.l1_bytes, l0_bytes // l0_buffers(pinned)) // FRACTAL_BYTES
        return _Axis(length, capacity, (pinned or 0) // CUBE_EDGE)

    unit = 2 if product.dtype == "int8" else 1
    with_bias = _BIAS_EDGE_910B if product.like_910b else _LONGEST_EDGE
    rows = axis(extent.m, product.platform.l0a_bytes, problem.fix_base_m)
    columns = axis(round_up(extent.n, unit), product.platform.l0b_bytes, problem.fix_base_n)
    columns = columns._replace(longest=with_bias if problem.bias else None, unit=unit)
    by_columns = (Extent(m, n, k) for n, m, k in _blocks(product, columns, rows, extent.k))
    by_rows = (Extent(*edges) for edges in _blocks(product, rows, columns, extent.k))
    for blocks in (by_columns, by_rows):
        best = None
        for block in blocks:
            admissible = _is_admissible(product, extent, block, bool(columns.pinned))
            if admissible and (best is None or _replaces(extent, block, best)):
                best = block
        if best:
            return best
    raise HeuristicError(_no_block_reason(problem, product, extent))


def _no_block_reason(problem: MatmulProblem, product: Geometry, extent: Extent) -> str:
    for name, fractals in (("fix_base_m", extent.m), ("fix_base_n", extent.n)):
        if (pinned := getattr(problem, name) or 0) > (share := CUBE_EDGE * fractals):
            return f"no base block fits: {name}={pinned} exceeds the {share} that one core gets"
    return (
        f"no base block that the tiler accepts fits {product.l0c_bytes} bytes of L0C "
        f"and {product.l1_bytes} of L1"
    )


def _blocks(
    product: Geometry, outer: _Axis, inner: _Axis, depth: int
) -> Iterator[tuple[int, int, int]]:
    accumulators = product.l0c_bytes // ACCUMULATOR_FRACTAL_BYTES
    in_pairs = product.dtype == "float32" and product.b_nz and not product.trans_b
    for first in outer.edges(_PREFERRED_EDGE, _LONGEST_EDGE):
        if first > min(accumulators, outer.capacity, outer.extent):
            continue
        room = min(accumulators // first, inner.capacity)
        for second in inner.edges(room, room):
            if second > min(room, inner.extent, outer.capacity):
                continue
            deepest = min(outer.capacity // first, inner.capacity // second)
            depths = _near(depth, deepest, deepest) | _near(_power(depth), deepest, _LONGEST_EDGE)
            for third in sorted(depths, reverse=True):
                if third > deepest or (in_pairs and third > 1 and third % 2):
                    continue
                yield first, second, max(third, 1 + in_pairs)


def _is_admissible(product: Geometry, extent: Extent, block: Extent, pinned_n: bool) -> bool:
    narrowest = CUBE_EDGE // 2 if product.dtype == "float32" else CUBE_EDGE
    if block.n < narrowest <= extent.n and not pinned_n:
        return False
    if product.bias_bytes and block.n > _LONGEST_EDGE:
        return False
    edges = block.m, block.n
    padded = [0]
    if product.dtype == "float32":
        padded = [
            e * round_up(block.k, u) for e, u in zip(edges, k_alignments(product), strict=True)
        ]
    if product.dtype == "int8":
        padded = [
            block.k * round_up(e, u) for e, u in zip(edges, padding_factors(product), strict=True)
        ]
    bias = CUBE_EDGE * block.n * product.bias_bytes if product.like_910b else 0
    fits_l1 = FRACTAL_BYTES * block.k * sum(edges) + bias <= product.l1_bytes
    return fits_l1 and max(padded) <= _LONGEST_EDGE


def _hides_loads(block: Extent) -> bool:
    """L0A takes 2 cycles for a fractal and L0B 4; the cube takes 1 for each product."""
    loads = 2 * block.m * block.k, 4 * block.n * block.k
    return sum(max(_LEAST_LOAD_CYCLES, cycles) for cycles in loads) < block.volume


def _load(extent: Extent, block: Extent) -> int:
    if min(extent.m, extent.n) * extent.k <= _SMALL_OPERAND:
        return extent.m + extent.n
    a_reloaded: int = extent.m * ceil_div(extent.n, block.n)
    b_reloaded: int = extent.n * ceil_div(extent.m, block.m)
    if block.k >= extent.k:
        return min(extent.n + a_reloaded, extent.m + b_reloaded)
    return a_reloaded + b_reloaded


def _replaces(extent: Extent, new: Extent, best: Extent) -> bool:
    if _hides_loads(new) != _hides_loads(best):
        return _hides_loads(new)
    if (load := _load(extent, new)) != (best_load := _load(extent, best)):
        return load < best_load
    if new.volume == best.volume:
        return issue_count(new) < issue_count(best)
    return new.volume > best.volume and new.volume * new.m * new.n >= best.volume * best.m * best.n
