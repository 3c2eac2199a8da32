"""What a user could get from CANN without tuning, by leaving out the call to SetShape."""

from dataclasses import replace
from functools import lru_cache

from search_spaces.errors import HeuristicError
from search_spaces.matmul.api_rules import CALLERS_RULES, rules
from search_spaces.matmul.heuristic import heuristic
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.matmul.tiling import MatmulTiling, cores_to_launch
from search_spaces.platforms import Platform
from search_spaces.rules import judge


def alternatives(problem: MatmulProblem, platform: Platform) -> dict[str, MatmulTiling]:
    tiling = _without_set_shape(problem, platform)
    return {"org_only": tiling} if tiling else {}


@lru_cache(maxsize=64)
def _without_set_shape(problem: MatmulProblem, platform: Platform) -> MatmulTiling | None:
    """None unless it is legal and keeps to the user's setters."""
    is_part = problem.original_shape[:2] != (problem.m, problem.n)
    if problem.org_only or is_part or problem.single_shape:
        return None
    try:
        tiling = heuristic(replace(problem, org_only=True), platform).tiling
    except HeuristicError:
        return None
    tiling = _trimmed(problem, platform, tiling)
    judgement = judge(rules(problem, platform, tiling))
    return tiling if judgement.legal and CALLERS_RULES.isdisjoint(judgement.advisories) else None


def _trimmed(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> MatmulTiling:
    """Without the extents beyond the matrix and the idle cores, none of which do any work."""
    inside = tiling._replace(
        core_m=min(tiling.core_m, problem.m), core_n=min(tiling.core_n, problem.n)
    )
    needed = cores_to_launch(problem, geometry(problem, platform), inside)
    return inside._replace(cores=min(tiling.cores, needed))
