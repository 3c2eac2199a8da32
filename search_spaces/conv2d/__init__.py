"""Conv2DV2 and ExtendConv2D, as CANN release 2026.08 tiles them."""

from collections.abc import Iterator

from search_spaces.conv2d.heuristic import heuristic
from search_spaces.conv2d.problem import SHORTHANDS, Conv2dProblem, normalise
from search_spaces.conv2d.record import DECISION_NAMES, decisions, from_record, to_record
from search_spaces.conv2d.rules import RULE_TITLES, rules
from search_spaces.conv2d.space import space
from search_spaces.conv2d.tiling import Conv2dTiling, core_shares
from search_spaces.operator import Operator
from search_spaces.platforms import ARCH_950, ARCH_MC62, Platform
from search_spaces.rules import Rule, Severity


def _rules(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Iterator[Rule]:
    """CANN's own choice now and then breaks `dw-rows`. It stays legal, but cannot be a winner."""
    for rule in rules(problem, platform, tiling):
        broken = rule.name == "dw-rows" and rule.holds is False
        excused = broken and tiling == heuristic(problem, platform).tiling
        yield rule._replace(severity=Severity.POLICY) if excused else rule


OPERATOR = Operator(
    name="conv2d",
    route="bank",
    archs=frozenset({ARCH_950, ARCH_MC62}),
    problem_type=Conv2dProblem,
    normalise=normalise,
    heuristic=heuristic,
    rules=_rules,
    rule_titles=RULE_TITLES,
    space=space,
    to_record=to_record,
    from_record=from_record,
    decision_names=DECISION_NAMES,
    decisions=decisions,
    core_shares=core_shares,
    shorthands=SHORTHANDS,
)
