"""Whether CANN has a kernel for a record's template, for this problem and for all of its key."""

from collections.abc import Iterator
from dataclasses import replace

from search_spaces.matmul_v3.problem import MatmulV3Problem, sizes_sharing_key
from search_spaces.matmul_v3.repacking import repacking
from search_spaces.matmul_v3.tiling import MatmulV3Tiling, Template
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, Severity

WINNING_TEMPLATES = (
    Template.BASE,
    Template.SERIAL_SPLIT_K,
    Template.DETERMINISTIC_SPLIT_K,
    Template.ATOMIC_SPLIT_K,
)
_REFUSED_BY_BANKS = (Template.SERIAL_HOLDING_B, Template.SERIAL_OWN_LOADS)
_ONLY_WITHOUT_REPACKING = (Template.ATOMIC_SPLIT_K, Template.BASE_STAGGERED)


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


def template_rules(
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
    if needs is None and kernel in _ONLY_WITHOUT_REPACKING:
        yield Rule(
            "template",
            not any(repacking(each, platform).either for each in _sharing_key(problem)),
            lambda: (
                f"{field} has no kernel for repacked operands, and CANN repacks them for another "
                "problem with this bank key, which omits hf32 and rounds M and N up to 16"
            ),
            Severity.POLICY,
        )


def _sharing_key(problem: MatmulV3Problem) -> Iterator[MatmulV3Problem]:
    """M bears on A alone and N on B, so they need not vary together."""
    for hf32 in {False, problem.is_float32}:
        yield from (replace(problem, hf32=hf32, m=m) for m in sizes_sharing_key(problem.m))
        yield from (replace(problem, hf32=hf32, n=n) for n in sizes_sharing_key(problem.n))
