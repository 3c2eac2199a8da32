import numpy as np
import pytest

from tests.cost.replay.support import modelled_traffic
from tests.search_spaces.test_quant_matmul import NZ, RECORD, TOKENS, line
from tests.support import case_of


def breakdown(problem, **changes):
    case = case_of(problem)
    return case.breakdown(case.read(RECORD | changes))


@pytest.mark.parametrize("scaling", [{}, TOKENS])
def test_an_operand_that_spans_k_is_read_once(scaling):
    case = case_of(line(128, 2048, 1024, **scaling))
    passing, staying = (modelled_traffic(case, case.read(RECORD | {"k_al1": k})) for k in (8, 32))
    assert (passing["A"], staying["A"]) == ((4 * 128 * 1024, 16), (128 * 1024, 1))


def test_only_a_mixed_problem_stores_sums_and_uses_a_vector_core():
    for scaling, element_bytes in ({"out_dtype": "int8"}, 1), ({}, 2), (TOKENS, 4):
        case = case_of(line(256, 512, 1024, **scaling))
        assert modelled_traffic(case, case.read(RECORD))["C"] == (128 * 128 * element_bytes, 1)
        assert ("vector" in case.breakdown(case.read(RECORD)).pipes_us) == (scaling is TOKENS)


def test_the_vector_core_bounds_a_shallow_product_and_hides_behind_a_deep_one():
    def slowdown(k):
        plain, mixed = (line(256, 16384, k, **NZ, **scaling) for scaling in ({}, TOKENS))
        plan = {"n_dim": 8, "db_l0c": 2}
        return breakdown(mixed, **plan).time_us / breakdown(plain, **plan).time_us

    assert breakdown(line(256, 16384, 64, **TOKENS)).bottleneck == "vector"
    assert slowdown(64) > 1.5
    assert 1 < slowdown(4000) < 1.1


def test_a_listed_bfloat16_layer_scales_only_after_its_last_block():
    listed, neighbour = (line(128, 2560, k, out_dtype="bfloat16") for k in (8192, 8191))
    late_us = []
    for case in map(case_of, (listed, neighbour)):
        [after_the_cube] = case.work(case.read(RECORD)).serial
        late_us.append(after_the_cube.time(case.machine).elapsed_us)
    assert late_us[0] > 2 * late_us[1]


def test_the_model_agrees_with_the_direction_of_the_vendors_entries(shared_lines):
    speedups = []
    for vector in shared_lines("golden/quant_matmul_tuned.jsonl"):
        if vector.get("reachable", True):
            case = case_of(vector)
            before, after = (case.time_us(case.read(vector[n])) for n in ("heuristic", "tuned"))
            speedups.append(round(before / after, 9))
    assert np.mean(np.greater_equal(speedups, 1)) >= 0.70
    assert np.mean(np.greater(speedups, 1.01)) >= 0.25
