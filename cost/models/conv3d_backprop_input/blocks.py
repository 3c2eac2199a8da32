"""What each block of pixels reads, multiplies and writes, for one depth tap and one channel."""

from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import CUBE_EDGE, Column, ceil_div, round_up
from search_spaces.conv3d_backprop_input.geometry import ONE_ROW, WHOLE_WINDOW, Geometry, Kernel
from search_spaces.conv3d_backprop_input.problem import BackAxis

_MOST_TAPS_COUNTED = 64


class BlockWork(NamedTuple):
    passes: Column  # Over the reduction: one per phase, or per part of the window.
    taps: Column  # Over all passes.
    fetches: Column  # The passes that load dY.
    read: Column  # Pixels of dY.
    stores: Column
    written: Column  # Pixels of dX.


def block_work(
    product: Geometry, resident: bool, phase: int, start: Column, end: Column
) -> BlockWork:
    """Of the blocks from `start` up to `end`; `phase` is that of a task split along H."""
    if product.kernel is Kernel.SPLIT_H:
        return _row_phase(product, phase, start, end)
    if product.kernel is Kernel.SPLIT_HW:
        return _four_phases(product, resident, start, end)
    layer, height, line = product.layer, product.layer.height, product.line
    small = product.kernel is Kernel.SMALL
    first = start // line
    last = ((start + round_up(end - start, CUBE_EDGE) if small else end) - 1) // line
    # A block below the last row of dY is left to the zeroing pass.
    live = (small or layer.problem.bias) | (first - height.border_before < height.spread)
    if product.tap_mode == WHOLE_WINDOW:
        passes = live * 1.0
        rows = height.real_lines(first - height.border_before, last + height.pad_before)
    else:
        passes, rows = _tap_by_tap(height, first, last)
    columns = layer.width.outputs
    if product.tap_mode not in (WHOLE_WINDOW, ONE_ROW):
        across, columns = _tap_by_tap(layer.width, start % line, (end - 1) % line)
        passes = passes * across
    written = live * (end - start)
    return BlockWork(passes, passes * product.taps, passes, rows * columns, live, written)


def _tap_by_tap(axis: BackAxis, first: Column, last: Column) -> tuple[Column, Column]:
    """The taps that see more than zeros, and the lines that they read between them."""
    counted = min(axis.kernel, _MOST_TAPS_COUNTED)
    taps = np.arange(counted) * axis.kernel // counted
    shifts = (axis.pad_before - taps * axis.dilation)[:, None]
    lines, scale = axis.real_lines(first + shifts, last + shifts), axis.kernel / counted
    return scale * (lines > 0).sum(axis=0), scale * lines.sum(axis=0)


def _phase_taps(axis: BackAxis, first_tap: int) -> int:
    return int(ceil_div(axis.kernel - first_tap, axis.stride))


def _dy_rows(product: Geometry, start: Column, end: Column, above: int, below: int) -> Column:
    """The rows of dY from `above` a block's first row to `below` its last."""
    top = np.maximum(start // product.line - above, 0)
    bottom = np.minimum((end - 1) // product.line + below, product.layer.height.outputs - 1)
    return np.maximum(bottom - top + 1, 0)


def _row_phase(product: Geometry, first_tap: int, start: Column, end: Column) -> BlockWork:
    """The rows of dX that are served by every stride-th kernel row from `first_tap` on."""
    height, width = product.layer.height, product.layer.width
    tall, row = _phase_taps(height, first_tap), (first_tap - height.pad_before) % height.stride
    below = (row + height.pad_before) // height.stride
    inside = ceil_div(height.size - row, height.stride) * product.line
    pixels = np.maximum(np.minimum(end, inside) - start, 0) * (tall > 0)
    live = (pixels > 0) * 1.0
    read = live * _dy_rows(product, start, end, tall - 1 - below, below) * width.outputs
    written = pixels * (width.size / product.line)
    return BlockWork(live, live * tall * width.kernel, live, read, live, written)


def _four_phases(product: Geometry, resident: bool, start: Column, end: Column) -> BlockWork:
    height, width = product.layer.height, product.layer.width
    rows = zip(*(_row_phase(product, tap, start, end) for tap in range(2)), strict=True)
    both = BlockWork(*map(sum, rows))
    across = min(width.kernel, 2)
    work = both._replace(
        passes=across * both.passes, fetches=across * both.fetches, read=across * both.read
    )
    shifts_between_phases = (
        width.kernel == 3
        or (width.kernel % 2 == 0 and width.border_before in (0, 2))
        or min(width.border_before, width.border_after) < 0
        or height.border_before == 0
    )
    if not resident or shifts_between_phases:
        return work
    above, below = height.border_before // 2, (height.pad_before + 1) // 2
    read = _dy_rows(product, start, end, above, below) * width.outputs
    return work._replace(fetches=np.ones(len(start)), read=read)
