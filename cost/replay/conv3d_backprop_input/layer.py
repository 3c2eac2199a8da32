"""A transposed convolution as its kernels read it. dY is the input, and dX the output."""

from enum import Enum, auto
from math import lcm
from typing import Any

from cost.replay.loops import clip
from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, ceil_div, round_up
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.platforms import Platform

WHOLE_WINDOW, ONE_ROW, ONE_TAP = range(3)  # What one L1 load covers of the filter's window.
LOAD_PLAIN, LOAD_SMALL = 0, 4  # Values of loadB1Condition.
C04_CHANNELS = 4
LONGEST_BLOCK = 1024
UNFOLD_PAD = 255
PER_CHANNEL_SCALE = 2
SMALL_KERNEL_MACS = 144 * 2048**2
UB_SCRATCH_BYTES = 256


class Variant(Enum):
    GENERAL = auto()
    SMALL = auto()
    ROW_PHASES = auto()  # The split kernel with a sub-filter for each row within the stride.
    FOUR_PHASES = auto()  # The one that also splits a stride of two along the width.


class Direction:
    """The depth, the height or the width; `size` is that of dX."""

    def __init__(
        self, size: int, kernel: int, stride: int, dilation: int, pad: int, end_pad: int
    ) -> None:
        self.size, self.kernel, self.stride, self.dilation = size, kernel, stride, dilation
        self.pad = pad
        self.reach = (kernel - 1) * dilation + 1
        self.inputs = (size + pad + end_pad - self.reach) // stride + 1
        self.spread = (self.inputs - 1) * stride + 1  # dY, with the stride's zeros inserted.
        self.borders = self.reach - 1 - pad, size - self.spread + pad

    def window(self, first: int, last: int, taps: range) -> range:
        """The lines of the spread dY that these taps bring to dX's lines `first` to `last`."""
        start = first + self.pad - taps[-1] * self.dilation
        return clip(start, last + self.pad - taps[0] * self.dilation + 1, self.spread)

    def real(self, spread: range) -> range:
        """The lines of dY itself among some of the spread one."""
        return range(ceil_div(spread.start, self.stride), ceil_div(spread.stop, self.stride))

    def phase_taps(self, phase: int) -> range:
        return range((phase + self.pad) % self.stride, self.kernel, self.stride)


def lines_spanned(pixels: int, line: int) -> int:
    """As the host reckons it, taking blocks to be aligned if one length divides the other."""
    aligned = pixels % line == 0 or line % pixels == 0
    return int(ceil_div(pixels, line)) if aligned else pixels // line + 2


