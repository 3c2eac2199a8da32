"""The buffers that the host and the kernel set aside for a convolution."""

from typing import Any

from cost.replay.conv2d.layer import C04_CHANNELS, UB_SCRATCH_BYTES, Layer
from cost.replay.run import Run
from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, CUBE_EDGE, ceil_div, round_up

REARRANGING_BYTES_PER_TAP = 1024


class Memory:
    """The general kernel's. A special kernel overrides what it lays out differently."""

    def __init__(self, layer: Layer, tiling: Any, run: Run) -> None:
        self.layer, self.tiling = layer, tiling
        self._reserve_l0(run)
        self._reserve_l1(run)
        self._reserve_ub(run)

    def stacked_rows(self, images: int, pixels: int) -> int:
        """Rows of a product. Only a pointwise inner batch leaves no gap between its images."""
        layer = self.layer
        if self.tiling.inner_batch == 1 or not layer.pointwise:
            return int(images * round_up(pixels, CUBE_EDGE))
        pixels = min(pixels, layer.pixels)
        if layer.c04 and layer.problem.layout == "NCHW":
            pixels = round_up(pixels, layer.lanes // C04_CHANNELS)
        return int(round_up(images * pixels, CUBE_EDGE))

    def _l0_copies(self) -> tuple[int, int]:
        """A lone step never reaches the second half of L0A and L0B."""
        tiling = self.tiling
        if tiling.l0_depth >= self.layer.depth:
            return 1, 1
        return tiling.l0a_buffers, tiling.l0b_buffers

    def _reserve_l0(self, run: Run) -> None:
        layer, tiling = self.layer, self.tiling
        pixels = tiling.l0_ho * (1 if tiling.m_mode else tiling.l0_wo)
        rows = self.stacked_rows(tiling.inner_batch, pixels)
        step_bytes = tiling.l0_depth * layer.item_bytes
        copies = self._l0_copies()
        self.l0a = run.reserve("L0A", "input", rows * step_bytes, copies[0])
        self.l0b = run.reserve("L0B", "weights", tiling.l0_n * step_bytes, copies[1])
        row_bytes = tiling.l0_n * ACCUMULATOR_BYTES
        # The second accumulator starts after the padded images, even if they are stacked.
        first = (tiling.l0c_buffers - 1) * tiling.inner_batch * round_up(pixels, CUBE_EDGE)
        run.reserve("L0C", "sums", first * row_bytes)
        self.l0c = run.reserve("L0C", "sums", rows * row_bytes)
        if layer.bias_bytes:
            run.reserve("the bias table", "bias", row_bytes)
        run.reserve("the scale table", "scale", tiling.l0_n * layer.scale_bytes)

    def _reserve_l1(self, run: Run) -> None:
        layer, tiling = self.layer, self.tiling
        weight_bytes = tiling.l1_depth_b * tiling.l1_n * layer.item_bytes
        preloads = preloads_groups(layer, tiling)
        self.l1a = run.reserve("L1", "input", self._input_bytes(), tiling.l1a_buffers)
        self.l1b = run.reserve("L1", "weights", weight_bytes, tiling.l1b_buffers)
        resident = round_up(layer.problem.cout if preloads else tiling.core_n, CUBE_EDGE)
        self.tables = [
            (run.reserve("L1", name, size * (resident if stays else tiling.l0_n)), size, stays)
            for name, size, stays in (
                ("bias", layer.bias_bytes, tiling.bias_resident),
                ("scale", layer.scale_bytes, tiling.scale_resident),
            )
            if size
        ]

    def _input_bytes(self) -> int:
        image_bytes = round_up(self._input_elements() * self.layer.item_bytes, BLOCK_BYTES)
        return int(self.tiling.inner_batch * image_bytes)

    def _input_elements(self) -> int:
        """What the host allows for one image's block."""
        layer, tiling = self.layer, self.tiling
        down, across = layer.directions
        channels: int = tiling.l1_depth_a // layer.taps
        if layer.dma:
            return int(tiling.l1_depth_a * tiling.l1_ho * round_up(tiling.l1_wo, CUBE_EDGE))
        if not tiling.m_mode:
            if layer.c04 and tiling.l1_wo == across.outputs:
                return C04_CHANNELS * down.reserved(tiling.l1_ho) * across.size
            return channels * down.reserved(tiling.l1_ho) * across.reserved(tiling.l1_wo)
        if layer.c04 and tiling.inner_batch > 1:
            return C04_CHANNELS * down.size * across.size
        lines = min(tiling.l1_ho, tiling.core_ho) // across.outputs + 2
        return channels * down.reserved(min(lines, down.outputs)) * across.size

    def _reserve_ub(self, run: Run) -> None:
        layer, tiling = self.layer, self.tiling
        if layer.dma:
            run.reserve("UB", "unfolded input", BLOCK_BYTES * tiling.l1_ho * tiling.l1_wo)
        elif layer.packed:
            run.reserve("UB", "packed weights", layer.packing_bytes(layer.fused) + UB_SCRATCH_BYTES)
        elif tiling.rearrange_weights:
            run.reserve("UB", "weights", REARRANGING_BYTES_PER_TAP * layer.taps + UB_SCRATCH_BYTES)


def preloads_groups(layer: Layer, tiling: Any) -> bool:
    """Whether the kernel that loads the next packed group during this one is picked."""
    return bool(
        layer.packed
        and (tiling.order, tiling.l1b_buffers) == (0, 2)
        and (tiling.l1_ho, tiling.l1_wo) == (tiling.l0_ho, tiling.l0_wo)
    )


def core_channels(layer: Layer, tiling: Any) -> int:
    return int(round_up(ceil_div(layer.cout, tiling.n_dim), CUBE_EDGE))


def holds_all_weights(layer: Layer, tiling: Any) -> bool:
    whole = (tiling.l1_n, tiling.l1_depth_b) == (core_channels(layer, tiling), layer.depth)
    return bool(whole and layer.problem.groups == 1)
