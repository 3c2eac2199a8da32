"""The command line with one more operator, whose files stand in the folders beside this one."""

from importlib import import_module
from pathlib import Path

from autotune.cli import main
from search_spaces.registry import OPERATORS, Registration

OPERATORS["fill"] = Registration()
for package in ("search_spaces", "cost.models", "cost.replay", "results_db.header"):
    import_module(package).__path__.append(str(Path(__file__).with_name(package)))
main()
