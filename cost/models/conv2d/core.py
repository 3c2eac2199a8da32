"""What the busiest core of a convolution moves and multiplies, given how often it reloads."""

from math import prod
from typing import NamedTuple

import numpy as np

from cost.cube import CubeSteps, precision_of
from cost.models.conv2d.windows import block_reads, blocks_on_input, busiest_span, lines_read
from cost.work import (
    GM_TO_L1,
    L0C_TO_GM,
    Overlap,
    Traffic,
    overlap_of,
    pieces,
)
from search_spaces.arithmetic import CUBE_EDGE, Column, where
from search_spaces.conv2d.geometry import Geometry
from search_spaces.conv2d.tiling import (
    Conv2dTiling,
    split_axes,
)


def _padded(length: Column) -> Column:
    return CUBE_EDGE * pieces(length, CUBE_EDGE)


class InputBlocks(NamedTuple):
    down: Column
    across: Column
    copied: Column  # Those that do not lie wholly in the padding.
    rows: Column  # Input rows and columns that the blocks read in all.
    columns: Column


class BusiestCore:
    """The busiest core's share of the problem, cut into L0 tiles."""

    def __init__(self, conv: Geometry, tiling: Conv2dTiling) -> None:
        self.conv, self.tiling = conv, tiling
        cores = conv.platform.cube_cores
        axes = split_axes(conv, tiling)
        self.busy_cores = prod(pieces(length, piece) for length, piece in axes)
        images, self.groups, self.channels, *_ = (np.minimum(*axis) * 1.0 for axis in axes)
        # Only a core that has every group meets the last one, which packing may leave short.
        self.absent_groups = (self.groups == conv.groups) * (
            conv.groups - conv.problem.groups / conv.merged_groups
        )
        last_channels = np.minimum(self.channels, (1 - self.absent_groups) * conv.cout)
        self.real_channels = self.channels - (self.channels - last_channels) / self.groups
        self.images = self.groups * images  # Each group goes through the images again.
        self.stacks = self.groups * pieces(images, tiling.inner_batch)
        self.channel_tiles = pieces(self.channels, tiling.l0_n)
        if tiling.m_mode:
            self.rows = busiest_span(conv.height, tiling.ho_dim, cores, conv.out_w, CUBE_EDGE)
            self.pixels = self.rows.outputs
            self.pixel_tiles = pieces(self.pixels, tiling.l0_ho)
            self.padded_pixels = _padded(self.pixels)
        else:
            self.rows = busiest_span(conv.height, tiling.ho_dim, cores)
            self.columns = busiest_span(conv.width, tiling.wo_dim, cores)
            self.pixels = self.rows.outputs * self.columns.outputs
            self.tiles_across = pieces(self.columns.outputs, tiling.l0_wo)
            self.pixel_tiles = pieces(self.rows.outputs, tiling.l0_ho) * self.tiles_across
            self.padded_pixels = self._padded_window_pixels()
        self.tiles = self.stacks * self.pixel_tiles * self.channel_tiles

    def _padded_window_pixels(self) -> Column:
        """Each tile is padded to whole cube blocks, the short ones on the edges included."""

        def sizes(length: Column, tile: Column) -> list[tuple[Column, Column]]:
            full = pieces(length, tile) - 1
            return [(full, tile), (1, length - full * tile)]

        return sum(
            down * across * _padded(height * width)
            for down, height in sizes(self.rows.outputs, self.tiling.l0_ho)
            for across, width in sizes(self.columns.outputs, self.tiling.l0_wo)
        )

    def input_blocks(self) -> InputBlocks:
        conv, tiling = self.conv, self.tiling
        down = pieces(self.rows.outputs, tiling.l1_ho)
        line, unit = (conv.out_w, CUBE_EDGE) if tiling.m_mode else (1, 1)
        reads = block_reads(conv.height, line, unit, conv.platform.cube_cores)
        rows, copies = reads(tiling.ho_dim, tiling.l1_ho)
        if tiling.m_mode:
            return InputBlocks(down, 1.0, copies, rows, conv.problem.win)
        across = pieces(self.columns.outputs, tiling.l1_wo)
        copied = down * across
        if not conv.dma:
            # The kernel cuts a ragged last block in two when its tiles span several rows.
            last = self.columns.outputs - (across - 1) * tiling.l1_wo
            ragged = (tiling.l0_ho > 1) & (self.columns.outputs % CUBE_EDGE > 0)
            halved = ragged & (last > tiling.l0_wo)
            cut = halved * (self.columns.outputs - last % tiling.l0_wo)
            across = across + halved
            copied = copies * blocks_on_input(conv.width, self.columns, tiling.l1_wo, cut)
        columns = lines_read(conv.width, self.columns, across)
        if conv.c04:
            columns = where(tiling.l1_wo >= conv.out_w, across * conv.problem.win, columns)
        return InputBlocks(down, across, copied, rows, columns)

    def input_traffic(
        self, passes: Column, chunks: Column, blocks: Column, pixels: Column, runs: Column
    ) -> Traffic:
        """Per pass over an image: `blocks` windows of `pixels` in `runs` contiguous pieces."""
        conv = self.conv
        if conv.dma:
            pixels = runs = self.pixels * conv.taps
        if conv.problem.layout == "NCHW":
            rows = runs * conv.cin
        else:
            rows = where((chunks == 1) & (conv.groups == 1), runs, pixels * chunks)
        image_passes = self.images * passes
        real_cin = conv.cin * (1 - self.absent_groups / self.groups)
        moved = image_passes * pixels * (real_cin * conv.element_bytes)
        return Traffic(
            "input",
            GM_TO_L1,
            moved,
            transfers=self.stacks * passes * blocks * chunks * (pixels > 0),
            rows=image_passes * rows,
            overlap=overlap_of(self.tiling.l1a_buffers),
            extra=(("staged_cycles_per_byte", moved),) if conv.dma else (),
            wakes_vector_cores=conv.dma,
        )

    def weight_traffic(self, passes: Column, chunks: Column, blocks: Column) -> Traffic:
        """`passes` counts over all groups."""
        conv, weight_format = self.conv, self.conv.problem.weight_format
        moved = passes * self.channels * (conv.cin * conv.taps * conv.element_bytes)
        rows = {
            "NCHW": self.channels * chunks,
            "HWCN": blocks * conv.cin * conv.taps,
            "FRACTAL_Z": blocks * conv.full_depth / conv.channel_block,
        }[str(weight_format)]
        staged = weight_format != "FRACTAL_Z" and (conv.c04 or conv.packed)
        # The load or the vector cores may reorder taps; no timing shows which is faster.
        reordered = staged or (weight_format == "NCHW" and conv.taps > 1)
        return Traffic(
            "weights",
            GM_TO_L1,
            moved,
            transfers=passes * blocks * chunks,
            rows=passes * rows,
            overlap=overlap_of(self.tiling.l1b_buffers),
            extra=(("scattered_cycles_per_byte", moved),) if reordered else (),
            wakes_vector_cores=self.groups if staged else False,
        )

    def table_traffic(self) -> Traffic:
        conv, tiling = self.conv, self.tiling
        moved = transfers = 0.0
        for size, resident in (
            (conv.bias_bytes, tiling.bias_resident),
            (conv.scale_bytes, tiling.scale_resident),
        ):
            if size:
                passes = where(resident, self.groups, self.stacks * self.pixel_tiles)
                moved += passes * self.real_channels * size
                transfers += where(resident, self.groups, self.tiles)
        return Traffic("bias and scale", GM_TO_L1, moved, transfers, transfers, Overlap.FULL)

    def cube_steps(
        self, steps: Column, input_share: Column, weight_share: Column, overlapped: Column
    ) -> CubeSteps:
        """The shares are those of each operand's L0 loads that reuse leaves."""
        conv, tiling = self.conv, self.tiling
        rows = self.images * self.padded_pixels
        products = self.images * self.pixel_tiles * self.channel_tiles
        if conv.pointwise:
            stacked = tiling.inner_batch > 1
            rows = where(
                stacked, self.stacks * _padded(self.images / self.stacks * self.pixels), rows
            )
            products = self.tiles
        depth_bytes, channels = conv.full_depth * conv.element_bytes, _padded(self.channels)
        input_loads = products * steps * input_share
        return CubeSteps(
            precision_of(conv.problem.dtype, conv.problem.hf32),
            macs=rows * channels * conv.full_depth,
            products=products * steps,
            l0a_bytes=rows * self.channel_tiles * depth_bytes * input_share,
            l0b_bytes=self.stacks * self.pixel_tiles * channels * depth_bytes * weight_share,
            l0_loads=input_loads + self.tiles * steps * weight_share,
            overlapped_share=overlapped,
            unfolding_loads=0 if conv.dma else input_loads,
        )

    def store(self) -> Traffic:
        conv, tiling = self.conv, self.tiling
        if conv.problem.layout == "NHWC":
            rows = self.pixels * self.channel_tiles
        elif tiling.m_mode:
            rows = self.channels * self.pixel_tiles
        else:
            narrow_runs = self.rows.outputs * self.tiles_across
            rows = self.channels * where(self.tiles_across == 1, self.pixel_tiles, narrow_runs)
        single = np.where(tiling.inner_batch > 1, Overlap.NONE, Overlap.PIECEWISE)
        return Traffic(
            "output",
            L0C_TO_GM,
            self.images * self.pixels * self.real_channels * conv.output_bytes,
            transfers=self.tiles,
            rows=self.images * rows,
            overlap=np.where(tiling.l0c_buffers == 2, Overlap.FULL, single),
        )
