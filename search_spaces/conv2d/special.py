"""The special kernels of release 2026.08: which tilings select one, and how it reads them.

No field of a record names its kernel. The host derives it from the finished tiling.
"""

import numpy as np

from search_spaces.arithmetic import (
    CUBE_EDGE,
    Column,
    ceil_div,
    divisors,
    minimum,
    negate,
    round_up,
    where,
)
from search_spaces.conv2d.geometry import Geometry, geometry
from search_spaces.conv2d.tiling import (
    HOLD_WEIGHTS,
    Conv2dTiling,
    Kernel,
    core_channels,
    core_images,
    core_rows,
)
from search_spaces.platforms import ARCH_950, ARCH_MC62

BIAS_ENTRY_BYTES = 4  # In the bias table; the small kernels keep this width in L1 too.


def usual_depth(conv: Geometry) -> int:
    """The depth of a group as CANN itself would pack it, whatever `enlarge` says."""
    return int(geometry(conv.problem, conv.platform).plain_depth)


def _slice_unit(conv: Geometry) -> int:
    """The fewest channels in a slice of the sliced kernel."""
    return conv.channel_block * (2 if conv.taps == 1 else 1)


def possible_kernels(conv: Geometry, *, m_mode: bool) -> list[Kernel]:
    """The special kernels that some tiling of this mode and packing selects."""
    problem = conv.problem
    if conv.c04 or conv.dma or conv.platform.arch not in (ARCH_950, ARCH_MC62):
        return []
    modest_pads = all(
        max(axis.pad_before, axis.pad_after) <= axis.kernel for axis in (conv.height, conv.width)
    )
    if problem.weight_format == "FRACTAL_Z":
        return _fractal_kernels(conv, m_mode) if modest_pads and conv.groups == 1 else []
    if problem.is_extended or not m_mode:
        return []
    if problem.groups == 1:
        return [Kernel.SMALL] if modest_pads and problem.layout == "NCHW" else []
    return [Kernel.DEPTHWISE] if conv.packed and problem.cin == problem.groups else []


def _fractal_kernels(conv: Geometry, m_mode: bool) -> list[Kernel]:
    problem = conv.problem
    slices = m_mode and conv.padded_cin >= 2 * _slice_unit(conv)
    slices = slices and (problem.is_extended or problem.dtype == "float16")
    whole_input = Kernel.SLICED if slices else Kernel.SMALL
    return [whole_input, Kernel.STREAMED] if problem.dtype in ("float16", "int8") else [whole_input]


def split_suits(conv: Geometry, tiling: Conv2dTiling, kernel: Kernel) -> Column:
    """The part of a kernel's test that concerns the core split and the L0 tile."""
    if kernel is Kernel.DEPTHWISE:
        return tiling.n_dim == 1
    suits = (tiling.inner_batch == 1) & (tiling.l0_n == core_channels(conv, tiling))
    if conv.problem.weight_format == "FRACTAL_Z" and kernel is not Kernel.STREAMED:
        return suits
    return suits & (core_images(conv, tiling) == 1)


def _blocks_suit(conv: Geometry, tiling: Conv2dTiling, kernel: Kernel) -> Column:
    if kernel is Kernel.DEPTHWISE:
        depth = usual_depth(conv)
        weights = (tiling.core_n <= tiling.l1_n) & (tiling.l1_depth_b == depth)
        return weights & (tiling.l1_depth_a == depth)
    whole_weights = (tiling.l1_n == tiling.l0_n) & (tiling.l1_depth_b == conv.full_depth)
    whole_input = (tiling.core_ho <= tiling.l1_ho) & (tiling.l1_depth_a == conv.full_depth)
    if not tiling.m_mode:
        whole_input = whole_input & (tiling.core_wo <= tiling.l1_wo)
    if kernel is Kernel.STREAMED:
        return whole_weights & negate(whole_input)
    return (whole_weights & negate(tiling.rearrange_weights)) & whole_input


def selects(conv: Geometry, tiling: Conv2dTiling, kernel: Kernel) -> Column:
    """Whether the host hands this tiling to this kernel."""
    possible = possible_kernels(conv, m_mode=tiling.m_mode)
    if kernel is not Kernel.GENERAL:
        suits = split_suits(conv, tiling, kernel) & _blocks_suit(conv, tiling, kernel)
        return suits & (kernel in possible)
    general: Column = True
    for special in possible:
        general = general & negate(selects(conv, tiling, special))
    return general


