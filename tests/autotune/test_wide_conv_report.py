"""A public bug report: CANN splits a wide, flat convolution by rows and channels."""

import pytest

import autotune
from tests.support import case_of

DIMS = ("batchDim", "hoDim", "woDim", "nDim", "groupDim")
VENDOR_FIX = {
    **{"mMode": 1, "hoDim": 8, "singleCoreHo": 1120, "hoL1": 1120, "kAL1": 576, "kBL1": 576},
    **{"nBL1": 64, "hoL0": 1024, "kL0": 32, "nL0": 64, "pBufferFlag": 7},
    **{"biasFullLoadFlag": 1, "fixpParamsFullLoadFlag": 1},
}


@pytest.fixture(scope="module")
def vendor_us():
    case = case_of(*autotune.load_workload("wide_conv_report"))
    return case.time_us(case.read(VENDOR_FIX))


def test_the_heuristic_gives_the_logged_split(cli, vendor_us):
    [line] = cli("tile", "wide_conv_report", "--heuristic", "--json").lines
    assert [line["tiling"][dim] for dim in DIMS] == [1, 2, 1, 4, 1]
    assert line["tiling"]["minCost"] == 10375
    assert line["time_us"] >= 1.4 * vendor_us


def test_tuning_finds_a_clear_winner_and_tile_serves_it(cli, vendor_us):
    [tuned] = cli("tune", "wide_conv_report", "--json").lines
    [served] = cli("tile", "wide_conv_report", "--json").lines
    assert tuned["verdict"] == "clear"
    assert tuned["best"]["time_us"] <= vendor_us
    assert (served["source"], served["tiling"]) == ("tuned", tuned["best"]["tiling"])


def test_pins_give_the_best_tiling_of_the_kind_asked_for(cli):
    pinned = ("tune", "wide_conv_report", "--json", "--pin", "mMode=1", "--pin", "hoDim=8")
    [found] = cli(*pinned).lines
    [reference] = cli(*pinned, "--sampler", "exhaustive").lines
    assert {"mMode": 1, "hoDim": 8}.items() <= found["best"]["tiling"].items()
    assert found["best"]["time_us"] == pytest.approx(reference["best"]["time_us"], rel=0.005)


@pytest.mark.parametrize(
    "pin", ["kL0=96", "hoL0=112", "hoL1=1280", "pBufferFlag=27", "nBL1=32", "kAL1=288"]
)
def test_a_pin_may_name_a_value_that_pruning_drops(cli, pin):
    name, value = pin.split("=")
    [found] = cli("tune", "wide_conv_report", "--json", "--pin", pin).lines
    assert found["best"]["tiling"][name] == int(value)
