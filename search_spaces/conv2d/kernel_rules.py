"""What the variant of the general kernel that a record selects asks of it."""

from collections.abc import Iterator

from search_spaces.arithmetic import BLOCK_BYTES, implies, negate, where
from search_spaces.conv2d.geometry import C04_CHANNELS, Geometry
from search_spaces.conv2d.kernel import (
    Selection,
    can_rearrange_weights,
    input_buffer_bytes,
    is_compiled,
)
from search_spaces.conv2d.tiling import Conv2dTiling
from search_spaces.rules import Rule, Severity, buffer_rule, range_rule


def kernel_rules(conv: Geometry, tiling: Conv2dTiling, selection: Selection) -> Iterator[Rule]:
    yield from _buffering_rules(conv, tiling, selection)
    yield from _feature_rules(conv, tiling)
    if tiling.c04:
        yield from _c04_rules(conv, tiling)
    if conv.problem.groups > 1:
        yield from _group_rules(conv, tiling, selection)


def dma_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    problem = conv.problem
    yield Rule("dma", not tiling.m_mode, lambda: "a DMA problem needs HW mode")
    yield Rule(
        "dma",
        min(tiling.l1_kh, tiling.l1_kw) > 0
        and problem.kh % tiling.l1_kh == 0
        and problem.kw % tiling.l1_kw == 0,
        lambda: f"the slice {tiling.l1_kh}x{tiling.l1_kw} must divide {problem.kh}x{problem.kw}",
    )
    yield Rule(
        "dma",
        tiling.l1_depth_a == tiling.l1_depth_b,
        lambda: f"kAL1={tiling.l1_depth_a} and kBL1={tiling.l1_depth_b} must be equal",
    )
    staged = BLOCK_BYTES * tiling.l1_ho * tiling.l1_wo
    yield buffer_rule("dma", "UB", staged, conv.platform.ub_bytes)


def _buffering_rules(conv: Geometry, tiling: Conv2dTiling, selection: Selection) -> Iterator[Rule]:
    yield Rule(
        "kernel",
        is_compiled(conv, tiling, selection),
        lambda: (
            f"no kernel has order {tiling.order}, {tiling.l1a_buffers} and {tiling.l1b_buffers} L1 "
            f"buffers and {tiling.l0a_buffers} and {tiling.l0b_buffers} L0 buffers with the input "
            f"{'whole' if selection.whole_input else 'in parts'} and the weights "
            f"{'whole' if selection.whole_weights else 'in parts'}"
        ),
        Severity.FAULT,
    )
    if conv.problem.groups == 1 or conv.packed:
        yield Rule(
            "onestep",
            (tiling.l0a_buffers == tiling.l0b_buffers) | (tiling.l0_depth == conv.full_depth),
            lambda: (
                f"doubling only one of L0A and L0B gives wrong results unless "
                f"kL0={tiling.l0_depth} is the whole depth {conv.full_depth}"
            ),
        )
    if conv.problem.groups == 1:
        one_tile = tiling.l0_n >= tiling.core_n
        if not tiling.m_mode:
            one_tile = (
                one_tile & (tiling.l0_ho >= tiling.core_ho) & (tiling.l0_wo >= tiling.core_wo)
            )
        yield Rule(
            "onetile",
            implies((tiling.l0a_buffers == 1) & (tiling.l0b_buffers == 1), one_tile),
            lambda: (
                f"with single L0A and L0B buffers, outputs beyond the first tile of "
                f"{tiling.tile_pixels} pixels by {tiling.l0_n} channels are skipped"
            ),
        )


def _feature_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    stacked = tiling.inner_batch > 1
    whole_images = (
        (tiling.m_mode and conv.problem.groups == 1)
        & (tiling.ho_dim == 1)
        & (tiling.l0_ho >= conv.pixels)
    )
    yield Rule(
        "inner",
        (tiling.inner_batch == 1) | (stacked & whole_images),
        lambda: (
            f"innerBatch={tiling.inner_batch} needs M mode, no groups, hoDim=1 (is "
            f"{tiling.ho_dim}) and hoL0 of at least {conv.pixels} (is {tiling.l0_ho})"
        ),
        Severity.FAULT,
    )
    streamed = (tiling.l1b_buffers == 2) & (tiling.l1_depth_b < conv.plain_depth)
    yield Rule(
        "ubtrans",
        implies(tiling.rearrange_weights, can_rearrange_weights(conv) & streamed),
        lambda: (
            f"rearranging needs plain ungrouped NCHW weights in two L1 buffers (has "
            f"{tiling.l1b_buffers}) with kBL1={tiling.l1_depth_b} below {conv.plain_depth}"
        ),
    )
    yield Rule(
        "kernel",
        negate(tiling.rearrange_weights & (stacked & conv.pointwise)),
        lambda: "no kernel rearranges weights for a pointwise inner batch",
        Severity.FAULT,
    )


def _c04_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    problem = conv.problem
    yield Rule(
        "c04",
        conv.c04_available and not conv.restricted,
        lambda: f"C04 is not available for {problem.cin} {problem.dtype} channels and this kernel",
    )
    yield Rule(
        "c04",
        conv.channel_tiles % tiling.n_dim == 0,
        lambda: f"nDim={tiling.n_dim} must divide the {conv.channel_tiles} channel tiles",
    )
    if tiling.m_mode:
        return
    whole_rows = tiling.l1_wo >= conv.out_w
    yield Rule(
        "c04",
        whole_rows | (problem.hin == 1),
        lambda: f"woL1={tiling.l1_wo} must span the output's width {conv.out_w}",
    )
    columns = where(whole_rows, problem.win, conv.width.inputs_behind(tiling.l1_wo))
    loaded = C04_CHANNELS * conv.element_bytes * conv.height.inputs_behind(tiling.l1_ho) * columns
    reserved = input_buffer_bytes(conv, tiling)
    yield Rule("c04", loaded <= reserved, lambda: f"loads {loaded} bytes into {reserved} reserved")


def _group_rules(conv: Geometry, tiling: Conv2dTiling, selection: Selection) -> Iterator[Rule]:
    yield range_rule("pack", "enlarge", tiling.merged_groups, 0, conv.problem.groups)
    if conv.packed:
        staged = conv.packing_bytes(conv.merged_groups)
        yield buffer_rule("pack", "UB", staged, conv.usable_ub_bytes)
    tables_resident = (tiling.bias_resident | (not conv.bias_bytes)) & (
        tiling.scale_resident | (not conv.scale_bytes)
    )
    one_group_at_once = (
        (tables_resident & (tiling.l0_n >= tiling.core_n))
        & ((tiling.l1a_buffers == 2) & (tiling.l1_depth_a == conv.plain_depth))
        & (tiling.l1_depth_b == conv.plain_depth)
    )
    yield Rule(
        "preload",
        implies(selection.preload, one_group_at_once),
        lambda: (
            f"the preload kernel needs two input buffers, both depths {conv.plain_depth}, nL0 of "
            f"at least {tiling.core_n}, and any bias or scale fully loaded"
        ),
    )
    yield Rule(
        "kernel",
        tiling.l1a_buffers == tiling.l1b_buffers,
        lambda: "grouped kernels double both L1 operands or neither",
        Severity.POLICY,
    )
