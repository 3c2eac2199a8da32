"""The conditions under which CANN uses the small kernel and the split kernels."""

from functools import lru_cache

from search_spaces.arithmetic import ACCUMULATOR_BYTES, CUBE_EDGE, Column, ceil_div, largest
from search_spaces.conv3d_backprop_input.geometry import (
    MAX_BLOCK_EDGE,
    Geometry,
    Kernel,
    Layer,
    geometry,
)
from search_spaces.conv3d_backprop_input.problem import MAX_PAD

USUAL_SPLIT_PIXELS = 256
_SMALL_KERNEL_MACS = 144 * 2048**2
_MAX_RESIDENT_CHANNELS = 256


def small_input_bytes(layer: Layer, pixels: Column) -> Column:
    """One L1 buffer of the small kernel, which takes every dY channel at once."""
    held = geometry(layer, Kernel.SMALL).l1_pixels(pixels)
    return layer.input_bytes * layer.slabs * layer.channel_block * held


def small_fixed_bytes(layer: Layer, channels: Column) -> Column:
    depth = geometry(layer, Kernel.SMALL).full_depth
    return layer.weight_bytes * depth * channels + layer.table_bytes(channels)


def small_block_cap(layer: Layer, buffers: int) -> int:
    """The most pixels in a block of the small kernel; 0 if no block fits."""
    platform = layer.platform
    room = platform.l1_bytes - small_fixed_bytes(layer, layer.columns)
    most = min(
        layer.pixels, MAX_BLOCK_EDGE, platform.l0c_bytes // (ACCUMULATOR_BYTES * layer.columns)
    )
    if layer.mixed_types:
        most = min(most, platform.l0a_bytes // (buffers * layer.channel_block * layer.input_bytes))
    return largest(
        range(CUBE_EDGE, most + 1, CUBE_EDGE),
        lambda pixels: buffers * small_input_bytes(layer, pixels) <= room,
    )


def is_flat(layer: Layer) -> bool:
    """Two-dimensional and ungrouped."""
    depth = layer.depth
    return depth.kernel == depth.size == depth.outputs == layer.problem.groups == 1


@lru_cache(maxsize=256)
def small_kernel_refusal(layer: Layer) -> str | None:
    """The first gate that turns the small-kernel template down."""
    problem, platform = layer.problem, layer.platform
    borders = (*layer.borders[:-1], layer.width.border_past_stride)
    macs = layer.pixels * layer.window * problem.cout * problem.cin
    most_macs = _SMALL_KERNEL_MACS * (2 if layer.mixed_types else 1)
    if not platform.fused:
        return f"platform gate: {platform.name} is not a fused part"
    if platform.cube_cores == 1:
        return "core gate: the part has a single core"
    if problem.groups > 1:
        return f"group gate: groups is {problem.groups}, and must be 1"
    if not is_flat(layer):
        depths = layer.depth.kernel, layer.depth.size, layer.depth.outputs
        return f"depth gate: kd, din and the depth of dY are {depths}, and must all be 1"
    if min(borders) < 0 or max(borders) > MAX_PAD:
        return f"padding gate: the borders of dY are {borders}, and must be from 0 to {MAX_PAD}"
    if layer.columns > MAX_BLOCK_EDGE:
        return f"channel gate: cin is {problem.cin}, and must be at most {MAX_BLOCK_EDGE}"
    if layer.pixels < CUBE_EDGE:
        return f"block gate: dX has {layer.pixels} pixels, fewer than a block of {CUBE_EDGE}"
    if not small_block_cap(layer, 1):
        needed = small_fixed_bytes(layer, layer.columns) + small_input_bytes(layer, CUBE_EDGE)
        return (
            f"L1 gate: the filter and the smallest block need {needed} bytes, "
            f"and L1 has {platform.l1_bytes}"
        )
    if layer.input_bytes > 1 and macs >= most_macs:
        return f"work gate: an image takes {macs} multiplications, and must take under {most_macs}"
    return None


def input_slab_bytes(product: Geometry, pixels: int) -> int:
    layer = product.layer
    return int(layer.input_bytes * layer.channel_block * product.l1_pixels(pixels))


def weight_slab_bytes(product: Geometry, channels: int) -> int:
    return product.layer.weight_bytes * product.slab_depth * channels


def favours_full_load(product: Geometry, rows: int, most_columns: int) -> bool:
    """Whether the product is tall and its filter small enough to keep in L1."""
    layer, depth = product.layer, product.full_depth
    columns = layer.columns
    return (
        layer.depth.kernel == 1
        and rows > columns
        and layer.width.size <= 512
        and (rows * columns < 512 * (rows + columns) or depth <= 128)
        and 2 * layer.weight_bytes * depth * min(columns, most_columns) <= layer.platform.l1_bytes
    )


def _must_split(layer: Layer) -> bool:
    return layer.mixed_types and layer.problem.groups > 1


def may_split(layer: Layer) -> bool:
    problem = layer.problem
    tiny = layer.pixels < USUAL_SPLIT_PIXELS and layer.slabs == 1
    return (
        problem.dilation_h == problem.dilation_w == 1
        and problem.filter_layout in ("NCDHW", "NDHWC")
        and (problem.pad_top, problem.pad_left) == (problem.pad_bottom, problem.pad_right)
        and (_must_split(layer) or not (problem.groups > 1 or layer.mixed_types or tiny))
    )


def _suits_split_hw(layer: Layer) -> bool:
    problem = layer.problem
    return (
        problem.layout == "NCDHW"
        and problem.stride_h == problem.stride_w == 2
        and problem.kh == problem.kw <= 4
        and (problem.win % 2 == 0 or problem.win <= 512)
        and (_must_split(layer) or not (layer.cin == layer.cout == 1 and problem.kh == 2))
    )


def filter_can_reside(layer: Layer) -> bool:
    """Whether a split along H and W would keep the whole filter in L1."""
    if not _suits_split_hw(layer):
        return False
    product, platform = geometry(layer, Kernel.SPLIT_HW), layer.platform
    room = platform.l1_bytes - layer.table_bytes(layer.cin)
    slab = input_slab_bytes(product, min(product.area, USUAL_SPLIT_PIXELS))
    left = room - layer.slabs * slab
    if platform.fused:
        too_narrow = layer.columns <= 64
    else:
        plentiful = layer.planes * (product.area // 512) >= platform.cube_cores
        too_narrow = layer.columns <= 128 and plentiful
    return bool(
        layer.problem.groups == 1
        and max(layer.columns, layer.cout) <= _MAX_RESIDENT_CHANNELS
        and 1 in (layer.depth.outputs, layer.depth.kernel)
        and max(1, room // (2 * slab)) >= layer.slabs
        and (left < 0 or left >= 4 * layer.slabs * weight_slab_bytes(product, layer.columns))
        and not (layer.cin >= CUBE_EDGE and too_narrow)
    )


def _pointwise_split_pays(product: Geometry) -> bool:
    layer = product.layer
    problem, platform = layer.problem, layer.platform
    tasks = layer.planes * ceil_div(layer.pixels, 256) * ceil_div(layer.columns, 256)
    edge_bytes = max(layer.input_bytes * layer.pixels, layer.weight_bytes * layer.columns)
    return (
        not problem.bias
        and layer.pixels > 256
        and tasks > platform.cube_cores
        and 32 < layer.cin <= layer.cout
        and problem.hin <= problem.win
        and product.full_depth * edge_bytes > platform.l0a_bytes
        and not favours_full_load(product, layer.pixels, 256)
    )


def weigh_split_hw(layer: Layer, resident: bool) -> tuple[bool, bool]:
    """Whether CANN splits along H and W, and whether the filter still counts as resident."""
    problem = layer.problem
    if not _suits_split_hw(layer) or _must_split(layer):
        return _suits_split_hw(layer), resident
    product = geometry(layer, Kernel.SPLIT_HW)
    if layer.platform.fused:
        excluded = layer.slabs <= 2
    else:
        excluded = problem.filter_layout == "NDHWC" and (resident or layer.cin == 1)
    if excluded or (problem.kh == 1 and not _pointwise_split_pays(product)):
        return False, resident
    if resident and problem.kh > 1:
        return problem.win > 2, True
    narrow = problem.win < 12 or (problem.win <= 16 and product.area <= USUAL_SPLIT_PIXELS)
    return not narrow, False


def suits_split_h(layer: Layer) -> bool:
    problem, product = layer.problem, geometry(layer, Kernel.SPLIT_H)
    inputs = input_slab_bytes(product, min(product.area, USUAL_SPLIT_PIXELS))
    return (
        2 <= problem.stride_h <= problem.kh <= 16
        and min(layer.cin, layer.cout) >= CUBE_EDGE
        and problem.win >= 32
        and inputs + weight_slab_bytes(product, CUBE_EDGE) <= layer.platform.l1_bytes
    )
