"""The rules of a tiling's own template, and those that bind every template."""

from collections.abc import Iterator
from typing import Any

from search_spaces.launch import consistency_rules
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, Severity, range_rule
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates import TEMPLATES

RULE_TITLES = {
    "template": "Suitable template",
    "cut_axes": "Cut axes",
    "factor": "Cut sizes",
    "align": "Whole squares",
    "ub": "UB capacity",
    "index": "Index buffer capacity",
    "bursts": "Burst count",
    "share": "Core share",
    "cores": "Core count",
    "consistent": "Consistent fields",
    "one_wave": "One wave of blocks",
    "proven_arch": "Template proven on this chip",
}


def _all_rules(problem: TransposeProblem, platform: Platform, tiling: Any) -> Iterator[Rule]:
    template, cores = TEMPLATES[tiling.template], platform.vector_cores
    yield Rule(
        "template",
        template.suits(problem),
        lambda: (
            f"{template.name} needs {template.needs}; this reduces to shape {list(problem.shape)} "
            f"and perm {list(problem.perm)}, with {problem.element_bytes}-byte elements"
        ),
    )
    yield from consistency_rules(tiling.misstated)
    yield from template.rules(problem, platform, tiling)
    blocks = template.blocks(problem, tiling)
    spare = template.spare_blocks(problem, platform)
    yield range_rule("cores", "blockDim", blocks, 1, cores + spare)
    if spare:
        yield range_rule("one_wave", "blockDim", blocks, 1, cores)._replace(
            severity=Severity.POLICY
        )


def rules(problem: TransposeProblem, platform: Platform, tiling: Any) -> Iterator[Rule]:
    """No bank format adds limits of its own here, so whatever is illegal is a fault."""
    for rule in _all_rules(problem, platform, tiling):
        yield rule if rule.severity is Severity.POLICY else rule._replace(severity=Severity.FAULT)
