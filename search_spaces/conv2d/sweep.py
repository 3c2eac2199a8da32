"""The inner choices for a Conv2D tile: an L1 plan per operand, the loop order and the L0 step."""

from typing import Any, NamedTuple

import numpy as np

from search_spaces.arithmetic import (
    CUBE_EDGE,
    Column,
    ceil_div,
    divisors,
    maximum,
    minimum,
    powers_of_two,
    round_up,
    where,
)
from search_spaces.conv2d.geometry import Geometry
from search_spaces.conv2d.kernel import input_buffer_bytes, multiplied_rows, weight_buffer_bytes
from search_spaces.conv2d.record import buffer_counts
from search_spaces.conv2d.rules import addressable_rules, step_divides
from search_spaces.conv2d.tiling import HOLD_INPUT, HOLD_WEIGHTS, Conv2dTiling, slab_depth
from search_spaces.rules import all_hold
from search_spaces.space import PLAN_A, PLAN_B, SHARED_1, SHARED_2, Limits, Sweep, along

ALL_TILES = 1 << 20  # More tiles than one L1 block can hold.
_DOUBLED_BLOCK_TILES = (1, 2, 4, ALL_TILES)
_SINGLE_BLOCK_TILES = (1, ALL_TILES)


class Plan(NamedTuple):
    depth: Column
    tiles: Column  # L0 tiles in one L1 block.
    buffers: Column
    rearranged: Column = False


def sweep(conv: Geometry, limits: Limits, may_rearrange: bool, choices: Conv2dTiling) -> Sweep:
    slab = slab_depth(conv, choices)
    input_plans = l1_plans(conv, slab, limits.candidates("kAL1", l1_depths(conv, slab)))
    weight_plans = l1_plans(conv, slab, limits.candidates("kBL1", l1_depths(conv, slab)))
    if may_rearrange:
        weight_plans += [
            plan._replace(rearranged=True)
            for plan in weight_plans
            if plan.buffers == 2 and plan.depth < conv.full_depth
        ]
    inputs, weights = spread(PLAN_A, input_plans), spread(PLAN_B, weight_plans)
    tilings = with_input_block(choices, inputs)._replace(
        l1_depth_b=weights.depth,
        l1_n=minimum(weights.tiles * choices.l0_n, maximum(choices.core_n, choices.l0_n)),
        l1b_buffers=weights.buffers,
        rearrange_weights=weights.rearranged if may_rearrange else False,
        order=along(SHARED_1, [HOLD_WEIGHTS, HOLD_INPUT]),
    )
    tilings = with_pins(_with_steps(conv, tilings), limits)
    return Sweep(tilings, _viable(conv, tilings))


def l1_depths(conv: Geometry, slab: int) -> list[int]:
    slabs = 1 if conv.c04 else conv.padded_cin // conv.channel_block
    counts = {*divisors(slabs), *([] if conv.dma else powers_of_two(slabs))}
    return [count * slab for count in sorted(counts)]


def l1_plans(conv: Geometry, slab: int, depths: list[int]) -> list[Plan]:
    """A block beyond one tile helps only at full depth: a part is fetched anew for every tile."""
    plans = []
    for depth in depths:
        if depth == conv.full_depth:
            plans += [Plan(depth, tiles, 1) for tiles in _SINGLE_BLOCK_TILES]
            plans += [Plan(depth, tiles, 2) for tiles in _DOUBLED_BLOCK_TILES if not conv.dma]
            continue
        if conv.dma or depth == slab or len(depths) == 1:
            plans.append(Plan(depth, 1, 1))
        if not conv.dma:
            plans.append(Plan(depth, 1, 2))
    return plans


def spread(axis: int, plans: list[Plan]) -> Plan:
    return Plan(*(along(axis, column) for column in zip(*plans, strict=True)))


