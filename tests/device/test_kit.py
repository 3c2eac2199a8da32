"""From `tune` to `export`, through a kit's real processes and a stand-in for torch_npu."""

import shutil
import sys
from pathlib import Path

import pytest

from autotune.device.kit.runner.identity import Host, problems_for
from autotune.device.kit.runner.manifest import Kit, KitError
from results_db import Repository
from tests.support import SOC_950, write_lines

SOC = ("--soc", "Ascend910B3")


def products(*rows, **fields):
    lines = ({"op": "matmul_v3", "name": f"m{m}", "m": m, "n": 256, "k": 512} for m in rows)
    return write_lines(Path("layers.jsonl"), *(line | fields for line in lines))


def entry(kit, name, place):
    [problem] = [each for each in Kit.read(Path(kit)).problems if each.name == name]
    return problem.bank_lines[place]


def stored():
    with Repository("autotune.db") as repository:
        return {problem.name: known for problem, known in repository.contents()}


def statuses(known):
    return {run.status for run in known.measurements if not run.is_baseline}


def test_planted_behaviour_is_found_barred_or_reported(cli, host):
    layers = products(32, 48, 64, 80, 96, 112, 128, 144)
    cli("tune", layers, *SOC, "--write-candidates", "made", "--top", 2)
    kit = shutil.move("made", "moved elsewhere")
    plants = {"m32": 1.2, "m48": "wrong", "m64": "crash", "m80": "hang", "m96": "unwritten"}
    host.describe(
        entries={entry(kit, name, 2): does for name, does in plants.items()},
        problems={"112": "miss", "128": "MatMulV2"},
    )
    run = host.run(kit, "--timeout", "1.5")
    assert run.returncode == 0, run.stderr
    assert " left" in run.stderr
    imported = cli("import", f"{kit}/results.jsonl")
    assert imported.status == 0
    known = stored()
    assert {name: statuses(each) - {"ok"} for name, each in known.items()} == {
        **{"m32": set(), "m48": {"wrong"}, "m64": {"crash"}, "m80": {"timeout"}},
        **{"m96": {"wrong"}, "m112": {"miss"}, "m128": {"miss"}, "m144": set()},
    }
    assert "CANN runs MatMulV2 for this problem" in run.stderr
    assert [each.kernel for each in known["m128"].sightings] == ["MatMulV2"]
    timed = [each for each in known["m32"].measurements if not each.is_baseline]
    assert {(each.proof, each.cann, each.cache) for each in timed} == {("hit", "8.1.RC1", "cold")}

    lines = cli("tune", layers, *SOC, "--json").lines
    assert [line["name"] for line in lines if line["verdict"] == "measured"] == ["m32"]
    assert lines[0]["measured"]["speedup"] == pytest.approx(1.2, rel=0.01)
    assert lines[0]["measured"]["baseline_us"] == pytest.approx(30, rel=0.01)  # Warm, it takes 20.
    assert [line["reach"] for line in lines] == ["yes"] * 6 + ["no", "yes"]
    cli("export", "--format", "cann", "--out", "bank")
    [bank] = Path("bank").rglob("*_runtime_kb.json")
    exported = bank.read_text().splitlines()
    assert [entry(kit, name, 2) in exported for name in plants] == [True] + [False] * 4

    cli("import", f"{kit}/results.jsonl")
    assert stored() == known


def test_an_old_torch_npu_is_timed_with_events_and_resumes_after_sigkill(cli, host):
    layers = products(64, 48, 32, weight_sets=1, trans_b=True, bias=True, b_format="NZ")
    cli("tune", layers, *SOC, "--write-candidates", "kit", "--top", 1, "--cann", "8.1")
    order = [each.name for each in Kit.read(Path("kit")).problems]
    plants = zip(order, (1.25, "lose the device once", "kill the run once"), strict=True)
    host.describe(old=True, entries={entry("kit", name, 1): does for name, does in plants})
    assert host.run("kit").returncode == -9
    assert "was interrupted" in cli("import", "kit").err
    assert statuses(stored()[order[0]]) == {"ok"}
    resumed = host.run("kit")
    assert "core count not checked" in resumed.stdout
    assert resumed.returncode == 0
    cli("import", "kit")
    known = stored()
    assert [statuses(known[name]) for name in order] == [{"ok"}] * 3
    # Timed twice as a baseline and once as a candidate: the kill repeated nothing.
    assert host.trace.count({"label": int(order[1][1:]), "logged": False}) == 3
    runs = known[order[0]].measurements
    assert {(run.cache, run.proof) for run in runs} == {("warm", None), ("warm", "hit")}
    [line] = [each for each in cli("tune", layers, *SOC, "--json").lines if each["measured"]]
    times = line["measured"]["baseline_us"], line["measured"]["best_us"]
    assert times == pytest.approx((20, 16), rel=0.01)  # A launch takes the host 30.


