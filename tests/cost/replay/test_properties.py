"""What must hold for the replay of every operator."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search_spaces.errors import AutotuneError
from tests.cost.replay.support import legal_tilings, modelled_traffic, replay_of
from tests.operators import ENROLLED
from tests.support import case_of

pytestmark = pytest.mark.parametrize("op", ENROLLED)
TRAFFIC_TOLERANCE = 0.05


def draw_tilings(data, op, per_family):
    case = case_of(data.draw(ENROLLED[op].small_lines()))
    return case, list(legal_tilings(case, data.draw(st.integers(0, 99)), per_family))


@settings(max_examples=15)
@given(data=st.data())
def test_legal_tilings_replay_correctly_and_folding_changes_no_count(op, data):
    case, tilings = draw_tilings(data, op, per_family=1)
    for tiling in tilings:
        result = replay_of(case, tiling)
        assert result.ok, (result.reason, case.write(tiling))
        assert result.traffic == replay_of(case, tiling, arithmetic=False).traffic


@settings(max_examples=40)
@given(data=st.data())
def test_the_cost_model_counts_the_traffic_that_replay_does(op, data):
    case, tilings = draw_tilings(data, op, per_family=3)
    for tiling in tilings:
        result = replay_of(case, tiling, arithmetic=False)
        assert result.ok, (result.reason, case.write(tiling))
        modelled = modelled_traffic(case, tiling)
        for tensor in {*modelled, *result.traffic}:
            size, transfers = result.traffic.get(tensor, (0, 0))
            # The core that moves most bytes need not be the one that makes most transfers.
            busiest = (size, transfers), (size, result.most_transfers.get(tensor, 0))
            counted = [pytest.approx(each, rel=TRAFFIC_TOLERANCE) for each in busiest]
            assert modelled.get(tensor, (0, 0)) in counted, (tensor, case.write(tiling))


@settings(max_examples=6)
@given(data=st.data())
def test_absurd_fields_get_an_answer(op, data):
    case, tilings = draw_tilings(data, op, per_family=1)
    for record in map(case.write, tilings[:1]):
        for name in (name for name, value in record.items() if isinstance(value, int)):
            for value in (-1, 0, 1, 2**31 - 1):
                try:
                    tiling = case.read(record | {name: value})
                except AutotuneError:
                    continue
                result = replay_of(case, tiling, arithmetic=False)
                assert result.reason.endswith(".")
                assert result.ok is not False or not case.judge(tiling).legal, (name, value)
