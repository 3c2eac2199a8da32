"""Replay of Conv3DBackpropInputV2 and the transposed convolutions that share its kernels."""

from typing import Any

from cost.replay.conv3d_backprop_input.kernel import Kernel
from cost.replay.conv3d_backprop_input.layer import (
    C04_CHANNELS,
    ONE_ROW,
    ONE_TAP,
    UNFOLD_PAD,
    WHOLE_WINDOW,
    Layer,
    Variant,
)
from cost.replay.errors import NotCoveredError, require, require_multiples, require_positive
from cost.replay.run import Run, compare, require_cores
from search_spaces.arithmetic import ACCUMULATOR_BYTES, CUBE_EDGE, ceil_div

LONGEST_L1_OFFSET = 65_535
LONGEST_TAPWISE_BLOCK = 256


def walk(problem: Any, tiling: Any, run: Run) -> None:
    _check_record(tiling, run)
    layer = Layer(problem, tiling, run.platform)
    if gap := _unknown_variant(layer, tiling):
        raise NotCoveredError(gap)
    _check_extents(layer, tiling)
    if tiling.split_k:
        _check_segments(layer, tiling)
    kernel = Kernel(layer, tiling, run)
    kernel.schedule.check_coverage()
    for share in run.each_core(kernel.schedule.shares()):
        for number in run.each(share):
            kernel.walk(kernel.schedule.task(number))
    if run.computes:
        compare(kernel.tensors.output, kernel.tensors.reference())


def _check_record(tiling: Any, run: Run) -> None:
    misstated = ", ".join(name for name, _ in tiling.misstated)
    require(not misstated, f"the kernel believes {misstated}, which the problem contradicts")
    require_positive({"singleCoreM": tiling.core_m, "singleCoreCin": tiling.core_n})
    require_positive({"singleCoreDin": tiling.core_depth, "baseK": tiling.base_k})
    require_positive({"stepKa": tiling.step_a, "stepKb": tiling.step_b})
    blocks = {"baseM": tiling.base_m, "baseN": tiling.base_n}
    require_positive(blocks)
    require_multiples(blocks, CUBE_EDGE)
    buffers = {tiling.l0a_buffers, tiling.l0b_buffers, tiling.l0c_buffers}
    buffers |= {tiling.l1a_buffers, tiling.l1b_buffers}
    require(buffers <= {1, 2}, "a buffer count is neither 1 nor 2")
    require_cores(tiling.cores, run.platform.cube_cores)


def _unknown_variant(layer: Layer, tiling: Any) -> str | None:
    """Records that CANN's tilers never write, on which the kernels' behaviour is not known."""
    problem, down, across, variant = layer.problem, layer.down, layer.across, layer.variant
    general = variant is Variant.GENERAL
    if tiling.merged_groups != layer.fused or (general and tiling.tap_mode != layer.tap_mode):
        return "enlarge or tilingHkWkMode is not the problem's own"
    if general and tiling.load_mode != (int(layer.c04), 2, 3)[layer.tap_mode]:
        return "loadB1Condition does not match the tap mode and enableC04Flag"
    if layer.c04 and not (general and layer.tap_mode == WHOLE_WINDOW and layer.fused == 1):
        return "C04 outside the plain general kernel"
    if tiling.split_k and not (general and problem.groups == 1 and not layer.c04):
        return "a split reduction outside the plain general kernel"
    if tiling.core_n > tiling.base_n and variant is not Variant.SMALL:
        return "a task with several blocks of channels"
    plain = layer.deep.kernel == 1 and layer.tap_mode == WHOLE_WINDOW
    if tiling.core_depth > 1 and (layer.split or tiling.split_k or not plain):
        return "a task with several depths in this kernel"
    borders = *down.borders, *across.borders
    if variant is Variant.SMALL and not (
        layer.is_flat and 0 <= min(borders) <= max(borders) <= UNFOLD_PAD
    ):
        return "the small kernel with depth, groups, or a border that it cannot pad"
    if layer.split and not (down.dilation == across.dilation == 1 and down.stride > 1):
        return "a kernel split with dilation or without a stride"
    if variant is Variant.ROW_PHASES and down.stride > down.kernel:
        return "a split along the height with a stride beyond the filter"
    if variant is Variant.FOUR_PHASES:
        if not (down.stride == across.stride == 2 and down.kernel == across.kernel):
            return "a split into four phases without strides of two and a square filter"
        if layer.resident and 1 not in (layer.deep.kernel, layer.deep.inputs):
            return "a resident filter with several depth taps for one plane"
    return None


def _check_extents(layer: Layer, tiling: Any) -> None:
    """Sizes that the kernels' instructions and index arithmetic cannot express."""
    require_multiples({"baseK": tiling.base_k}, layer.lanes)
    require(layer.cout <= C04_CHANNELS or not layer.c04, "dY has too many channels for C04")
    require(
        tiling.core_cout in (layer.cout, C04_CHANNELS if layer.c04 else layer.cout),
        f"the kernel sums {tiling.core_cout} of a group's {layer.cout} dY channels",
    )
    if layer.variant is Variant.SMALL:
        return
    channels = tiling.segment if tiling.split_k else layer.cout
    depth = ceil_div(channels, layer.pixel_lanes) * layer.slab(layer.taps)
    require(
        min(tiling.step_a * tiling.base_k, depth) <= LONGEST_L1_OFFSET,
        "the depth of dY in L1 overflows a 16-bit offset",
    )
    if layer.tap_mode == ONE_TAP or (layer.tap_mode, layer.line) == (ONE_ROW, 1):
        require(
            tiling.base_m <= LONGEST_TAPWISE_BLOCK,
            f"a load of single taps overflows beyond {LONGEST_TAPWISE_BLOCK} pixels",
        )
    several_blocks = tiling.base_m < tiling.core_m < layer.area
    if layer.variant is Variant.FOUR_PHASES or (layer.split and several_blocks):
        require(tiling.core_m % layer.line == 0, "a task that starts inside a row misplaces it")
    if layer.variant is Variant.FOUR_PHASES and layer.window_taps == 1:
        require(tiling.zero_output, "three of the four phases are never written")
        require(not layer.problem.bias, "three of the four phases never get their bias")


def _check_segments(layer: Layer, tiling: Any) -> None:
    require_positive({"kSegment": tiling.segment})
    summed = (ceil_div(layer.cout, tiling.segment) - 1) * tiling.segment + tiling.segment_tail
    require(summed == layer.cout, f"the segments sum {summed} of {layer.cout} dY channels")
    require(
        tiling.accumulates_apart == (layer.output_bytes < ACCUMULATOR_BYTES),
        "the segments' sums are added in a place of another type",
    )
