from dataclasses import replace

import pytest

import autotune
from autotune.core.baselines import Incumbent
from autotune.core.judging import Docket, Policy
from autotune.core.verdicts import verdict_of
from autotune.search.options import search_options
from autotune.search.run import search
from results_db.facts import Baseline, Comparison
from results_db.repository import Knowledge
from tests.support import case_of

BASELINE = Baseline(source="heuristic", tiling={}, time_us=100.0)
WINNER = Comparison(tiling={}, time_us=80.0, least_speedup=1.2)
CASES = {
    "large_and_robust": (BASELINE, WINNER, "clear"),
    "small": (BASELINE, replace(WINNER, time_us=90.0), "marginal"),
    "fragile": (BASELINE, replace(WINNER, least_speedup=1.09), "marginal"),
    "approximate_baseline": (replace(BASELINE, approximate=True), WINNER, "marginal"),
    "unmodelled_baseline": (BASELINE, replace(WINNER, blind_spot="a kernel"), "marginal"),
    "tie": (BASELINE, replace(WINNER, time_us=100.0), "kept"),
    "no_winner": (BASELINE, None, "kept"),
    "slower_but_runs": (replace(BASELINE, fault="l1"), replace(WINNER, time_us=150.0), "repair"),
}


@pytest.mark.parametrize(("baseline", "winner", "verdict"), CASES.values(), ids=CASES)
def test_verdict(baseline, winner, verdict):
    assert verdict_of(baseline, winner, 1.15) == verdict


def served(case, result):
    return Docket(case, Incumbent(), Knowledge([result]), Policy()).served()


def test_a_result_of_an_older_model_is_judged_again():
    case = case_of(*autotune.load_workload("wide_conv_report"))
    fresh = search(case, Incumbent(), search_options())
    stale = replace(fresh, model="older", winner=replace(fresh.winner, time_us=0.001))
    assert served(case, stale).winner == fresh.winner

    overflowing = replace(fresh.winner, tiling=fresh.winner.tiling | {"kL0": 576})
    assert served(case, replace(stale, winner=overflowing)) is None
