"""What one block of pixels loads, multiplies and writes, in each kernel."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from cost.replay.conv3d_backprop_input.layer import ONE_TAP, WHOLE_WINDOW, Direction, Layer, Variant
from cost.replay.errors import require
from cost.replay.loops import Loop
from cost.replay.run import Run
from search_spaces.arithmetic import CUBE_EDGE, ceil_div, round_up


class Window(NamedTuple):
    """The part of a dY plane that one load reads."""

    rows: range
    columns: range
    held: int  # What it takes of L1 for each channel, inserted zeros included.

    def outline(self) -> Hashable:
        return len(self.rows) * len(self.columns), self.held


class Pass(NamedTuple):
    """One run through the dY channels, with some of the taps."""

    taps_down: range
    taps_across: range
    window: Window
    column_phase: int = 0

    @property
    def taps(self) -> int:
        return len(self.taps_down) * len(self.taps_across)

    def outline(self) -> Hashable:
        return self.taps, self.window.outline()


class Store(NamedTuple):
    """The pixels of dX that are written together."""

    row_phase: int
    span: range  # On the kernel's grid.
    pixels: int
    passes: Loop[Pass]


class Block(NamedTuple):
    span: range
    stores: tuple[Store, ...]
    shared: Window | None = None  # One load that serves every phase.

    def outline(self) -> Hashable:
        stores = tuple((store.pixels, store.passes.outline) for store in self.stores)
        return len(self.span), stores, self.shared and self.shared.outline()


def block_of(layer: Layer, run: Run, span: range, task_phase: int) -> Block:
    if not layer.split:
        return Block(span, tuple(_whole_stores(layer, run, span)))
    phases = range(layer.row_step) if layer.variant is Variant.FOUR_PHASES else [task_phase]
    stores = tuple(store for phase in phases for store in _phase_stores(layer, span, phase))
    if not (layer.resident and _phases_share_input(layer)):
        return Block(span, stores)
    windows = [each.window.rows for store in stores for each in store.passes.items]
    rows = range(
        min((rows.start for rows in windows if rows), default=0),
        max((rows.stop for rows in windows if rows), default=0),
    )
    return Block(span, stores, _dense_window(layer, rows))


def _whole_stores(layer: Layer, run: Run, span: range) -> Iterator[Store]:
    down, across = layer.down, layer.across
    small = layer.variant is Variant.SMALL
    end = span.start + round_up(len(span), CUBE_EDGE) if small else span.stop
    top, bottom = span.start // layer.line, (end - 1) // layer.line
    if top - down.borders[0] >= down.spread and not (small or layer.problem.bias):
        return  # Below the last row of dY, so left to the zeroing pass.
    rows = list(_tap_windows(down, run, top, bottom, singly=layer.tap_mode != WHOLE_WINDOW))
    if layer.tap_mode == ONE_TAP:
        require(top == bottom, "with one tap a load, a block reads the columns of one row only")
        left, right = span.start % layer.line, span[-1] % layer.line
        columns = list(_tap_windows(across, run, left, right, singly=True))
    else:
        columns = [(range(across.kernel), range(across.spread))]
    run.spend(len(rows) * len(columns))
    passes = (
        Pass(
            taps_down,
            taps_across,
            Window(
                down.real(spread_rows),
                across.real(spread_columns),
                len(span) if layer.tap_mode == ONE_TAP else len(spread_rows) * layer.l1_line,
            ),
        )
        for taps_down, spread_rows in rows
        for taps_across, spread_columns in columns
    )
    yield Store(0, span, len(span), Loop(passes, Pass.outline))


def _tap_windows(
    direction: Direction, run: Run, first: int, last: int, *, singly: bool
) -> Iterator[tuple[range, range]]:
    """Taps that are loaded singly are left out if they would see only zeros."""
    for taps in run.cut(range(direction.kernel), 1 if singly else direction.kernel):
        window = direction.window(first, last, taps)
        if direction.real(window) or not singly:
            yield taps, window


def _phase_stores(layer: Layer, span: range, phase: int) -> Iterator[Store]:
    down, across, line = layer.down, layer.across, layer.line
    inside = range(span.start, min(span.stop, phase_area(layer, phase)))
    if not (inside and (taps := down.phase_taps(phase))):
        return
    top, bottom = (pixel // line * down.stride + phase for pixel in (span.start, span[-1]))
    window = _dense_window(layer, down.real(down.window(top, bottom, taps)))
    if layer.variant is Variant.ROW_PHASES:
        passes, pixels = [Pass(taps, range(across.kernel), window)], len(inside)
    else:
        every = (Pass(taps, across.phase_taps(column), window, column) for column in range(2))
        passes = [each for each in every if each.taps]
        row_ends = inside.stop // line - inside.start // line
        pixels = 2 * len(inside) - across.size % 2 * row_ends
    yield Store(phase, inside, pixels, Loop(passes, Pass.outline))


def phase_area(layer: Layer, phase: int) -> int:
    """The pixels of the grid whose row, in this phase, lies inside dX."""
    return int(ceil_div(layer.down.size - phase, layer.row_step)) * layer.line


def _dense_window(layer: Layer, rows: range) -> Window:
    return Window(rows, range(layer.across.inputs), len(rows) * layer.l1_line)


def _phases_share_input(layer: Layer) -> bool:
    kernel, borders = layer.across.kernel, layer.across.borders
    shifts = kernel == 3 or (kernel % 2 == 0 and borders[0] in (0, 2))
    return not shifts and min(borders) >= 0 and layer.down.borders[0] != 0
