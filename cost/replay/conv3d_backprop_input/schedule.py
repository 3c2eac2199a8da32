"""The tasks of a transposed convolution, and the cores that they are dealt to."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cost.replay.conv3d_backprop_input.blocks import Block, block_of, phase_area
from cost.replay.conv3d_backprop_input.layer import LOAD_PLAIN, Layer, Variant
from cost.replay.coverage import Coverage
from cost.replay.errors import require
from cost.replay.loops import Loop, clip
from cost.replay.run import Run

TASKS_PER_ITERATION = 4  # Dealing a task is that much cheaper than walking an iteration.


class Plane(NamedTuple):
    """One depth of dX."""

    depth: int
    sources: Loop[tuple[int, int]]  # Each depth tap that meets dY, and the depth that it meets.


class Task(NamedTuple):
    image: int
    group: int
    planes: Loop[Plane]
    blocks: Loop[Block]
    channels: range
    loads_filter: bool  # False where an earlier task of the core has left it in L1.


class Schedule:
    def __init__(self, layer: Layer, tiling: Any, run: Run) -> None:
        self.layer, self.tiling, self.run = layer, tiling, run
        self.channel_runs = run.cut(range(layer.cin), tiling.core_n)
        self.depth_runs = [
            Loop(map(self._plane, span), lambda plane: len(plane.sources.items))
            for span in run.cut(range(layer.deep.size), tiling.core_depth)
        ]
        spans = run.cut(range(layer.area), tiling.core_m)
        phases = layer.row_step if layer.variant is Variant.ROW_PHASES else 1
        # Phases come in the order of their first taps.
        self.pixel_runs = [
            [self._blocks(span, (tap - layer.down.pad) % phases) for span in spans]
            for tap in range(phases)
        ]
        self.counts = {
            "phase": phases,
            "image": layer.problem.batch,
            "group": layer.groups,
            "depth": len(self.depth_runs),
            "pixel": len(spans),
            "channel": len(self.channel_runs),
        }
        self.order = "phase", "image", "group", *self._inner_order()
        self.loads_filter_once = layer.variant is Variant.SMALL or (
            layer.resident and layer.deep.kernel == 1
        )
        self.filter_stays = layer.loads_whole_filter or self._filter_fits()
        self.keeps_filter = (
            self.filter_stays and tiling.keep_filter and layer.groups == 1 and not layer.split
        )

    def _plane(self, depth: int) -> Plane:
        deep = self.layer.deep
        self.run.spend(deep.kernel)
        met = (
            deep.real(deep.window(depth, depth, range(tap, tap + 1))) for tap in range(deep.kernel)
        )
        sources = ((tap, planes[0]) for tap, planes in enumerate(met) if planes)
        return Plane(depth, Loop(sources))

    def _blocks(self, span: range, phase: int) -> Loop[Block]:
        small = self.layer.variant is Variant.SMALL  # Its task is a single block.
        spans = self.run.cut(span, len(span) if small else self.tiling.base_m)
        self.run.spend(4 * len(spans))
        return Loop((block_of(self.layer, self.run, each, phase) for each in spans), Block.outline)

    def _inner_order(self) -> tuple[str, str, str]:
        layer, counts = self.layer, self.counts
        if layer.deep.kernel > 1 or layer.variant is Variant.SMALL:
            return "pixel", "depth", "channel"
        if layer.down.kernel // layer.row_step > 1 or counts["pixel"] > counts["channel"]:
            return "depth", "pixel", "channel"
        return "depth", "channel", "pixel"

    def _filter_fits(self) -> bool:
        layer, tiling = self.layer, self.tiling
        return bool(
            (tiling.load_mode == LOAD_PLAIN and layer.variant is not Variant.FOUR_PHASES)
            and layer.deep.kernel == layer.fused == tiling.l1b_buffers == 1
            and tiling.step_b * tiling.base_k >= tiling.core_cout * layer.taps
        )

    def shares(self) -> Loop[Loop[int]]:
        """The task numbers of each core."""
        total = prod(self.counts.values())
        self.run.spend(total // TASKS_PER_ITERATION)
        cores = min(total, self.tiling.cores)
        places = np.unravel_index(np.arange(total), [self.counts[axis] for axis in self.order])
        self._places = place = dict(zip(self.order, places, strict=True))
        self._loads_filter = self._filter_loads(cores)
        pixel_kinds = _kinds([loop.outline for phase in self.pixel_runs for loop in phase])
        depth_kinds = _kinds([loop.outline for loop in self.depth_runs])
        # The last of the fused groups may lack channels, and then any of its runs may differ.
        short = (place["group"] == self.layer.groups - 1) & bool(
            self.layer.problem.groups % self.layer.fused
        )
        last_run = place["channel"] == self.counts["channel"] - 1
        digits = (
            pixel_kinds[place["phase"] * self.counts["pixel"] + place["pixel"]],
            depth_kinds[place["depth"]],
            np.where(short, place["channel"] + 2, last_run),
            self._loads_filter,
        )
        kinds = np.ravel_multi_index(digits, [int(each.max()) + 1 for each in digits]).tolist()
        shares = (Loop(range(core, total, cores), kinds.__getitem__) for core in range(cores))
        return Loop(shares, lambda share: share.outline)

    def _filter_loads(self, cores: int) -> Any:
        """A kept filter serves a core until it first meets another run of channels."""
        place = self._places
        total = len(place["channel"])
        if not (self.loads_filter_once or self.keeps_filter):
            return np.ones(total, bool)
        filters = place["group"] * self.counts["channel"] + place["channel"]
        turns = np.pad(filters != np.resize(filters[:cores], total), (0, -total % cores))
        loads = np.logical_or.accumulate(turns.reshape(-1, cores)).ravel()[:total]
        require(
            not (self.loads_filter_once and loads.any()),
            "a core loads its filter once, and then meets a task with other channels",
        )
        loads[:cores] = True
        return loads

    def task(self, number: int) -> Task:
        place = {axis: int(places[number]) for axis, places in self._places.items()}
        return Task(
            place["image"],
            place["group"],
            self.depth_runs[place["depth"]],
            self.pixel_runs[place["phase"]][place["pixel"]],
            self.channel_runs[place["channel"]],
            bool(self._loads_filter[number]),
        )

    def writes(self, plane: Plane) -> bool:
        return bool(
            plane.sources.items or self.layer.problem.bias or self.layer.variant is Variant.SMALL
        )

    def check_coverage(self) -> None:
        """What the kernel skips counts as written only if the zeroing pass comes first."""
        layer, zeroed = self.layer, self.tiling.zero_output
        depths = [
            range(plane.depth, plane.depth + 1)
            for loop in self.depth_runs
            for plane in loop.items
            if zeroed or self.writes(plane)
        ]
        for phase in range(min(layer.row_step, layer.down.size)):
            area = phase_area(layer, phase)
            runs = self.pixel_runs[(phase + layer.down.pad) % len(self.pixel_runs)]
            pixels = (
                clip(block.span.start, block.span.stop, area)
                for loop in runs
                for block in loop.items
                if zeroed or any(store.row_phase == phase for store in block.stores)
            )
            of_phase = f" of row phase {phase}" if layer.split else ""
            coverage = Coverage(
                (layer.cin, layer.deep.size, area), f"dX at channel, depth and pixel{of_phase}"
            )
            coverage.write_grid(self.channel_runs, depths, pixels)
            coverage.check()


def _kinds(outlines: Sequence[Hashable]) -> Any:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(outline, len(numbers)) for outline in outlines])
