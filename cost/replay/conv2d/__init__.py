"""Replay of Conv2DV2 and ExtendConv2D, with the tiling read as a bank record."""

from typing import Any

from cost.replay.conv2d.depthwise import DepthwiseKernel, DepthwiseMemory, DepthwiseSchedule
from cost.replay.conv2d.kernel import GroupKernel
from cost.replay.conv2d.layer import UNFOLD_DEPTH, UNFOLD_EXTENT, Layer
from cost.replay.conv2d.memory import Memory, preloads_groups
from cost.replay.conv2d.schedule import Schedule
from cost.replay.conv2d.small import (
    SlicedKernel,
    SlicingSchedule,
    SmallMemory,
    SmallSchedule,
    StreamedSchedule,
)
from cost.replay.conv2d.special import loops_of, special_kernel
from cost.replay.conv2d.tensors import Tensors
from cost.replay.errors import NotCoveredError, require, require_multiples, require_positive
from cost.replay.run import Run, compare, require_cores
from search_spaces.arithmetic import CUBE_EDGE

_SCHEDULES: dict[str, type[Schedule]] = {
    "small": SmallSchedule,
    "sliced": SlicingSchedule,
    "streamed": StreamedSchedule,
    "depthwise": DepthwiseSchedule,
}
_LOOP_NESTS: dict[str | None, type[GroupKernel]] = {
    "sliced": SlicedKernel,
    "depthwise": DepthwiseKernel,
}


def walk(problem: Any, tiling: Any, run: Run) -> None:
    _check_record(problem, tiling, run)
    layer = Layer(problem, tiling, run.platform)
    if layer.read_as_dma and not layer.dma:
        raise NotCoveredError("CANN releases differ on the kernel for this dilation and padding")
    _check_instructions(layer, tiling)
    _check_variant(layer, tiling)
    if kernel := special_kernel(layer, tiling):
        # Releases before 2026.08 run the same record on the general kernel.
        _general_layout(layer, tiling, Run(run.platform, computes=False))
        schedule, memory = _special_layout(kernel, layer, tiling, run)
        run.remarks.append(f"The loops are the {kernel} kernel's, which CANN 2026.08 picks")
    else:
        schedule, memory = _general_layout(layer, tiling, run)
    loop_nest = _LOOP_NESTS.get(kernel, GroupKernel)
    tensors = Tensors(layer, run)
    for share in run.each_core(schedule.shares()):
        for group in run.each(share.groups):
            loop_nest(schedule, memory, tensors, share, group).walk()
    if run.computes:
        compare(tensors.output, tensors.reference())


def _general_layout(layer: Layer, tiling: Any, run: Run) -> tuple[Schedule, Memory]:
    memory = Memory(layer, tiling, run)
    schedule = Schedule(layer, tiling, run)
    schedule.check_coverage()
    return schedule, memory


def _special_layout(kernel: str, layer: Layer, tiling: Any, run: Run) -> tuple[Schedule, Memory]:
    schedule = _SCHEDULES[kernel](layer, loops_of(kernel, layer, tiling), run)
    schedule.check_coverage()
    if kernel == "depthwise":
        return schedule, DepthwiseMemory(layer, tiling, run)
    return schedule, SmallMemory(kernel, schedule, tiling)


def _check_record(problem: Any, tiling: Any, run: Run) -> None:
    misstated = ", ".join(name for name, _ in tiling.misstated)
    require(not misstated, f"the kernel believes {misstated}, and so computes another problem")
    dims = {"batchDim": tiling.batch_dim, "groupDim": tiling.group_dim, "nDim": tiling.n_dim}
    dims |= {"hoDim": tiling.ho_dim, "woDim": tiling.wo_dim}
    require_positive(dims | {"innerBatch": tiling.inner_batch})
    require_positive({"singleCoreCo": tiling.core_n, "singleCoreHo": tiling.core_ho})
    require_positive({"hoL1": tiling.l1_ho, "hoL0": tiling.l0_ho})
    require_positive({"nBL1": tiling.l1_n, "nL0": tiling.l0_n, "kL0": tiling.l0_depth})
    require_positive({"kAL1": tiling.l1_depth_a, "kBL1": tiling.l1_depth_b})
    if not tiling.m_mode:
        require_positive({"woL1": tiling.l1_wo, "woL0": tiling.l0_wo})
    require_cores(tiling.launched_cores, run.platform.cube_cores)
    require(
        0 <= tiling.merged_groups <= problem.groups or problem.groups == 1,
        f"enlarge packs {tiling.merged_groups} of {problem.groups} groups",
    )


