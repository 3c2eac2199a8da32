"""Every template that is correct for a problem, as families of legal tilings."""

from typing import Any

import numpy as np

from search_spaces.fields import refuse_unknown
from search_spaces.platforms import Platform
from search_spaces.rules import all_hold
from search_spaces.space import Family, Limits, row_count, take
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.record import decisions
from search_spaces.transpose.rules import rules
from search_spaces.transpose.templates import TEMPLATES


def space(
    problem: TransposeProblem, platform: Platform, baseline: Any, limits: Limits
) -> list[Family[Any]]:
    """A choice is a whole tiling, so there is nothing left to sweep."""
    names = [str(limits.pins["template"])] if "template" in limits.pins else list(TEMPLATES)
    refuse_unknown(names, TEMPLATES, "template")
    families = []
    for template in (TEMPLATES[name] for name in names if TEMPLATES[name].suits(problem)):
        for tilings in template.candidates(problem, platform, limits):
            legal = all_hold(rule.holds for rule in rules(problem, platform, tilings))
            if np.any(legal) and row_count(tilings):
                choices = take(tilings, legal)
                axes = tuple(
                    name for name in decisions(problem, platform, choices) if name != "template"
                )
                families.append(Family(name=template.name, choices=choices, axes=axes))
    return families


def core_shares(problem: TransposeProblem, platform: Platform, tiling: Any) -> list[float]:
    shares = [0.0] * platform.vector_cores
    for block, share in enumerate(TEMPLATES[tiling.template].shares(problem, tiling)):
        shares[block % platform.vector_cores] += share
    return shares
