import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

STAND_INS = Path(__file__).with_name("stand_ins")


class StandInHost:
    """An NPU host, with the stand-ins for torch and torch_npu on its path."""

    def __init__(self, settings):
        self._settings = settings
        self.describe()

    def describe(self, **changes):
        host = {"soc": "Ascend910B3", "cores": 20, "cann": "8.1.RC1"}
        self._settings.write_text(json.dumps(host | changes))

    def run(self, kit, *options):
        command = [sys.executable, Path(kit, "run.py"), *options]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    @property
    def trace(self):
        lines = self._settings.with_suffix(".trace").read_text().splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def host(tmp_path, monkeypatch):
    folders = (str(STAND_INS / name) for name in ("npu", "torch"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))
    monkeypatch.setenv("STAND_IN_NPU", str(tmp_path / "npu.json"))
    # Starting threads or compiling the kit again would double the cost of each process.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return StandInHost(tmp_path / "npu.json")
