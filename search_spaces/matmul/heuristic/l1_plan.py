"""The tiler's third step: the L1 tiles of A and B, in fractals."""

from math import inf
from typing import NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, round_down, round_up
from search_spaces.errors import HeuristicError
from search_spaces.matmul.geometry import FRACTAL_BYTES, Geometry
from search_spaces.matmul.heuristic.base_block import issue_count
from search_spaces.matmul.heuristic.core_grid import CoreGrid
from search_spaces.matmul.heuristic.fractals import (
    Extent,
    in_fractals,
    k_alignments,
    padding_factors,
)

_QUEUE_DEPTH = 32  # Instructions, and fractals, that make a K step long enough.


class Tile(NamedTuple):
    depth: int  # Fractals along K.
    blocks: int  # Base blocks along M or N.
    copies: int


class L1Plan(NamedTuple):
    name: str
    a: Tile
    b: Tile
    load: int = 0  # Strips of A and B that one core loads.


class _Operand(NamedTuple):
    extent: int
    edge: int
    k_alignment: int
    padding_factor: int
    longest_step: int

    @property
    def blocks(self) -> int:
        return int(ceil_div(self.extent, self.edge))

    @property
    def slice_bytes(self) -> int:
        """Of one base block, one fractal deep."""
        return FRACTAL_BYTES * self.edge

    def size(self, depth: int) -> int:
        return int(self.slice_bytes * round_up(depth, self.k_alignment))

    def tiles(self, blocks: int) -> int:
        return int(ceil_div(self.extent, blocks * self.edge))


def _divisor_within(value: int, most: float) -> int:
    return max((factor for factor in divisors(value) if factor <= most), default=0)


def choose_plan(product: Geometry, grid: CoreGrid, block: Extent) -> L1Plan:
    planner = _Planner(product, grid.extent, block)
    plans: list[L1Plan | None] = [planner.stream()]
    if product.b_nz or grid.cores.k * planner.whole >= in_fractals(product).k:
        plans += [planner.a_resident(), planner.b_resident(), planner.both_resident()]
    viable = filter(None, reversed(plans))  # The later plan wins a tie.
    return min(viable, key=lambda plan: (plan.load, -plan.a.blocks - plan.b.blocks))


