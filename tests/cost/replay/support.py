"""Helpers for the replay tests of every operator."""

import numpy as np

from autotune.baselines import Incumbent, cost_baseline
from cost.replay import replay
from search_spaces.rules import all_hold
from search_spaces.space import SWEEP_RANK, Limits, pick, row_count, shape_of, take
from tests.support import case_of


def replay_of(case, tiling, **options):
    return replay(case.op, case.problem, case.platform, tiling, **options)


def legal_tilings(case, seed, per_family=2):
    """The heuristic's tiling if it is legal, and random legal cells of each family."""
    random = np.random.default_rng(seed)
    baseline = cost_baseline(case, Incumbent())[1]
    if baseline is not None and case.judge(baseline).legal:
        yield baseline
    for family in case.operator.space(case.problem, case.platform, baseline, Limits()):
        if not (choices := row_count(family.choices)):
            continue
        sweep = family.sweep(take(family.choices, random.integers(choices, size=4)))
        shape = np.broadcast_shapes(shape_of(*sweep.tilings), (1,) * SWEEP_RANK)
        rules = case.operator.rules(case.problem, case.platform, sweep.tilings)
        allowed = all_hold([*sweep.viable, *(rule.holds for rule in rules)])
        cells = np.argwhere(np.broadcast_to(allowed, shape))
        for cell in random.permutation(cells)[:per_family]:
            yield pick(sweep.tilings, tuple(cell.tolist()))


def modelled_traffic(case, tiling):
    """{tensor: (bytes, transfers)}, for the tensors that move."""
    work = case.work(tiling)
    moving = (each for each in (*work.loads, work.store) if each.bytes or each.transfers)
    return {each.tensor: (float(each.bytes), float(each.transfers)) for each in moving}


def assert_only_breach_fails(line, record, rule, expected):
    """The record breaks this rule alone, and replay finds the fault without the rules."""
    case = case_of(line)
    tiling = case.read(record)
    assert set(case.judge(tiling).violations) == {rule}
    result = replay_of(case, tiling)
    assert result.ok is False, result.reason
    assert expected in result.reason
