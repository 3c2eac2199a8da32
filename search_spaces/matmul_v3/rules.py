"""When a MatMulV3 record is legal: the rules of any TCubeTiling, and those of its template."""

from collections.abc import Iterator
from dataclasses import replace

from search_spaces.arithmetic import CUBE_EDGE, Column, ceil_div, round_up, where
from search_spaces.matmul.problem import MAX_FIELD
from search_spaces.matmul.rules import as_policy, field_rules, kernel_rules, winner_rules
from search_spaces.matmul_v3.patterns import (
    HOLD_A,
    HOLD_B,
    PANEL_SIDE,
    SPLIT_K_EDGE,
    Pattern,
    pattern_of,
    split_k_depth,
)
from search_spaces.matmul_v3.problem import MatmulV3Problem, geometry
from search_spaces.matmul_v3.repacking import repacking
from search_spaces.matmul_v3.tiling import (
    BASE_TEMPLATES,
    COLUMN_RUNS,
    DETERMINISTIC_TEMPLATES,
    IN_PIECES,
    IN_STRIPS,
    SERIAL_TEMPLATES,
    MatmulV3Tiling,
    Template,
    block_counts,
    l2_tile_blocks,
)
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, Severity, all_hold, range_rule

WINNING_TEMPLATES = (
    Template.BASE,
    Template.SERIAL_SPLIT_K,
    Template.DETERMINISTIC_SPLIT_K,
    Template.ATOMIC_SPLIT_K,
)
_REFUSED_BY_BANKS = (Template.SERIAL_HOLDING_B, Template.SERIAL_OWN_LOADS)
_WIDEST_BIAS_BYTES = 4


