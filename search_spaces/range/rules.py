"""What the Range kernel needs of a tiling."""

from collections.abc import Iterator

from search_spaces.arithmetic import BLOCK_BYTES, Column, round_up
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.launch import consistency_rules
from search_spaces.platforms import Platform
from search_spaces.range.problem import RangeProblem
from search_spaces.range.tiling import GRANULE, RangeTiling, used_cores, vendor_tiling
from search_spaces.rules import Rule, Severity, buffer_rule, range_rule

RULE_TITLES = {
    "share": "Core share",
    "cores": "Core count",
    "step": "Step size",
    "ub": "UB capacity",
    "consistent": "Consistent fields",
    "same_values": "Unchanged values",
}
_FLOAT32_BYTES = 4
_BUFFER_GRANULE = 8
_EXACT_INDICES = 2**24  # float32 holds every whole number up to here.


def ub_bytes(problem: RangeProblem, step: Column) -> Column:
    """The ramp and two outputs; floats add two index buffers, and 16-bit ones an accumulator."""
    elements, element_bytes = round_up(step, _BUFFER_GRANULE), DTYPE_BYTES[problem.dtype]
    outputs = 2 * round_up(elements * element_bytes, BLOCK_BYTES)
    if problem.is_integral:
        return outputs + elements * element_bytes
    return outputs + elements * _FLOAT32_BYTES * (3 if problem.dtype == "float32" else 4)


def _same_values(problem: RangeProblem, vendor: RangeTiling, tiling: RangeTiling) -> Rule:
    """A step's first index is rounded to float32, so steps must start where that is exact."""
    if problem.elements <= _EXACT_INDICES * GRANULE:
        holds = (tiling.core_elements % GRANULE == 0) & (tiling.step_limit % GRANULE == 0)
        needed = f"multiples of {GRANULE}"
    else:
        holds = (tiling.core_elements == vendor.core_elements) & (tiling.step == vendor.step)
        needed = f"CANN's {vendor.core_elements} and {vendor.step_limit}"
    return Rule(
        "same_values",
        holds,
        lambda: (
            f"numOfPerCore={tiling.core_elements} and ubOneLoopNum={tiling.step_limit} must be "
            f"{needed}, or {problem.elements} floating values round differently"
        ),
        Severity.POLICY,
    )


def rules(problem: RangeProblem, platform: Platform, tiling: RangeTiling) -> Iterator[Rule]:
    elements, vendor = problem.elements, vendor_tiling(problem, platform)
    largest_share = max(elements, vendor.core_elements)  # On one core CANN rounds past the end.
    for rule in (
        range_rule("share", "numOfPerCore", tiling.core_elements, min(elements, 1), largest_share),
        range_rule("cores", "usedCoreNum", used_cores(problem, tiling), 1, platform.vector_cores),
        Rule("step", tiling.step_limit >= 1, lambda: "ubOneLoopNum must be at least 1, got 0"),
    ):
        yield rule._replace(severity=Severity.FAULT)
    yield buffer_rule("ub", "UB", ub_bytes(problem, tiling.step), platform.ub_bytes)
    yield from consistency_rules(tiling.misstated)
    if not problem.is_integral and elements > _EXACT_INDICES:
        yield _same_values(problem, vendor, tiling)
