"""How much input lies behind the blocks of one core's outputs, halo and padding counted."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cost.work import pieces
from search_spaces.arithmetic import Column, ceil_div, minimum, round_up
from search_spaces.conv2d.problem import Axis
from search_spaces.platforms import MAX_CORES


class Span(NamedTuple):
    """The share of an axis that reads the most input."""

    start: Column
    outputs: Column
    lines: Column  # Output lines touched; a run of flattened pixels may straddle several.
    clipped: Column  # Lines of its window that lie in the padding.


@lru_cache(maxsize=64)
def _spans(axis: Axis, line: int, unit: int, most: int) -> NDArray[np.int64]:
    total = axis.outputs * line
    share = ceil_div(round_up(total, unit), np.arange(1, most + 1))[:, None]
    start = np.minimum(share * np.arange(most), total - 1)
    end = np.minimum(start + share, total)
    first, last = start // line, (end - 1) // line
    top = first * axis.stride - axis.pad_before
    bottom = last * axis.stride - axis.pad_before + axis.reach
    read = np.clip(bottom, 0, axis.size) - np.clip(top, 0, axis.size)
    # The busiest core has a full share; of those, it is the one with the tallest window.
    busiest = np.argmax((end - start) * (axis.size + 1) + read, axis=1)
    spans = np.stack([start, end - start, last - first + 1, bottom - top - read])
    return spans[:, np.arange(most), busiest]


def busiest_span(axis: Axis, dim: Column, cores: int, line: int = 1, unit: int = 1) -> Span:
    """`dim` cores share the axis. With `line`, outputs are flattened lines of that length."""
    most = MAX_CORES if np.max(dim) > cores else cores
    return Span(*_spans(axis, line, unit, most)[:, minimum(dim, most) - 1])


def lines_read(axis: Axis, span: Span, blocks: Column, shared_lines: Column = 0) -> Column:
    """Input lines over all blocks; `shared_lines` output lines belong to two blocks each."""
    windows = (span.lines + shared_lines - blocks) * axis.stride + blocks * axis.reach
    return np.maximum(windows - span.clipped, 0.0)


def fewest_lines_read(axis: Axis, span: Span) -> Column:
    """One block reads the least, unless the stride skips lines; then a block per line does."""
    return lines_read(axis, span, 1.0 if axis.reach >= axis.stride else span.lines)


@lru_cache(maxsize=16)
def _common_factors(line: int) -> NDArray[np.int64]:
    return np.gcd(np.arange(line), line)


def lines_shared_by_blocks(span: Span, block: Column, line: int) -> Column:
    """Boundaries between blocks of flattened pixels that fall inside a line."""
    boundaries = pieces(span.outputs, block) - 1
    common = _common_factors(line)[block % line]
    on_line_ends = np.floor(boundaries * common / line) * (span.start % common == 0)
    return np.maximum(boundaries - on_line_ends, boundaries + 1 - span.lines)
