"""The two templates that give each stride phase its own sub-filter, and so skip inserted zeros."""

from collections.abc import Callable
from math import gcd

from search_spaces.arithmetic import (
    ACCUMULATOR_BYTES,
    CUBE_EDGE,
    ceil_div,
    largest,
    round_down,
    round_up,
)
from search_spaces.conv3d_backprop_input.gates import (
    USUAL_SPLIT_PIXELS,
    input_slab_bytes,
    weight_slab_bytes,
)
from search_spaces.conv3d_backprop_input.geometry import (
    MAX_BLOCK_EDGE,
    Geometry,
    Kernel,
    whole_units,
)
from search_spaces.conv3d_backprop_input.heuristic import blocks, steps
from search_spaces.conv3d_backprop_input.tiling import BackpropTiling

_NARROW_CHANNELS = 64
_SPREADING_BLOCK = 128


def tile(product: Geometry) -> BackpropTiling:
    layer = product.layer
    tiling = blocks.shape(product, blocks.opening(product), blocks.preferred_block(product))
    fills_l0c = 2 * ACCUMULATOR_BYTES * tiling.base_m * tiling.base_n == layer.platform.l0c_bytes
    if product.kernel is Kernel.SPLIT_H and fills_l0c:
        tiling = tiling._replace(l0c_buffers=1)
    tiling = _fitted(product, _deal(product, tiling), steps.doubled_steps)
    if product.taps == product.fewest_taps or tiling.base_k <= layer.channel_block:
        return tiling
    inputs, weights = (
        step * tiling.base_k // product.slab_depth for step in (tiling.step_a, tiling.step_b)
    )
    return _aligned(product, tiling, inputs, weights)


def tile_resident(product: Geometry) -> BackpropTiling:
    layer, platform = product.layer, product.layer.platform
    base_m = min(product.rows, USUAL_SPLIT_PIXELS)
    if platform.fused and layer.cin <= _NARROW_CHANNELS:
        share = round_up(ceil_div(product.rows, platform.cube_cores), CUBE_EDGE)
        room = round_down(platform.l0c_bytes // (ACCUMULATOR_BYTES * layer.columns), CUBE_EDGE)
        base_m = min(product.rows, MAX_BLOCK_EDGE, share, room)
    tiling = blocks.opening(product).with_l0_buffers(2)
    tiling = tiling._replace(base_m=base_m, base_n=layer.columns, resident=True)
    deepest = blocks.deepest_base_k(product, tiling)
    base_k = round_down(deepest, product.slab_depth)
    if base_k < 2 * product.slab_depth:
        base_k = min(deepest, blocks.square_block(layer).k)
    base_k = max(base_k, product.fewest_taps * layer.channel_block)
    longest = whole_units(blocks.l0_elements(layer, tiling) // base_k, CUBE_EDGE)
    tiling = tiling._replace(
        base_m=min(base_m, longest), base_n=min(layer.columns, longest), base_k=base_k
    )
    tiling = _deal(product, blocks.with_l0c_buffers(layer, tiling))
    return _fitted(product, tiling, steps.whole_filter_steps)


def _deal(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    if product.kernel is Kernel.SPLIT_H:
        return blocks.deal(product, tiling)
    layer, cores = product.layer, product.layer.platform.cube_cores
    tasks, dealt = blocks.block_count(product, tiling), blocks.deal_columns(product, tiling)
    if layer.platform.fused and tasks <= cores // 2:
        dealt = dealt._replace(base_m=min(tiling.base_m, _SPREADING_BLOCK))
        tasks = blocks.block_count(product, tiling._replace(base_m=dealt.base_m)) // layer.groups
    if tasks <= cores:
        return blocks.with_pixel_run(product, dealt, blocks.even_rows(product, dealt))
    return blocks.with_pixel_run(product, dealt, whole_units(dealt.base_m, product.line))


def _aligned(
    product: Geometry, tiling: BackpropTiling, input_slabs: int, weight_slabs: int
) -> BackpropTiling:
    """Lower the L0 step until it divides an L1 load in every phase."""
    block = product.layer.channel_block
    common = min(input_slabs, weight_slabs) * gcd(product.taps, product.fewest_taps) * block
    base_k = largest(range(block, tiling.base_k + 1, block), lambda k: common % k == 0, block)
    return tiling._replace(
        base_k=base_k,
        step_a=ceil_div(input_slabs * product.slab_depth, base_k),
        step_b=ceil_div(weight_slabs * product.slab_depth, base_k),
    )


def _fitted(
    product: Geometry,
    tiling: BackpropTiling,
    choose_steps: Callable[[Geometry, BackpropTiling], BackpropTiling],
) -> BackpropTiling:
    tiling = choose_steps(product, tiling)
    if steps.fits(product, tiling):
        return tiling
    if not _one_slab_fits(product, tiling):
        tiling = choose_steps(product, _shrunk(product, tiling))
        tiling = blocks.with_l0c_buffers(product.layer, tiling)
    if not steps.fits(product, tiling):
        tiling = _share_l1(product, tiling)
    if not steps.fits(product, tiling):
        raise steps.no_fit(product)
    return _deal(product, tiling)


def _slab_bytes(product: Geometry, tiling: BackpropTiling) -> tuple[int, int]:
    return input_slab_bytes(product, tiling.base_m), weight_slab_bytes(product, tiling.base_n)


def _one_slab_fits(product: Geometry, tiling: BackpropTiling) -> bool:
    return sum(_slab_bytes(product, tiling)) <= product.layer.platform.l1_bytes


def _shrunk(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    layer = product.layer
    least_m = product.line * (2 if product.kernel is Kernel.SPLIT_HW else 1)
    row_bytes = layer.input_bytes * layer.channel_block * product.l1_line
    filter_overflows = weight_slab_bytes(product, tiling.base_n) >= layer.platform.l1_bytes
    if filter_overflows or weight_slab_bytes(product, 1) > row_bytes:
        least_m = tiling.base_m
    for smaller in steps.smaller_blocks(tiling, least_m):
        if _one_slab_fits(product, smaller):
            return smaller
    raise steps.no_fit(product)


def _share_l1(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    """The operand with the larger slab gets half of L1, and the other what is left."""
    layer, room = product.layer, product.layer.platform.l1_bytes
    input_bytes, weight_bytes = _slab_bytes(product, tiling)
    smaller, larger = sorted((input_bytes, weight_bytes))
    first = max(1, room // (2 * larger))
    second = max(1, (room - first * larger) // smaller)
    counts = (first, second) if input_bytes > weight_bytes else (second, first)
    inputs, weights = (min(count, layer.slabs) for count in counts)
    tiling = tiling._replace(
        l1a_buffers=min(inputs, 2),
        l1b_buffers=min(weights, 2),
        base_k=blocks.deepest_base_k(product, tiling),
    )
    return _aligned(product, tiling, *steps.nest(max(1, inputs // 2), max(1, weights // 2)))
