import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support import SHARED, Result, run_cli, unavailable

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failing search would take minutes.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared() -> Path:
    """The vendor's reference data, which cannot be shipped with the project."""
    if not SHARED.is_dir():
        unavailable(f"the reference data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def shared_lines(shared):
    return lambda name: [json.loads(line) for line in (shared / name).read_text().splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AUTOTUNE_DB", raising=False)
    monkeypatch.delenv("AUTOTUNE_TRACEBACK", raising=False)

    def run(*arguments) -> Result:
        status = run_cli(monkeypatch, arguments)
        return Result(status, *capsys.readouterr())

    return run
