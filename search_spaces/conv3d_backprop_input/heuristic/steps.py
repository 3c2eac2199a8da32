"""How the templates choose the L1 steps, and what they do when those do not fit."""

from collections.abc import Callable, Iterator

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, largest, round_down
from search_spaces.conv3d_backprop_input.gates import weight_slab_bytes
from search_spaces.conv3d_backprop_input.geometry import (
    MAX_L1_DEPTH,
    MAX_TAPWISE_PIXELS,
    ONE_TAP,
    Geometry,
    Kernel,
    lines_touched,
)
from search_spaces.conv3d_backprop_input.heuristic.blocks import deepest_base_k
from search_spaces.conv3d_backprop_input.tiling import BackpropTiling
from search_spaces.errors import HeuristicError

_BUFFERINGS = ((2, 2), (2, 1), (1, 2), (1, 1))


def _fit_test(product: Geometry, tiling: BackpropTiling) -> Callable[[int, int], bool]:
    """Whether a pair of steps fits, by the host's estimate, which is above the kernel's need."""
    layer, slab, base_k = product.layer, product.slab_depth, tiling.base_k
    tapwise = product.tap_mode == ONE_TAP
    pixels = MAX_TAPWISE_PIXELS if tapwise else product.l1_pixels(tiling.base_m)
    channel_bytes = tiling.l1a_buffers * layer.input_bytes * pixels
    slab_bytes = tiling.l1b_buffers * weight_slab_bytes(product, tiling.base_n)
    if product.split:
        room = layer.platform.l1_bytes - layer.table_bytes(layer.cin)
    else:
        room = layer.platform.l1_bytes - layer.table_bytes(tiling.base_n) - 1

    def test(step_a: int, step_b: int) -> bool:
        depth_a, depth_b = step_a * base_k, step_b * base_k
        if any(depth % slab and depth < product.full_depth for depth in (depth_a, depth_b)):
            return False
        inputs = channel_bytes * max(1, depth_a // product.taps)
        return bool(inputs + slab_bytes * lines_touched(depth_b, slab) <= room)

    return test


def fits(product: Geometry, tiling: BackpropTiling) -> bool:
    return _fit_test(product, tiling)(tiling.step_a, tiling.step_b)


def no_fit(product: Geometry) -> HeuristicError:
    return HeuristicError(
        f"CANN finds no tiling of the {product.kernel.value} that fits the "
        f"{product.layer.platform.l1_bytes} bytes of L1"
    )


def _in_step_with_phases(product: Geometry, tiling: BackpropTiling, slabs: int) -> int:
    """The sub-filters of a 3x3 kernel differ in size, and a load has to suit them all."""
    unit = tiling.base_k // product.layer.channel_block
    unequal = product.kernel is Kernel.SPLIT_HW and product.layer.height.kernel == 3
    return int(round_down(slabs, unit)) if unequal and slabs > unit else slabs


def _equal_steps(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    layer, slab, test = product.layer, product.slab_depth, _fit_test(product, tiling)
    deepest = min(
        ceil_div(layer.slabs, tiling.l1a_buffers) * slab,
        ceil_div(layer.platform.l1_bytes // layer.input_bytes, tiling.base_n * tiling.l1a_buffers),
    )
    candidates = range(2, ceil_div(deepest, tiling.base_k) + 1)
    step = largest(candidates, lambda step: test(step, step), default=1)
    slabs = step * tiling.base_k // slab
    if (fewer := _in_step_with_phases(product, tiling, slabs)) < slabs:
        step = fewer * slab // tiling.base_k
    return tiling._replace(step_a=step, step_b=step)


def nest(first: int, second: int) -> tuple[int, int]:
    """Lower the smaller count to a divisor of the larger."""
    smaller = largest(divisors(max(first, second)), lambda count: count <= min(first, second))
    return (smaller, second) if first < second else (first, smaller)


def _half_of_l1_each(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    layer, slab, base_k = product.layer, product.slab_depth, tiling.base_k

    def slabs(slab_bytes: int, buffers: int) -> int:
        count = min(layer.slabs, max(1, layer.platform.l1_bytes // (2 * buffers * slab_bytes)))
        return int(ceil_div(layer.slabs, buffers)) if count * buffers >= layer.slabs else count

    elements = CUBE_EDGE * product.l1_pixels(tiling.base_m)
    if product.loads_tapwise:
        elements = MAX_TAPWISE_PIXELS
    inputs = slabs(layer.input_bytes * elements, tiling.l1a_buffers)
    weights = slabs(weight_slab_bytes(product, tiling.base_n), tiling.l1b_buffers)
    inputs, weights = nest(_in_step_with_phases(product, tiling, inputs), weights)
    step_a = min(ceil_div(inputs * slab, base_k), MAX_L1_DEPTH // base_k)
    step_b = ceil_div(weights * slab, base_k)
    if step_a > step_b:
        return tiling._replace(step_a=round_down(step_a, step_b), step_b=step_b)
    return tiling._replace(step_a=step_a, step_b=round_down(step_b, step_a))


def doubled_steps(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    tiling = tiling._replace(l1a_buffers=2, l1b_buffers=2)
    equal, halves = _equal_steps(product, tiling), _half_of_l1_each(product, tiling)
    deeper = halves.step_a + halves.step_b > equal.step_a + equal.step_b
    return halves if deeper and fits(product, halves) else equal


def whole_filter_steps(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    tiling = tiling._replace(l1b_buffers=1)
    step_b, test = ceil_div(product.full_depth, tiling.base_k), _fit_test(product, tiling)
    step_a = largest(divisors(step_b), lambda step: test(step, step_b), default=1)
    return tiling._replace(step_a=step_a, step_b=step_b)


def smaller_blocks(tiling: BackpropTiling, least_m: int) -> Iterator[BackpropTiling]:
    """Walk the block down, the longer side first."""
    base_m, base_n, least_m = tiling.base_m, tiling.base_n, max(least_m, CUBE_EDGE)
    while base_m > least_m or base_n > CUBE_EDGE:
        if base_m > max(least_m, base_n):
            base_m = max(CUBE_EDGE, base_m - CUBE_EDGE)
        else:
            base_n = max(CUBE_EDGE, base_n - CUBE_EDGE)
        yield tiling._replace(base_m=base_m, base_n=base_n)


def _with_new_steps(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    equal = _equal_steps(product, tiling)
    return equal if fits(product, equal) else _half_of_l1_each(product, tiling)


def _below_depth(
    product: Geometry, tiling: BackpropTiling, depth: int
) -> tuple[BackpropTiling, bool]:
    """The first shallower L0 step that fits. On failure CANN keeps the last L1 steps it tried."""
    block, tried = product.layer.channel_block, tiling
    for base_k in range(depth - block, block - 1, -block):
        tried = _with_new_steps(product, tiling._replace(base_k=base_k))
        if fits(product, tried):
            return tried, True
    return tried._replace(base_k=tiling.base_k), False


def _shrink(product: Geometry, tiling: BackpropTiling) -> BackpropTiling:
    tried, found = _below_depth(product, tiling, tiling.base_k)
    if found:
        return tried
    thinnest = tiling._replace(base_k=product.layer.channel_block)
    for smaller in smaller_blocks(thinnest, product.line):
        tried = _with_new_steps(product, smaller)
        if fits(product, tried):
            return _below_depth(product, tried, deepest_base_k(product, tried))[0]
    return tiling._replace(step_a=tried.step_a, step_b=tried.step_b)


def fitted(
    product: Geometry,
    tiling: BackpropTiling,
    deal: Callable[[Geometry, BackpropTiling], BackpropTiling],
) -> BackpropTiling:
    if fits(product, tiling):
        return tiling
    tiling = _shrink(product, tiling)
    if not fits(product, tiling):
        # CANN does not stop at the first buffering that fits, so it ends with single buffers.
        current = _BUFFERINGS.index((tiling.l1a_buffers, tiling.l1b_buffers))
        for inputs, weights in _BUFFERINGS[current + 1 :]:
            tiling = tiling._replace(l1a_buffers=inputs, l1b_buffers=weights)
            if not fits(product, tiling):
                tiling = _shrink(product, tiling)
    if not fits(product, tiling):
        raise no_fit(product)
    return deal(product, tiling)
