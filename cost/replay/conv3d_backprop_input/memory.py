"""The buffers that the kernels of a transposed convolution set aside."""

from typing import Any

from cost.replay.conv3d_backprop_input.layer import (
    C04_CHANNELS,
    ONE_TAP,
    WHOLE_WINDOW,
    Layer,
    Variant,
    lines_spanned,
)
from cost.replay.errors import require
from cost.replay.run import Buffer, Run
from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, CUBE_EDGE, ceil_div, round_up


class Memory:
    def __init__(self, layer: Layer, tiling: Any, run: Run) -> None:
        self.layer, self.tiling = layer, tiling
        small = layer.variant is Variant.SMALL
        self.columns: int = round_up(tiling.core_n, CUBE_EDGE) if small else tiling.base_n
        step_depth, copies = tiling.base_k, min(tiling.l0a_buffers, tiling.l0b_buffers)
        self.l0a = run.reserve("L0A", "dY", tiling.base_m * step_depth * layer.input_bytes, copies)
        self.l0b = run.reserve(
            "L0B", "filter", self.columns * step_depth * layer.weight_bytes, copies
        )
        sums = tiling.base_m * self.columns
        if layer.variant is Variant.FOUR_PHASES and tiling.l0c_buffers == 2:
            sums = max(sums, self._phase_elements(layer.across.size % 2))
        self.l0c = run.reserve(
            "L0C", "sums", sums * ACCUMULATOR_BYTES, 1 if small else tiling.l0c_buffers
        )
        if layer.bias_bytes:
            run.reserve("the bias table", "bias", tiling.core_n * ACCUMULATOR_BYTES)
        self.l1a = run.reserve("L1", "dY", self._input_bytes(), tiling.l1a_buffers)
        whole = layer.loads_whole_filter
        depth = layer.padded_cout * layer.window_taps if whole else tiling.step_b * step_depth
        weight_bytes = depth * self.columns * layer.weight_bytes
        self.l1b = run.reserve("L1", "filter", weight_bytes, 1 if small else tiling.l1b_buffers)
        run.reserve("L1", "bias and scale", layer.table_bytes(tiling.core_n))
        self._check_staging(run)

    def _input_bytes(self) -> int:
        layer, tiling, down = self.layer, self.tiling, self.layer.down
        if layer.variant is Variant.SMALL:
            return layer.small_input_bytes(tiling.base_m)
        channels = C04_CHANNELS if layer.c04 else tiling.step_a * tiling.base_k // layer.taps
        if layer.tap_mode == ONE_TAP:
            return int(layer.input_bytes * channels * tiling.base_m)
        lines = lines_spanned(min(tiling.base_m, tiling.core_m), layer.line)
        if layer.variant is Variant.FOUR_PHASES:
            lines = tiling.base_m // layer.line + 2 * bool(tiling.base_m % layer.line)
        if layer.split:
            channels = layer.padded_cout if layer.resident else min(channels, layer.padded_cout)
            rows = min(lines - 1 + ceil_div(down.kernel, down.stride), down.inputs)
        else:
            rows = min(
                lines - 1 + (down.reach if layer.tap_mode == WHOLE_WINDOW else 1), down.spread
            )
        return int(layer.input_bytes * channels * rows * layer.l1_line)

    def _phase_elements(self, spare_rows: int) -> int:
        """One phase of a block, in the aligned rows in which it waits to be interleaved."""
        layer, tiling = self.layer, self.tiling
        line = round_up(layer.line, BLOCK_BYTES if layer.output_bytes == 1 else CUBE_EDGE)
        return int((ceil_div(tiling.base_m, layer.line) + spare_rows) * line * tiling.base_n)

    def _check_staging(self, run: Run) -> None:
        """What passes through UB and the workspaces. Each stage has UB to itself."""
        layer, tiling = self.layer, self.tiling
        ub = Buffer(run, "UB", run.platform.ub_bytes)
        filter_bytes = layer.weight_bytes * layer.deep.kernel * layer.window_taps
        columns, staged = round_up(layer.cin, CUBE_EDGE), 0
        if tiling.pretranspose:
            ub.fill(BLOCK_BYTES * filter_bytes)
            staged = filter_bytes * layer.cout * columns
        if layer.variant is Variant.FOUR_PHASES and tiling.uses_workspace:
            staged += 2 * layer.output_bytes * self._phase_elements(0) * tiling.cores
        elif layer.variant is Variant.FOUR_PHASES:
            require(2 * layer.line % CUBE_EDGE == 0, "UB cannot interleave rows that are unaligned")
            # Two phases, and the same again once interleaved.
            ub.fill(4 * max(2, layer.output_bytes) * self._phase_elements(layer.across.size % 2))
        if layer.split:
            Buffer(run, "the workspace", tiling.workspace_bytes).fill(staged)
        if tiling.accumulates_apart:
            room = ACCUMULATOR_BYTES * round_up(layer.area, CUBE_EDGE) * columns
            sums = ACCUMULATOR_BYTES * round_up(tiling.core_m, tiling.base_m) * tiling.core_n
            Buffer(run, "the workspace for sums", room).fill(sums)
