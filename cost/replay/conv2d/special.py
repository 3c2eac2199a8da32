"""The special kernels of release 2026.08: which one the host picks, and what it ignores."""

from typing import Any

from cost.replay.conv2d.layer import Layer
from cost.replay.conv2d.memory import core_channels
from search_spaces.arithmetic import CUBE_EDGE, round_up


def special_kernel(layer: Layer, tiling: Any) -> str | None:
    problem = layer.problem
    if layer.dma or layer.c04:
        return None
    keeps_weights = (
        tiling.l0_n == tiling.l1_n == core_channels(layer, tiling)
        and (tiling.l1_depth_b, tiling.inner_batch, layer.groups) == (layer.depth, 1, 1)
        and all(each.widest_pad <= each.kernel for each in layer.directions)
    )
    if problem.weight_format == "FRACTAL_Z":
        return _fractal_kernel(layer, tiling) if keeps_weights else None
    if layer.extended or not tiling.m_mode:
        return None
    if problem.groups > 1:
        return "depthwise" if _is_depthwise(layer, tiling) else None
    plain = problem.layout == "NCHW" and not tiling.rearrange_weights
    one_image = problem.batch <= tiling.batch_dim
    return (
        "small" if keeps_weights and plain and one_image and _keeps_input(layer, tiling) else None
    )


def _keeps_input(layer: Layer, tiling: Any) -> bool:
    covered = tiling.core_ho <= tiling.l1_ho and (tiling.m_mode or tiling.core_wo <= tiling.l1_wo)
    return bool(covered and tiling.l1_depth_a == layer.depth)


def _is_depthwise(layer: Layer, tiling: Any) -> bool:
    """The host tests the depth of its own packing, even if the record asks for another."""
    depth = round_up(layer.usual_fused, layer.lanes) * layer.taps
    return bool(
        layer.packed
        and layer.problem.cin == layer.problem.groups
        and tiling.l1_depth_a == tiling.l1_depth_b == depth
        and tiling.n_dim == 1
        and tiling.core_n <= tiling.l1_n
    )


def _fractal_kernel(layer: Layer, tiling: Any) -> str | None:
    problem = layer.problem
    if not _keeps_input(layer, tiling):
        streams = problem.batch <= tiling.batch_dim and problem.dtype in ("float16", "int8")
        return "streamed" if streams else None
    slices = tiling.m_mode and (layer.extended or problem.dtype == "float16")
    return "sliced" if slices and _slice_units(layer) >= 2 else "small"


def _slice_units(layer: Layer) -> int:
    """A slice has at least one block of channels, or two if the filter has a single tap."""
    return layer.depth // layer.slab // (2 if layer.taps == 1 else 1)


def slice_depth(layer: Layer) -> int:
    parts = 4 if _slice_units(layer) >= 4 else 2
    return int(round_up(layer.depth // parts, layer.slab))


def _sliced_step(layer: Layer, asked: int) -> int:
    depth = slice_depth(layer)
    steps = range(layer.lanes, min(asked, depth // 2) + 1, layer.lanes)
    return max((step for step in steps if depth % step == 0), default=layer.lanes)


def loops_of(kernel: str, layer: Layer, tiling: Any) -> Any:
    """The record that would make the general kernel's loop nest do what this kernel does."""
    tiling = tiling._replace(order=0, l0a_buffers=2, l0b_buffers=2, l1_depth_b=layer.depth)
    if kernel == "depthwise":
        return tiling._replace(l1_depth_a=layer.depth, l1_n=round_up(layer.cout, CUBE_EDGE))
    if kernel == "small":
        return tiling
    tiling = tiling._replace(l1_ho=tiling.l0_ho, l1_wo=tiling.l0_wo)
    if kernel == "streamed":
        return tiling
    return tiling._replace(
        l1_depth_a=slice_depth(layer), l0_depth=_sliced_step(layer, tiling.l0_depth)
    )