def with_input_block(choices: Conv2dTiling, plan: Plan) -> Conv2dTiling:
    tilings = choices._replace(l1_depth_a=plan.depth, l1a_buffers=plan.buffers)
    if choices.m_mode:
        core = maximum(round_up(choices.core_ho, CUBE_EDGE), choices.l0_ho)
        return tilings._replace(l1_ho=minimum(plan.tiles * choices.l0_ho, core))
    # Blocks grow along the width first, since whole rows are contiguous in memory.
    core_wo = maximum(round_up(choices.core_wo, CUBE_EDGE), choices.l0_wo)
    across = ceil_div(core_wo, choices.l1_wo)
    down = maximum(1, plan.tiles // across)
    return tilings._replace(
        l1_wo=minimum(plan.tiles * choices.l1_wo, core_wo),
        l1_ho=minimum(down * choices.l0_ho, maximum(choices.core_ho, choices.l0_ho)),
    )


def deepest_step(conv: Geometry, tilings: Conv2dTiling) -> Column:
    """The deepest reduction step that L0 holds: all of it at once, or else half of L0's worth."""
    platform = conv.platform
    room = minimum(
        platform.l0a_bytes // multiplied_rows(conv, tilings), platform.l0b_bytes // tilings.l0_n
    )
    depth = room // conv.element_bytes
    doubled = maximum(1, depth // (2 * conv.channel_block)) * conv.channel_block
    return where(depth >= conv.full_depth, conv.full_depth, doubled)


def _with_steps(conv: Geometry, tilings: Conv2dTiling) -> Conv2dTiling:
    """Offer the deepest step, and the deepest of three kinds that divide the usual L1 depths."""
    block, deepest = conv.channel_block, deepest_step(conv, tilings)
    blocks, slab_blocks = conv.full_depth // block, slab_depth(conv, tilings) // block
    # Short of the whole depth, so that two steps can overlap.
    limit = minimum(deepest, conv.full_depth // 2) // block
    steps = [deepest]
    for kind in (divisors(blocks), divisors(slab_blocks), powers_of_two(blocks)):
        sizes = np.array(kind)
        steps.append(block * sizes[np.maximum(np.searchsorted(sizes, limit, "right") - 1, 0)])
    l0_depth = np.expand_dims(np.stack(steps), tuple(range(SHARED_2)))
    # In one step nothing overlaps, but the held operand can stay in a single buffer.
    one_step = l0_depth == conv.full_depth
    return tilings._replace(
        l0_depth=l0_depth,
        l0a_buffers=where(one_step & (tilings.order == HOLD_INPUT), 1, 2),
        l0b_buffers=where(one_step & (tilings.order == HOLD_WEIGHTS), 1, 2),
    )


def with_pins(tilings: Conv2dTiling, limits: Limits) -> Conv2dTiling:
    fields = {"hoL1": "l1_ho", "woL1": "l1_wo", "nBL1": "l1_n", "kL0": "l0_depth"}
    pinned: dict[str, Any] = {
        field: value
        for name, field in fields.items()
        if isinstance(value := limits.pins.get(name), int) and value > 0
    }
    if isinstance(buffer_flag := limits.pins.get("pBufferFlag"), int):
        pinned |= buffer_counts(buffer_flag)
    return tilings._replace(**pinned)


def _viable(conv: Geometry, tilings: Conv2dTiling) -> tuple[Column, ...]:
    """What each operand's plan must satisfy, whatever the other's."""
    room, step = conv.platform.l1_bytes, tilings.l0_depth
    input_fits = tilings.l1a_buffers * input_buffer_bytes(conv, tilings) < room
    if not conv.dma:
        input_fits = input_fits & all_hold(rule.holds for rule in addressable_rules(conv, tilings))
    weights_fit = tilings.l1b_buffers * weight_buffer_bytes(conv, tilings) < room
    return tuple(
        fits & (step <= depth) & step_divides(conv, step, depth)
        for fits, depth in ((input_fits, tilings.l1_depth_a), (weights_fit, tilings.l1_depth_b))
    )