class _Planner:
    def __init__(self, product: Geometry, extent: Extent, block: Extent) -> None:
        self.product, self.l1 = product, product.l1_bytes
        self.depth, self.base_depth = extent.k, block.k
        self.k_blocks: int = ceil_div(extent.k, block.k)
        self.whole = self.k_blocks * block.k
        self.bias = CUBE_EDGE * block.n * product.bias_bytes
        longest_steps = (
            max(_QUEUE_DEPTH // issue_count(block), ceil_div(_QUEUE_DEPTH, edge * block.k))
            for edge in block[:2]
        )
        paddings = k_alignments(product), padding_factors(product)
        self.a, self.b = map(_Operand, extent[:2], block[:2], *paddings, longest_steps)

    def fits(self, a: Tile, b: Tile) -> bool:
        a_bytes = self.a.padding_factor * self.a.size(a.depth)
        b_bytes = self.b.padding_factor * self.b.size(b.depth) + self.bias
        return a.blocks * a.copies * a_bytes + b.blocks * b.copies * b_bytes <= self.l1

    def grow(
        self, room: int, unit: int, longest: float = inf, alignment: int = 1, shortest: int = 1
    ) -> int:
        """The deepest tile within the room whose step divides the K blocks."""
        step = min(self.depth, round_down(room // unit, alignment)) // self.base_depth
        return self.base_depth * _divisor_within(self.k_blocks, max(shortest, min(longest, step)))

    def stream(self) -> L1Plan:
        copies = self._stream_copies()
        depths = self._nested(*self._stream_depths(*copies))
        return self._widened(Tile(depths[0], 1, copies[0]), Tile(depths[1], 1, copies[1]))

    def _fits_streamed(self, copies: tuple[int, int], depth_b: int) -> bool:
        return self.fits(Tile(self.base_depth, 1, copies[0]), Tile(depth_b, 1, copies[1]))

    def _stream_copies(self) -> tuple[int, int]:
        def most_copies(depth_b: int) -> tuple[int, int]:
            return next((c for c in ((2, 2), (2, 1)) if self._fits_streamed(c, depth_b)), (1, 1))

        copies = most_copies(2)
        several_blocks = self.a.extent != self.a.edge and self.depth > self.base_depth
        if several_blocks and not self._fits_streamed(copies, self.depth):
            return most_copies(self.base_depth)
        return copies

    def _stream_depths(self, copies_a: int, copies_b: int) -> tuple[int, int]:
        product, a, b, base = self.product, self.a, self.b, self.base_depth
        if base == self.depth:
            return base, base
        unit_a, unit_b = a.slice_bytes * copies_a, b.slice_bytes * copies_b
        room = self.l1 - self.bias * copies_b
        wide, narrow = product.dtype == "float32", product.dtype == "int8"
        # For float32 and int8 the vendor counts the base depth twice in the second operand.
        if not product.trans_a and (not product.trans_b or a.edge > b.edge):
            padded = narrow and not product.trans_b
            unit_b *= round_up(base, 2) if wide else 2 * base if padded else 1
            depth_a = self.grow(room - base * unit_b, unit_a)
            return depth_a, self.grow(room - depth_a * unit_a, unit_b, b.longest_step)
        if product.trans_a and not product.trans_b:
            if self._fits_streamed((copies_a, copies_b), self.depth):
                left = room - copies_b * b.size(self.depth)
                return self.grow(left, unit_a, a.longest_step, a.k_alignment), self.depth
            depth = self._common_depth(room, copies_a, copies_b)
            return depth, depth
        padded = wide and product.trans_a
        unit_a *= round_up(base, 2) if padded else base * a.padding_factor if narrow else 1
        depth_b = self.grow(room - base * unit_a, unit_b)
        return self.grow(room - depth_b * unit_b, unit_a, a.longest_step), depth_b

    def _common_depth(self, room: int, copies_a: int, copies_b: int) -> int:
        a, b, base = self.a, self.b, self.base_depth
        both = a.slice_bytes * copies_a + b.slice_bytes * copies_b
        depth = min(self.depth, round_down(room // both, base))
        overflows = copies_a * a.size(depth) + copies_b * b.size(depth) > room
        if self.product.dtype == "float32" and overflows:
            depth -= 1
        longest = min(depth // base, max(a.longest_step, b.longest_step))
        if longest < 1:
            raise HeuristicError(f"no K step of A and B fits {self.l1} bytes of L1")
        return base * _divisor_within(self.k_blocks, longest)

    def _nested(self, depth_a: int, depth_b: int) -> tuple[int, int]:
        shorter, longer = sorted((depth_a, depth_b))
        if longer % shorter:
            multiples = range(shorter, longer, shorter)
            longer = max((d for d in multiples if self.depth % d == 0), default=shorter)
        return min(depth_a, longer), min(depth_b, longer)

    def _widened(self, tile_a: Tile, tile_b: Tile) -> L1Plan:
        """A tile that spans K takes as many base blocks as fit."""
        a, b = self.a, self.b
        bytes_a = tile_a.copies * a.size(tile_a.depth)
        bytes_b = tile_b.copies * b.size(tile_b.depth)
        room = self.l1 - self.bias * tile_b.copies

        def blocks_a(left: int) -> int:
            return _divisor_within(a.blocks, max(1, left // bytes_a))

        def blocks_b(left: int) -> int:
            return _divisor_within(b.blocks, max(1, left // (bytes_b + CUBE_EDGE * self.bias)))

        def plan(rows: int, columns: int, load: int) -> L1Plan:
            wide_a, wide_b = tile_a._replace(blocks=rows), tile_b._replace(blocks=columns)
            return L1Plan("stream", wide_a, wide_b, load)

        rows, columns = blocks_a(room - bytes_b), blocks_b(room - bytes_a)
        columns_after = blocks_b(room - rows * bytes_a)
        rows_after = blocks_a(self.l1 - columns * tile_b.copies * (b.size(self.depth) + self.bias))
        a_first = a.extent + b.extent * a.tiles(rows)
        b_first = b.extent + a.extent * b.tiles(columns)
        whole_a, whole_b = tile_a.depth >= self.depth, tile_b.depth >= self.depth
        if whole_a and (not whole_b or a_first < b_first):
            return plan(rows, columns_after if whole_b else 1, a_first)
        if whole_b:
            return plan(rows_after if whole_a else 1, columns, b_first)
        return plan(1, 1, a.extent * b.tiles(columns_after) + b.extent * a.tiles(rows))

    def _resident(self, operand: _Operand) -> Tile:
        return Tile(self.whole, operand.blocks, 1)

    def _thinnest(self, copies: int) -> Tile:
        return Tile(self.base_depth, 1, copies)

    def a_resident(self) -> L1Plan | None:
        a, b, held = self.a, self.b, self._resident(self.a)
        copies = next((c for c in (2, 1) if self.fits(held, self._thinnest(c))), 0)
        if not copies:
            return None
        room = self.l1 - a.blocks * a.size(self.whole)
        unit = b.slice_bytes * copies
        depth = self.grow(room - self.bias * copies, unit, b.longest_step, b.k_alignment, 0)
        blocks, passes = 1, a.blocks
        if depth == self.depth:
            bias = b.slice_bytes if self.bias else 0
            blocks, passes = _divisor_within(b.blocks, room // (copies * b.size(depth) + bias)), 1
            copies = 1 if blocks * b.edge == b.extent else copies
        plan = L1Plan("A resident", held, Tile(depth, blocks, copies), a.extent + b.extent * passes)
        return plan if depth and blocks else None

    def b_resident(self) -> L1Plan | None:
        a, b, held = self.a, self.b, self._resident(self.b)
        copies = next((c for c in (2, 1) if self.fits(self._thinnest(c), held)), 0)
        if not copies:
            return None
        room = self.l1 - b.blocks * (b.size(self.whole) + self.bias)
        depth = self.grow(room, a.slice_bytes * copies, a.longest_step, a.k_alignment, 0)
        blocks, passes = 1, b.blocks
        if depth == self.depth:
            blocks, passes = _divisor_within(a.blocks, room // (copies * a.size(depth))), 1
            copies = 1 if blocks == a.blocks else copies
        plan = L1Plan("B resident", Tile(depth, blocks, copies), held, b.extent + a.extent * passes)
        return plan if depth and blocks else None

    def both_resident(self) -> L1Plan | None:
        a, b = self._resident(self.a), self._resident(self.b)
        plan = L1Plan("both resident", a, b, self.a.extent + self.b.extent)
        return plan if self.fits(a, b) else None