def _check_instructions(layer: Layer, tiling: Any) -> None:
    """Sizes that the copy and unfolding instructions cannot express."""
    require_multiples({"nBL1": tiling.l1_n, "nL0": tiling.l0_n}, CUBE_EDGE)
    require_multiples({"kL0": tiling.l0_depth}, layer.lanes)
    if tiling.m_mode:
        require_multiples({"hoL1": tiling.l1_ho, "hoL0": tiling.l0_ho}, CUBE_EDGE)
        extents = [tiling.l1_ho, layer.across.size]
    else:
        widths = {"woL1": tiling.l1_wo, "woL0": tiling.l0_wo}
        partial = {name: width for name, width in widths.items() if width != tiling.core_wo}
        require_multiples(partial, CUBE_EDGE)
        extents = [tiling.l1_ho * tiling.l1_wo, layer.down.reserved(tiling.l1_ho)]
        extents.append(layer.across.reserved(tiling.l1_wo))
    slab = layer.slab
    if layer.dma:
        require(not tiling.m_mode, "the DMA kernel has no M mode")
        require_positive({"khL1": tiling.l1_kh, "kwL1": tiling.l1_kw})
        require(
            layer.down.kernel % tiling.l1_kh == layer.across.kernel % tiling.l1_kw == 0,
            f"slices of {tiling.l1_kh} by {tiling.l1_kw} taps leave part of the kernel out",
        )
        require(tiling.l1_depth_a == tiling.l1_depth_b, "the DMA kernel has one depth for both")
        slab = layer.lanes * tiling.l1_kh * tiling.l1_kw
    else:
        require(
            max(extents) <= UNFOLD_EXTENT and tiling.l1_depth_a <= UNFOLD_DEPTH,
            "the input block overflows a field of the unfolding instruction",
        )
    require_multiples({"kAL1": tiling.l1_depth_a, "kBL1": tiling.l1_depth_b}, slab)


def _check_variant(layer: Layer, tiling: Any) -> None:
    """What the variant that the record picks takes for granted."""
    problem = layer.problem
    require(
        tiling.core_cin == layer.cin,
        f"the kernel sums {tiling.core_cin} of a group's {layer.cin} input channels",
    )
    require(layer.c04_possible or not layer.c04, "this input cannot be stored as C04")
    if layer.c04 and not tiling.m_mode and problem.hin > 1:
        require(
            tiling.l1_wo >= layer.across.outputs, "C04 loads whole rows, which overflow a block"
        )
    down = layer.down
    one_line = (down.size, down.kernel, down.stride, down.dilation, down.widest_pad) == (
        1,
        1,
        1,
        1,
        0,
    )
    if tiling.wo_dim > 1 and (tiling.m_mode or layer.dma or not one_line):
        raise NotCoveredError("the host resets woDim outside one-dimensional HW mode")
    if tiling.l0a_buffers != tiling.l0b_buffers and (problem.groups == 1 or layer.packed):
        require(
            tiling.l0_depth >= layer.depth,
            "the operand with one L0 buffer is not loaded for later steps, so the sums are wrong",
        )
    if tiling.inner_batch > 1:
        require(
            tiling.m_mode and problem.groups == tiling.ho_dim == 1 and tiling.l0_ho >= layer.pixels,
            "an inner batch loads whole images, which overflow a tile of part of one",
        )
    if preloads_groups(layer, tiling):
        require(
            tiling.l1a_buffers == 2
            and min(tiling.l1_depth_a, tiling.l1_depth_b) >= layer.depth
            and tiling.l0_n >= tiling.core_n
            and (tiling.bias_resident or not layer.bias_bytes)
            and (tiling.scale_resident or not layer.scale_bytes),
            "the preloading kernel holds two whole groups, which overflow these buffers",
        )