def test_a_broken_device_blames_no_tiling(cli, host, monkeypatch):
    monkeypatch.setattr("autotune.device.kit.runner.rounds._RECOVERY_PAUSES_SECONDS", [0])
    arguments = ("tune", products(32), *SOC, "--top", 1)
    cli(*arguments, "--write-candidates", "kit")
    host.describe(entries={entry("kit", "m32", 1): "break the device"})
    run = cli(*arguments, "--measure", "npu")
    assert (run.status, statuses(stored()["m32"])) == (2, set())
    assert "no tiling is blamed" in run.err


WINDOW = {"cin": 16, "cout": 32, "win": 24, "kernel": 3, "pad": 1, "stride": 2}
QUANTISED = {"op": "quant_matmul", "n": 256, "k": 512}
CALLS = {
    SOC_950: [
        {"op": "conv2d", "hin": 20, "bias": True, **WINDOW},
        {"op": "conv3d_backprop_input", "hin": 22, **WINDOW},
        {"op": "conv3d_backprop_input", "hin": 24, "din": 4, **WINDOW},
    ],
    "Ascend910B3": [
        {"m": 32, "out_dtype": "float16", "bias": True, "b_format": "NZ", **QUANTISED},
        {"m": 48, "out_dtype": "bfloat16", "per_token": True, "trans_b": True, **QUANTISED},
        {"m": 64, "out_dtype": "int32", **QUANTISED},
        {"m": 80, "out_dtype": "int8", "per_channel": False, **QUANTISED},
    ],
}


@pytest.mark.parametrize(
    ("soc", "cores", "proof"), [(SOC_950, 32, "hit"), ("Ascend910B3", 20, "unproven")]
)
def test_every_operator_is_called_in_one_step(cli, host, soc, cores, proof):
    host.describe(soc=soc, cores=cores, cann="9.1.0")
    named = (line | {"name": str(place)} for place, line in enumerate(CALLS[soc]))
    layers = write_lines(Path("layers.jsonl"), *named)
    run = cli("tune", layers, "--soc", soc, "--measure", "npu", "--top", 1, "--json")
    assert (run.status, [line["verdict"] for line in run.lines]) == (0, ["kept"] * len(CALLS[soc]))
    for known in stored().values():
        [candidate] = [each for each in known.measurements if not each.is_baseline]
        assert (candidate.status, candidate.proof) == ("ok", proof)
    assert f"{2 * len(CALLS[soc])} rows are modelled" in cli("calibrate", "--check").out


def test_another_host_is_told_what_to_rerun(cli, host):
    cli("tune", products(32), *SOC, "--write-candidates", "kit", "--top", 1, "--cann", "8.1.RC1")
    host.describe(cores=16)
    run = host.run("kit")
    assert run.returncode == 2
    assert "with --soc Ascend910B3 --cores 16 --cann 8.1.RC1" in run.stderr
    assert not Path("kit/results.jsonl").exists()
    kit = Kit.read(Path("kit"))
    assert problems_for(kit, Host("Ascend910B3", None, "8.1.RC2")) == [0]
    with pytest.raises(KitError, match="--soc Ascend910B4"):
        problems_for(kit, Host("Ascend910B4", 20, None))
    with pytest.raises(KitError, match=r"--cann 8\.5\.0"):
        problems_for(kit, Host("Ascend910B3", 20, "8.5.0"))


def test_check_does_nothing_else_and_needs_torch_npu(cli, host, monkeypatch):
    cli("tune", products(32), *SOC, "--write-candidates", "kit", "--top", 1)
    assert "Ascend910B3, 20 cube cores, CANN 8.1.RC1" in host.run("kit", "--check").stdout
    assert (len(host.trace), Path("kit/work").exists()) == (1, False)
    monkeypatch.delenv("PYTHONPATH")
    run = host.run("kit")
    [line] = run.stderr.splitlines()
    assert (run.returncode, "torch_npu cannot be imported" in line) == (2, True)


def test_the_header_route_runs_the_users_command(cli, host, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    tune = ("tune", "matmul:m=300,n=700,k=900", *SOC, "--json")
    made = cli(*tune, "--write-candidates", "kit", "--top", 1)
    assert "needs `run.py --measure COMMAND`" in made.err
    assert "every problem needs `--measure COMMAND`" in host.run("kit").stderr
    script = "import os; print(50 + 50 * int(os.environ['AUTOTUNE_IS_BASELINE']))"
    assert host.run("kit", "--measure", f'{sys.executable} -S -c "{script}"').returncode == 0
    cli("import", "kit/results.jsonl")
    assert cli(*tune).lines[0]["measured"]["speedup"] == 2