def rules(problem: MatmulV3Problem, platform: Platform, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    product, kernel = geometry(problem, platform), tiling.kernel
    yield from field_rules(tiling)
    yield from _template_rules(problem, platform, tiling)
    yield _fault(range_rule("cores", "usedCoreNum", tiling.cores, 1, platform.cube_cores))
    yield from kernel_rules(product, tiling)
    yield from winner_rules(product, tiling)
    if 0 < product.bias_bytes < _WIDEST_BIAS_BYTES:
        # The bank key omits the bias type, so a winner leaves room for the widest.
        widest = kernel_rules(replace(product, bias_bytes=_WIDEST_BIAS_BYTES), tiling)
        yield from (as_policy(rule) for rule in widest if rule.name == "R6")
    if kernel in BASE_TEMPLATES:
        yield from _one_base_block_rules(tiling)
        yield _fault(range_rule("whole_k", "singleCoreK", tiling.core_k, problem.k, problem.k))
    elif kernel in SERIAL_TEMPLATES:
        yield from _serial_rules(problem, tiling)
    elif kernel in DETERMINISTIC_TEMPLATES:
        yield from _deterministic_rules(problem, tiling)
    elif kernel == Template.ATOMIC_SPLIT_K:
        yield from _atomic_rules(problem, tiling)
    yield from _l2_rules(problem, tiling)
    if kernel not in DETERMINISTIC_TEMPLATES:
        yield from map(as_policy, _snug_rules(problem, tiling))


def kernel_needs(problem: MatmulV3Problem, platform: Platform, kernel: int) -> str | None:
    """What a template needs and this problem lacks, if anything."""
    repacked = repacking(problem, platform)
    direct = not repacked.either
    match kernel:
        case Template.ATOMIC_SPLIT_K:
            met = problem.is_float32 and problem.layout == "NT" and direct and not problem.bias
            needs = "float32, a plain A, a transposed B, no bias and no repacking"
        case Template.WIDE_DECODE:
            met = not problem.is_float32 and problem.b_format == "ND" and direct
            needs = "16-bit ND operands and no repacking"
        case Template.A_RESIDENT | Template.NARROW_FRACTAL_OUTPUT:
            met, needs = problem.is_float32 and not repacked.a, "float32 and no repacking of A"
        case Template.BASE_STAGGERED:
            met, needs = direct, "operands that are not repacked"
        case _:
            met, needs = kernel in set(Template), "a kernel, and CANN has none for these digits"
    return None if met else needs


def _fault(rule: Rule) -> Rule:
    return rule._replace(severity=Severity.FAULT)


def _template_rules(
    problem: MatmulV3Problem, platform: Platform, tiling: MatmulV3Tiling
) -> Iterator[Rule]:
    field, kernel = f"tilingEnable={tiling.template}", tiling.kernel
    needs = kernel_needs(problem, platform, kernel)
    yield Rule("template", needs is None, lambda: f"{field} needs {needs}", Severity.FAULT)
    accepted = kernel not in _REFUSED_BY_BANKS
    yield Rule("template", accepted, lambda: f"no bank accepts {field}")
    if accepted and needs is None:
        known = kernel in (*WINNING_TEMPLATES, Template.BASE_STAGGERED)
        yield Rule("template", known, lambda: f"the rules of {field} are unknown", Severity.POLICY)


def _one_base_block_rules(tiling: MatmulV3Tiling) -> Iterator[Rule]:
    def covered(axis: str, core: Column, base: Column) -> Rule:
        return Rule(
            "one_block",
            core <= base,
            lambda: (
                f"singleCore{axis}={core} exceeds base{axis}={base}; this template computes "
                "one base block of each block and leaves the rest unwritten"
            ),
            Severity.FAULT,
        )

    yield covered("M", tiling.core_m, tiling.base_m)
    yield covered("N", tiling.core_n, tiling.base_n)


def _l2_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    # Serial split-K never reads the counts, and the vendor ships it with zeros.
    severity = Severity.POLICY if tiling.kernel in SERIAL_TEMPLATES else Severity.FAULT
    counts = tiling.l2_tiles_m, tiling.l2_tiles_n
    yield Rule(
        "l2_tiles",
        (counts[0] > 0) & (counts[1] > 0),
        lambda: (
            f"l2MTileCnt={counts[0]} and l2NTileCnt={counts[1]} must both be at least 1, "
            "or output is left unwritten"
        ),
        severity,
    )
    if tiling.kernel in BASE_TEMPLATES:
        yield range_rule("l2_tiles", "l2IterateOrder", tiling.l2_order, 0, COLUMN_RUNS)
        sizes = zip(counts, l2_tile_blocks(problem, tiling), strict=True)
        for axis, (count, size), blocks in zip(
            "MN", sizes, block_counts(problem, tiling), strict=True
        ):
            yield _last_tile_rule(axis, count, size, blocks)


def _last_tile_rule(axis: str, count: Column, size: Column, blocks: Column) -> Rule:
    return Rule(
        "l2_tiles",
        (count - 1) * size < blocks,
        lambda: f"l2{axis}TileCnt={count} tiles of {size} blocks overrun the {blocks} along {axis}",
        Severity.FAULT,
    )


def _slice_rule(tiling: MatmulV3Tiling) -> Rule:
    depth_a, depth_b = tiling.step_ka * tiling.base_k, tiling.step_kb * tiling.base_k
    return Rule(
        "k_slice",
        (tiling.core_k == depth_a) & (tiling.core_k == depth_b),
        lambda: (
            f"singleCoreK={tiling.core_k} must equal stepKa x baseK ({depth_a}) "
            f"and stepKb x baseK ({depth_b})"
        ),
    )


def _serial_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    yield _slice_rule(tiling)
    yield range_rule("walk", "l2IterateOrder", tiling.l2_order, IN_STRIPS, IN_PIECES)
    if problem.bias and tiling.kernel == Template.SERIAL_SPLIT_K:
        yield Rule(
            "walk",
            tiling.l2_order == IN_STRIPS,
            lambda: "a bias needs l2IterateOrder=0: its offset does not follow the pieces of N",
        )


def _deterministic_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    def follows(pattern: Pattern) -> Column:
        return all_hold(a == b for a, b in zip(pattern_of(tiling), pattern, strict=True))

    compiled = {
        "baseM": (tiling.base_m, SPLIT_K_EDGE),
        "baseN": (tiling.base_n, SPLIT_K_EDGE),
        "baseK": (tiling.base_k, split_k_depth(problem)),
    }
    for name, (value, size) in compiled.items():
        yield _fault(range_rule("compiled_block", name, value, size, size))
    yield _slice_rule(tiling)
    yield Rule(
        "pattern",
        follows(HOLD_A) | follows(HOLD_B),
        lambda: (
            "stepM, stepN, stepKa, depthA1, depthB1 and iterateOrder must be "
            f"{tuple(HOLD_A)} or {tuple(HOLD_B)}, got {tuple(pattern_of(tiling))}"
        ),
    )
    short_side = where(tiling.order == HOLD_B.order, tiling.core_n, tiling.core_m)
    yield range_rule("pattern", "the panel's short side", short_side, PANEL_SIDE, PANEL_SIDE)
    slices = ceil_div(problem.k, tiling.core_k)
    yield Rule(
        "cores",
        tiling.cores <= slices,
        lambda: (
            f"usedCoreNum={tiling.cores} exceeds the {slices} slices of K, "
            "so unwritten buffers are summed"
        ),
        Severity.FAULT,
    )


def _atomic_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    yield from _one_base_block_rules(tiling)
    down, across = block_counts(problem, tiling)
    pieces = down * across * ceil_div(problem.k, tiling.core_k)
    yield _fault(range_rule("cores", "usedCoreNum", tiling.cores, pieces, pieces))


def _snug_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    """S1, for the sizes in the bank key: one entry serves every M and N that round up to them."""
    yield range_rule("S1", "singleCoreM", tiling.core_m, 1, round_up(problem.m, CUBE_EDGE))
    yield range_rule("S1", "singleCoreN", tiling.core_n, 1, round_up(problem.n, CUBE_EDGE))
    down, across = block_counts(problem, tiling)
    most = MAX_FIELD if tiling.kernel == Template.ATOMIC_SPLIT_K else down * across
    yield range_rule("S1", "usedCoreNum", tiling.cores, 1, most)
