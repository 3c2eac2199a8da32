"""When a Conv2D tiling is safe as a bank record, under CANN releases 2026.06 and 2026.08."""

from collections.abc import Iterator

from search_spaces.arithmetic import (
    ACCUMULATOR_BYTES,
    BLOCK_BYTES,
    CUBE_EDGE,
    Column,
    implies,
    maximum,
    minimum,
    negate,
    round_up,
    where,
)
from search_spaces.conv2d.geometry import (
    C04_CHANNELS,
    MAX_COPY_BYTES,
    MAX_L1_DEPTH,
    MAX_L1_EXTENT,
    Geometry,
)
from search_spaces.conv2d.kernel import (
    Selection,
    can_rearrange_weights,
    input_buffer_bytes,
    is_compiled,
    multiplied_rows,
    select_kernel,
    weight_buffer_bytes,
)
from search_spaces.conv2d.problem import Conv2dProblem
from search_spaces.conv2d.record import echo_fields
from search_spaces.conv2d.tiling import (
    HOLD_WEIGHTS,
    Conv2dTiling,
    geometry_of,
    slab_depth,
    with_core_extents,
)
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, Severity, buffer_rule, multiple_rule, range_rule

_BIAS_TABLE_ENTRY_BYTES = 4


def rules(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Iterator[Rule]:
    conv = geometry_of(problem, platform, tiling)
    yield Rule("echo", not tiling.misstated, lambda: _misstatements(problem, tiling))
    yield from _split_rules(conv, tiling)
    if conv.dma:
        yield from _dma_rules(conv, tiling)
    yield from _alignment_rules(conv, tiling)
    yield from _nesting_rules(conv, tiling)
    selection = select_kernel(conv, tiling)
    yield from _l0_rules(conv, tiling)
    yield from _l1_rules(conv, tiling, selection)
    if not conv.dma:
        yield from _instruction_rules(conv, tiling)
    yield from _kernel_rules(conv, tiling, selection)
    yield from _feature_rules(conv, tiling)
    if tiling.c04:
        yield from _c04_rules(conv, tiling)
    if problem.groups > 1:
        yield from _group_rules(conv, tiling, selection)
    yield from _special_kernel_rules(conv, tiling, selection)


def _misstatements(problem: Conv2dProblem, tiling: Conv2dTiling) -> str:
    true = echo_fields(problem)
    return ", ".join(f"{name}={value} should be {true[name]}" for name, value in tiling.misstated)


def _split_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    cores = conv.platform.cube_cores
    yield range_rule("cores", "the product of the dims", tiling.launched_cores, 1, cores)
    if conv.problem.groups == 1:
        yield range_rule("cores", "groupDim without groups", tiling.group_dim, 1, 1)
    if tiling.m_mode or not conv.one_dimensional:
        yield range_rule("cores", "woDim outside 1-D HW mode", tiling.wo_dim, 1, 1)
    implied = with_core_extents(conv, tiling)
    # With any axis in one piece the kernel recomputes the extents, so they need only cover.
    recomputed = (tiling.batch_dim == 1) | (tiling.n_dim == 1) | (tiling.ho_dim == 1)
    if not tiling.m_mode:
        recomputed = recomputed | (tiling.wo_dim == 1)

    def extent_rule(field: str, given: Column, expected: Column, length: int) -> Rule:
        holds = (given == expected) | (recomputed & (given >= minimum(expected, length)))
        return Rule("extent", holds, lambda: f"{field}={given}, but the split gives {expected}")

    yield range_rule("extent", "singleCoreCi", tiling.core_cin, conv.cin, conv.cin)
    yield extent_rule("singleCoreCo", tiling.core_n, implied.core_n, conv.cout)
    yield extent_rule("singleCoreHo", tiling.core_ho, implied.core_ho, conv.pixels)
    yield extent_rule("singleCoreWo", tiling.core_wo, implied.core_wo, conv.out_w)


def _dma_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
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


def _alignment_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    yield multiple_rule("align", "nL0", tiling.l0_n, CUBE_EDGE)
    yield multiple_rule("align", "nBL1", tiling.l1_n, CUBE_EDGE)
    yield multiple_rule("align", "kL0", tiling.l0_depth, conv.channel_block)
    yield multiple_rule("align", "kAL1", tiling.l1_depth_a, slab_depth(conv, tiling))
    yield multiple_rule("align", "kBL1", tiling.l1_depth_b, slab_depth(conv, tiling))
    row_unit = CUBE_EDGE if tiling.m_mode else 1
    yield multiple_rule("align", "hoL0", tiling.l0_ho, row_unit)
    yield multiple_rule("align", "hoL1", tiling.l1_ho, row_unit)
    if not tiling.m_mode:
        for field, columns in (("woL0", tiling.l0_wo), ("woL1", tiling.l1_wo)):
            aligned = multiple_rule("align", field, columns, CUBE_EDGE)
            yield aligned._replace(holds=aligned.holds | (columns == tiling.core_wo))


def step_divides(conv: Geometry, step: Column, depth: Column) -> Column:
    """An L1 depth takes whole L0 steps, unless it is the whole reduction."""
    return (depth % step == 0) | ((depth == conv.plain_depth) & (not conv.c04))


def _nesting_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    def depth_rules(field: str, depth: Column) -> Iterator[Rule]:
        yield range_rule("depth", field, depth, tiling.l0_depth, conv.full_depth)
        divides = step_divides(conv, tiling.l0_depth, depth)
        yield Rule("depth", divides, lambda: f"kL0={tiling.l0_depth} must divide {field}={depth}")

    def nest_rule(axis: str, tile: Column, block: Column, core: Column) -> Rule:
        holds = (tile <= block) & ((block % tile == 0) | (block >= core))
        return Rule("nest", holds, lambda: f"along {axis}, tiles of {tile} do not fill {block}")

    yield from depth_rules("kAL1", tiling.l1_depth_a)
    yield from depth_rules("kBL1", tiling.l1_depth_b)
    yield nest_rule("n", tiling.l0_n, tiling.l1_n, tiling.core_n)
    yield nest_rule("ho", tiling.l0_ho, tiling.l1_ho, tiling.core_ho)
    if not tiling.m_mode:
        yield nest_rule("wo", tiling.l0_wo, tiling.l1_wo, tiling.core_wo)


def accumulator_bytes(conv: Geometry, tiling: Conv2dTiling) -> Column:
    spare_rows = (tiling.l0c_buffers - 1) * tiling.inner_batch * tiling.tile_pixels
    return ACCUMULATOR_BYTES * tiling.l0_n * (multiplied_rows(conv, tiling) + spare_rows)


def _l0_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    platform = conv.platform
    one_step = tiling.l0_depth == conv.full_depth
    step_bytes = conv.element_bytes * tiling.l0_depth
    inputs = step_bytes * multiplied_rows(conv, tiling) * where(one_step, 1, tiling.l0a_buffers)
    weights = step_bytes * tiling.l0_n * where(one_step, 1, tiling.l0b_buffers)
    yield buffer_rule("l0a", "L0A", inputs, platform.l0a_bytes)
    yield buffer_rule("l0b", "L0B", weights, platform.l0b_bytes)
    yield buffer_rule("l0c", "L0C", accumulator_bytes(conv, tiling), platform.l0c_bytes)
    if conv.bias_bytes:
        entries = _BIAS_TABLE_ENTRY_BYTES * tiling.l0_n
        yield buffer_rule("tables", "bias table", entries, platform.bias_table_bytes)
    if conv.scale_bytes:
        entries = conv.scale_bytes * tiling.l0_n
        yield buffer_rule("tables", "scale table", entries, platform.bias_table_bytes)


def _l1_rules(conv: Geometry, tiling: Conv2dTiling, selection: Selection) -> Iterator[Rule]:
    all_channels = round_up(where(selection.preload, conv.problem.cout, tiling.core_n), CUBE_EDGE)
    others = (
        conv.bias_bytes * where(tiling.bias_resident, all_channels, tiling.l0_n)
        + conv.scale_bytes * where(tiling.scale_resident, all_channels, tiling.l0_n)
        + tiling.l1b_buffers * weight_buffer_bytes(conv, tiling)
    )
    filled = tiling.l1a_buffers * input_buffer_bytes(conv, tiling, as_record=False)
    yield buffer_rule("l1", "L1", filled + others, conv.platform.l1_bytes)
    if conv.c04:
        reserved = tiling.l1a_buffers * input_buffer_bytes(conv, tiling) + others
        yield buffer_rule("l1", "L1", reserved, conv.platform.l1_bytes, Severity.ILLEGAL)


def addressable_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    """The input block must suit the fields of the instruction that unfolds it."""
    yield range_rule("instr", "kAL1", tiling.l1_depth_a, 0, MAX_L1_DEPTH)
    extents = (
        {"hoL1": tiling.l1_ho, "win": conv.problem.win}
        if tiling.m_mode
        else {
            "hoL1 x woL1": tiling.l1_ho * tiling.l1_wo,
            "the input rows of a block": conv.height.inputs_behind(tiling.l1_ho),
            "the input columns of a block": conv.width.inputs_behind(tiling.l1_wo),
        }
    )
    for what, extent in extents.items():
        yield range_rule("instr", what, extent, 0, MAX_L1_EXTENT)


def _instruction_rules(conv: Geometry, tiling: Conv2dTiling) -> Iterator[Rule]:
    yield from addressable_rules(conv, tiling)
    copied = tiling.core_n * maximum(
        conv.bias_bytes * tiling.bias_resident, conv.scale_bytes * tiling.scale_resident
    )
    yield range_rule(
        "instr", "the bytes of a fully loaded bias or scale", copied, 0, MAX_COPY_BYTES
    )


def _kernel_rules(conv: Geometry, tiling: Conv2dTiling, selection: Selection) -> Iterator[Rule]:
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


def _special_kernel_rules(
    conv: Geometry, tiling: Conv2dTiling, selection: Selection
) -> Iterator[Rule]:
    """Release 2026.08 switches to these kernels by itself."""
    yield Rule(
        "special",
        conv.dma or not conv.restricted,
        lambda: "release 2026.08 would read any record for this dilation and padding as DMA",
    )
    # The switch is specified for float types only, but an int8 record is known to take it too.
    severity = Severity.POLICY if conv.problem.dtype == "int8" else Severity.ILLEGAL
    yield Rule(
        "special",
        implies(selection.small, (tiling.l1a_buffers == 1) & (tiling.order == HOLD_WEIGHTS)),
        lambda: "the small kernel exists only with single L1 buffers and order 0",
        severity,
    )
    step_bytes = conv.element_bytes * tiling.l0_depth * maximum(tiling.l0_ho, tiling.l0_n)
    half = conv.platform.l0a_bytes // 2
    yield Rule(
        "special",
        implies(selection.small | selection.depthwise, step_bytes <= half),
        lambda: f"this kernel alternates L0 halves of {half} bytes, and a step takes {step_bytes}",
        severity,
    )
