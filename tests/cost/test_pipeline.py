from dataclasses import replace

import numpy as np
import pytest

from cost import pipeline
from cost.cube import CubeSteps
from cost.machine import Machine, machine_for, rate_table
from cost.work import GM_TO_L1, L0C_TO_GM, Overlap, Traffic, Work
from search_spaces.platforms import load_platform
from tests.support import SOC_950

REAL = machine_for(load_platform(SOC_950))
# One byte or one cube block a cycle, a thousand cycles a microsecond, and no fixed costs.
ROUND = Machine(
    replace(REAL.platform, clock_mhz=1000),
    dict.fromkeys(REAL.rates, 0.0)
    | {name: 1.0 for name in REAL.rates if "bytes_per" in name or name == "gm_efficiency"}
    | {"cube_macs_per_cycle": 4096.0},
)


def work(load_overlap, store_overlap=Overlap.FULL, gm_bytes=0):
    """Four loads of 1 us, 10 us of products, and two stores of 1 us."""
    return Work(
        cores=1,
        loads=(Traffic("input", GM_TO_L1, 4000, 4, 4, load_overlap),),
        compute=CubeSteps("float16", 4096 * 10_000, 1, 0, 0, 0, 1.0),
        store=Traffic("output", L0C_TO_GM, 2000, 2, 2, store_overlap),
        gm_bytes=gm_bytes,
    )


CASES = {
    "doubled_buffers_show_fill_and_drain": (work(Overlap.FULL), 12),
    "a_single_load_buffer_adds_every_load": (work(Overlap.NONE), 15),
    "single_buffers_add_everything": (work(Overlap.NONE, Overlap.NONE), 16),
    "gm_is_a_floor": (work(Overlap.FULL, gm_bytes=32e6), 20),
}


@pytest.mark.parametrize(("given", "expected_us"), CASES.values(), ids=CASES)
def test_time_worked_by_hand(given, expected_us):
    assert pipeline.time_us(ROUND, given) == pytest.approx(expected_us)


def test_the_busiest_pipe_is_the_bottleneck():
    breakdown = pipeline.breakdown(ROUND, work(Overlap.FULL))
    assert breakdown.bottleneck == "cube"
    assert breakdown.pipes_us["mte2"] == pytest.approx(4)


def test_moving_every_rate_at_once_equals_moving_each_alone():
    given = work(Overlap.FULL, Overlap.PIECEWISE)
    together = pipeline.time_us(REAL.with_each_rate_moved(0.3), given)
    moves = [
        {name: np.clip(rate * factor, *REAL.rate_range(name))}
        for factor in (0.7, 1.3)
        for name, rate in REAL.rates.items()
    ]
    alone = [pipeline.time_us(replace(REAL, rates=REAL.rates | move), given) for move in moves]
    assert together.tolist()[: len(alone)] == pytest.approx(alone)


@pytest.mark.parametrize("soc", [SOC_950, "Ascend910B2", "Ascend310P3", "MC62CM12AA"])
def test_a_moved_rate_stays_in_its_range_and_a_guessed_one_reaches_both_ends(soc):
    machine = machine_for(load_platform(soc))
    moved = machine.with_each_rate_moved(0.3).rates
    assert moved["piecewise_overlap"].max() == 1
    for name, row in rate_table().items():
        least, most = machine.rate_range(name)
        assert least <= moved[name].min() <= moved[name].max() <= most, name
        if row.get("guessed"):
            assert (moved[name].min(), moved[name].max()) == (least, most)


def test_a_link_slows_evenly_as_the_cores_fill():
    machine = replace(ROUND, rates={**ROUND.rates, "l2_bytes_per_core_cycle": 0.5})
    cores = np.array([0.25, 0.5, 1]) * machine.platform.cube_cores
    given = work(Overlap.NONE)._replace(cores=cores)
    # Four loads and the last store show, each of 1 us on one core alone.
    assert pipeline.time_us(machine, given) == pytest.approx(10 + 5 * np.array([1.25, 1.5, 2]))


def with_load(**changes):
    given = work(Overlap.FULL)
    return given._replace(loads=(given.loads[0]._replace(**changes),))


def test_a_restart_shows_a_share_of_one_load():
    machine = replace(ROUND, rates={**ROUND.rates, "restart_loss": 0.5})
    assert pipeline.time_us(machine, with_load(restarts=3)) == pytest.approx(12 + 1.5)


def test_cold_bytes_slow_the_fill_and_then_hide_like_any_load():
    machine = replace(ROUND, rates={**ROUND.rates, "miss_cycles_per_byte": 1.0})
    breakdown = pipeline.breakdown(machine, with_load(cold_bytes=4000))
    assert (breakdown.time_us, breakdown.pipes_us["mte2"]) == pytest.approx((12 + 1, 8))
