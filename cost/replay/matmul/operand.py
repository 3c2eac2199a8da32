"""The way of A or B from global memory, through L1, into L0."""

from typing import NamedTuple

from cost.replay.errors import require
from cost.replay.loops import Loop, as_slice
from cost.replay.run import Data, Run
from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, round_up


class OperandPlan(NamedTuple):
    """An operand's width runs along M for A and along N for B. Steps count base blocks."""

    name: str
    base_width: int
    base_k: int
    width_step: int
    k_step: int
    l1_blocks: int
    l0_copies: int
    rows_along_k: bool  # As stored; otherwise it is transposed on its way to L0.


class Strip(NamedTuple):
    """The width of one L1 tile and of its base blocks, counted from the start of a call."""

    span: range
    blocks: Loop[range]


class Operand:
    def __init__(self, plan: OperandPlan, values: Data, element_bytes: int, run: Run) -> None:
        self.plan, self.values, self.element_bytes, self.run = plan, values, element_bytes, run
        self.tile_depth = plan.k_step * plan.base_k
        self._lanes = BLOCK_BYTES // element_bytes
        # Only square fractals can be transposed.
        square = max(CUBE_EDGE, self._lanes)
        self._l1_units = (CUBE_EDGE, self._lanes) if plan.rows_along_k else (square, square)
        block_bytes = self._l1_bytes(plan.base_width, plan.base_k)
        self._l1 = run.reserve("L1", f"{plan.name} tiles", plan.l1_blocks * block_bytes)
        self._l0 = run.reserve(
            f"L0{plan.name}",
            f"{plan.name} block",
            plan.base_width * plan.base_k * element_bytes,
            plan.l0_copies,
        )
        self._strips: dict[int, Loop[Strip]] = {}
        self._first_width = self._first_k = 0
        self._held = 0, 0

    def _l1_bytes(self, width: int, depth: int) -> int:
        width_unit, depth_unit = self._l1_units
        return int(round_up(width, width_unit) * round_up(depth, depth_unit) * self.element_bytes)

    def begin(self, widths: range, depths: range) -> Loop[Strip]:
        """Point at the part that one call multiplies, and cut it into strips."""
        plan, cut = self.plan, self.run.cut
        require(
            plan.width_step == 1 or self.tile_depth >= len(depths),
            f"an L1 tile of {plan.name} is {plan.width_step} blocks wide but does not span K, "
            "so it is replaced before its later blocks are multiplied",
        )
        self._first_width, self._first_k = widths.start, depths.start
        if (width := len(widths)) not in self._strips:
            spans = cut(range(width), plan.width_step * plan.base_width)
            strips = (Strip(span, Loop(cut(span, plan.base_width))) for span in spans)
            self._strips[width] = Loop(strips, lambda strip: len(strip.span))
        return self._strips[width]

    def load(self, widths: range, depths: range) -> None:
        tile = None
        if self.run.computes:
            where = as_slice(widths, -self._first_width), as_slice(depths, -self._first_k)
            tile, self._held = self.values[where], (widths.start, depths.start)
        self._l1.fill(self._l1_bytes(len(widths), len(depths)), tile)
        self.run.move(self.plan.name, len(widths) * len(depths) * self.element_bytes)

    def to_l0(self, widths: range, depths: range) -> Data:
        block = None
        if self.run.computes:
            block = self._l1.data[as_slice(widths, self._held[0]), as_slice(depths, self._held[1])]
        padded = round_up(len(widths), CUBE_EDGE) * round_up(len(depths), self._lanes)
        self._l0.fill(padded * self.element_bytes, block)
        return block
