"""What the serial and the deterministic split-K kernels ask of a record."""

from collections.abc import Iterator

from search_spaces.arithmetic import Column, ceil_div, implies, round_up, where
from search_spaces.matmul.rules import as_policy
from search_spaces.matmul_v3.patterns import (
    HOLD_A,
    HOLD_B,
    PADDED_SUMS,
    PANEL_SIDE,
    SPLIT_K_EDGE,
    Pattern,
    pattern_of,
    split_k_depth,
)
from search_spaces.matmul_v3.problem import MatmulV3Problem, sizes_sharing_key
from search_spaces.matmul_v3.tiling import IN_PIECES, IN_STRIPS, MatmulV3Tiling, Template
from search_spaces.rules import Rule, Severity, all_hold, range_rule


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


def serial_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    yield _slice_rule(tiling)
    # The kernel takes any value but 0 as 1.
    yield as_policy(range_rule("walk", "l2IterateOrder", tiling.l2_order, IN_STRIPS, IN_PIECES))
    if problem.bias and tiling.kernel == Template.SERIAL_SPLIT_K:
        yield Rule(
            "walk",
            tiling.l2_order == IN_STRIPS,
            lambda: "a bias needs l2IterateOrder=0: its offset does not follow the pieces of N",
        )


def deterministic_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    compiled = {
        "baseM": (tiling.base_m, SPLIT_K_EDGE),
        "baseN": (tiling.base_n, SPLIT_K_EDGE),
        "baseK": (tiling.base_k, split_k_depth(problem)),
    }
    for name, (value, size) in compiled.items():
        yield range_rule("compiled_block", name, value, size, size)._replace(
            severity=Severity.FAULT
        )
    yield _slice_rule(tiling)
    yield from _pattern_rules(problem, tiling)
    yield from _core_rules(problem, tiling)
    yield from _panel_tail_rules(problem, tiling)


def _pattern_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    def follows(pattern: Pattern) -> Column:
        return all_hold(a == b for a, b in zip(pattern_of(tiling), pattern, strict=True))

    def reason() -> str:
        return (
            "stepM, stepN, stepKa, depthA1, depthB1 and iterateOrder must be "
            f"{tuple(HOLD_A)} or {tuple(HOLD_B)}, got {tuple(pattern_of(tiling))}"
        )

    usual = follows(HOLD_A) | follows(HOLD_B)
    # A single base block has no order, and a device ran it with the other value.
    is_one_block = max(problem.m, problem.n) <= SPLIT_K_EDGE
    yield Rule("pattern", usual | (is_one_block & follows(HOLD_A._replace(order=0))), reason)
    yield Rule("pattern", usual, reason, Severity.POLICY)
    short_side = where(tiling.step_n == HOLD_B.step_n, tiling.core_n, tiling.core_m)
    yield range_rule("pattern", "the panel's short side", short_side, PANEL_SIDE, PANEL_SIDE)


def _core_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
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
    yield Rule(
        "one_core_sum",
        tiling.cores > 1,
        lambda: (
            "deterministic split-K needs at least 2 cores, and so 2 slices of K: with one buffer "
            "the vector cores convert its sums before they have arrived"
        ),
        Severity.FAULT,
    )


def _panel_tail_rules(problem: MatmulV3Problem, tiling: MatmulV3Tiling) -> Iterator[Rule]:
    """The kernel works in panels unless the long side equals its dimension exactly."""
    width = tiling.core_n
    in_panels = where(tiling.order == HOLD_A.order, width != problem.n, tiling.core_m != problem.m)
    padded = round_up((problem.n - 1) % width + 1, PADDED_SUMS)
    yield Rule(
        "panel_tail",
        implies(in_panels, padded <= width),
        lambda: (
            f"the last panel's rows are padded to {padded} sums, but singleCoreN={width} sizes "
            "each core's buffer, so they run into the next core's"
        ),
        Severity.FAULT,
    )
    if len(sharing := sizes_sharing_key(problem.n)) > 1:
        yield Rule(
            "panel_tail",
            width % PADDED_SUMS == 0,
            lambda: (
                f"one bank entry serves every N from {sharing[0]} to {sharing[-1]}, "
                f"so singleCoreN={width} must be a multiple of {PADDED_SUMS}"
            ),
            Severity.POLICY,
        )