class Layer:
    def __init__(self, problem: Any, tiling: Any, platform: Platform) -> None:
        self.problem, self.platform, self.c04 = problem, platform, tiling.c04
        self.directions = self.deep, self.down, self.across = tuple(
            Direction(*axis) for axis in problem.axes
        )
        self.input_bytes = DTYPE_BYTES[problem.dtype]
        self.weight_bytes = DTYPE_BYTES[problem.weight_dtype]
        self.output_bytes = DTYPE_BYTES[problem.out_dtype]
        self.bias_bytes: int = problem.bias * (4 if self.input_bytes == 1 else self.input_bytes)
        self.scale_bytes: int = 8 * (problem.quant_mode == PER_CHANNEL_SCALE)
        self.lanes = BLOCK_BYTES // self.weight_bytes
        self.pixel_lanes = C04_CHANNELS if self.c04 else self.lanes
        self.window_taps: int = problem.kh * problem.kw
        tap_mode = self._tap_mode()
        self.fused = self._fused_groups() if tap_mode == WHOLE_WINDOW else 1
        self.groups: int = ceil_div(problem.groups, self.fused)
        self.cin: int = problem.cin // problem.groups * self.fused
        self.cout: int = problem.cout // problem.groups * self.fused
        self.padded_cout: int = round_up(self.cout, self.lanes)
        self.variant = self._variant(tiling)
        self.split = self.variant in (Variant.ROW_PHASES, Variant.FOUR_PHASES)
        self.resident = self.variant is Variant.FOUR_PHASES and bool(tiling.resident)
        self.loads_whole_filter = self.variant is Variant.SMALL or self.resident
        self.tap_mode = tap_mode if self.variant is Variant.GENERAL else WHOLE_WINDOW
        # Blocks are runs of pixels on a grid, which a split kernel makes coarser.
        self.row_step = self.down.stride if self.split else 1
        self.column_step = self.across.stride if self.variant is Variant.FOUR_PHASES else 1
        self.line: int = ceil_div(problem.win, self.column_step)
        self.area: int = ceil_div(problem.hin, self.row_step) * self.line
        tall = ceil_div(problem.kh, self.row_step) if self.tap_mode == WHOLE_WINDOW else 1
        wide = ceil_div(problem.kw, self.column_step) if self.tap_mode != ONE_TAP else 1
        self.taps: int = tall * wide  # The most in one load.
        # Elements of a row of dY in L1.
        self.l1_line = self.across.inputs * self.across.stride // self.column_step
        if self.variant is Variant.SMALL:
            self.l1_line = self.across.spread

    def slab(self, taps: int) -> int:
        """The depth of one block of dY channels."""
        return int(round_up(C04_CHANNELS * taps, CUBE_EDGE)) if self.c04 else taps * self.lanes

    def table_bytes(self, channels: int) -> int:
        bias: int = self.problem.bias * round_up(4 * channels, 2 * BLOCK_BYTES)
        return bias + self.scale_bytes * channels

    def small_input_bytes(self, pixels: int) -> int:
        down, across = self.down, self.across
        rows = min(ceil_div(pixels + across.size - 1, across.size) + down.reach - 1, down.spread)
        return int(self.input_bytes * self.padded_cout * across.spread * rows)

    def _tap_mode(self) -> int:
        down, across = self.down, self.across

        def fits(reach: int, taps: int, *directions: Direction) -> bool:
            rows = min(lines_spanned(LONGEST_BLOCK, across.size) - 1 + reach, down.spread)
            inputs = self.input_bytes * rows * across.inputs * across.stride
            needed = self.lanes * (inputs + CUBE_EDGE * self.weight_bytes * taps)
            widest = max(max(*each.borders, each.dilation) for each in directions)
            return needed <= self.platform.l1_bytes and widest <= UNFOLD_PAD

        if fits(down.reach, self.window_taps, down, across):
            return WHOLE_WINDOW
        return ONE_ROW if fits(1, across.kernel, across) else ONE_TAP

    def _fused_groups(self) -> int:
        groups: int = self.problem.groups
        cin, cout = self.problem.cin // groups, self.problem.cout // groups
        filling = lcm(cin, BLOCK_BYTES // self.output_bytes) // cin, lcm(cout, CUBE_EDGE) // cout
        fused = min(groups, lcm(*filling))
        matrix = round_up(fused * cout, self.lanes) * round_up(fused * cin, CUBE_EDGE)
        staged = 2 * self.weight_bytes * self.window_taps * matrix + UB_SCRATCH_BYTES
        return fused if self.weight_bytes > 1 and staged <= self.platform.ub_bytes else 1

    def _variant(self, tiling: Any) -> Variant:
        if tiling.split_mode and not self._small_template_serves():
            return Variant.FOUR_PHASES if tiling.split_mode == 1 else Variant.ROW_PHASES
        return Variant.SMALL if tiling.load_mode == LOAD_SMALL else Variant.GENERAL

    @property
    def is_flat(self) -> bool:
        return bool(
            self.deep.kernel == self.deep.size == self.deep.inputs == self.problem.groups == 1
        )

    def _small_template_serves(self) -> bool:
        """That template reads the record first, and ignores its split mode."""
        problem, platform, across = self.problem, self.platform, self.across
        columns, pixels = round_up(self.cin, CUBE_EDGE), problem.hin * problem.win
        borders = *self.down.borders, across.borders[0], across.borders[1] - across.stride + 1
        weights = self.weight_bytes * self.padded_cout * self.window_taps * columns
        needed = weights + self.table_bytes(columns) + self.small_input_bytes(CUBE_EDGE)
        macs = pixels * self.window_taps * self.cin * self.cout
        most_macs = SMALL_KERNEL_MACS * (self.input_bytes // self.weight_bytes)
        return bool(
            (platform.fused and platform.cube_cores > 1 and self.is_flat)
            and all(0 <= border <= UNFOLD_PAD for border in borders)
            and (columns <= LONGEST_BLOCK and pixels >= CUBE_EDGE and needed <= platform.l1_bytes)
            and (self.input_bytes == 1 or macs < most_macs)
        )
