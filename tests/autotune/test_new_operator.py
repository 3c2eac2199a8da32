"""An operator needs its own files and one registry row, and no edit to any other."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import SOC_950

PROJECT = Path(__file__).parents[2]
FILL = "fill:elements=1000000"


def test_a_toy_operator_is_tuned_stored_and_reported(tmp_path):
    def run(*arguments):
        options = ("--soc", SOC_950, "--db", tmp_path / "toy.db", "--json")
        command = [sys.executable, "-m", "tests.toy_operator", *arguments, *options]
        done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[0])

    tuned = run("tune", FILL)
    assert (tuned["verdict"], tuned["baseline"]["tiling"]) == ("clear", {"blockDim": 1})
    verified = run("verify", FILL)
    assert (verified["source"], verified["tiling"]) == ("tuned", tuned["best"]["tiling"])
    assert verified["ok"]
    assert run("report", "--out", tmp_path / "toy.html")["op"] == "fill"
    assert FILL in (tmp_path / "toy.html").read_text()