def with_selected_kernel(conv: Geometry, tiling: Conv2dTiling) -> Conv2dTiling:
    if tiling.launched_cores < 1:  # The rules report it.
        return tiling
    return tiling._replace(kernel=next(each for each in Kernel if selects(conv, tiling, each)))


def slice_channels(conv: Geometry) -> int:
    """The sliced kernel takes the input channels in quarters, or failing that in halves."""
    parts = 4 if conv.padded_cin >= 4 * _slice_unit(conv) else 2
    return int(round_up(conv.padded_cin // parts, conv.channel_block))


def _sliced_step(conv: Geometry, asked: Column) -> Column:
    """The deepest step, up to the record's, that cuts a slice into two or more equal parts."""
    blocks = slice_channels(conv) * conv.taps // conv.channel_block
    steps = conv.channel_block * np.array(divisors(blocks)[:-1] or [1])
    return steps[np.maximum(np.searchsorted(steps, asked, "right") - 1, 0)]


def core_input_rows(conv: Geometry, tiling: Conv2dTiling) -> tuple[Column, Column]:
    """The fewest and the most real input rows behind the outputs of any busy core."""
    line = conv.out_w if tiling.m_mode else 1
    total = conv.out_h * line
    share = np.expand_dims(core_rows(conv, tiling), -1)
    starts = share * np.minimum(np.arange(conv.platform.cube_cores), ceil_div(total, share) - 1)
    rows = conv.height.inputs_between(starts // line, (minimum(starts + share, total) - 1) // line)
    fewest, most = rows.min(axis=-1), rows.max(axis=-1)
    return (fewest, most) if np.ndim(fewest) else (int(fewest), int(most))


def resident_bytes(conv: Geometry, tiling: Conv2dTiling) -> Column:
    """The weights, bias and scales that the small kernels keep in L1 to the end."""
    tables = BIAS_ENTRY_BYTES * conv.problem.bias + conv.scale_bytes
    return tiling.l0_n * (conv.element_bytes * conv.full_depth + tables)


def whole_input_bytes(conv: Geometry, tiling: Conv2dTiling) -> Column:
    """One image's input on the small kernel, on the core that has most of it."""
    _, rows = core_input_rows(conv, tiling)
    columns = conv.problem.win if tiling.m_mode else conv.width.inputs_behind(tiling.core_wo)
    return conv.element_bytes * conv.padded_cin * rows * columns


def as_run(conv: Geometry, tiling: Conv2dTiling) -> Conv2dTiling:
    """The tiling with what its kernel really does in the fields that the kernel ignores."""
    if tiling.kernel is Kernel.GENERAL:
        return tiling
    tiling = tiling._replace(order=HOLD_WEIGHTS, l0a_buffers=2, l0b_buffers=2)
    if tiling.kernel is Kernel.DEPTHWISE:
        return tiling._replace(
            l1a_buffers=tiling.l1b_buffers,
            l1_depth_a=conv.full_depth,
            l1_depth_b=conv.full_depth,
            l1_n=conv.channel_tiles * CUBE_EDGE,
        )
    tiling = tiling._replace(l0c_buffers=1, l1b_buffers=1, bias_resident=True, scale_resident=True)
    if tiling.kernel is Kernel.SMALL:
        if conv.problem.weight_format != "FRACTAL_Z":
            return tiling._replace(l1a_buffers=1)
        doubled = 2 * whole_input_bytes(conv, tiling) + resident_bytes(conv, tiling)
        return tiling._replace(l1a_buffers=where(doubled <= conv.platform.l1_bytes, 2, 1))
    tiling = tiling._replace(l1_ho=tiling.l0_ho, l1_wo=tiling.l0_wo, l1a_buffers=2)
    if tiling.kernel is Kernel.STREAMED:
        return tiling
    return tiling._replace(
        l1_depth_a=slice_channels(conv) * conv.taps, l0_depth=_sliced_step(conv, tiling.l0_depth)
    )
