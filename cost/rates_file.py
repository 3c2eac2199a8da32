"""A user's own rates, as `calibrate --out` writes them."""

from collections.abc import Callable
from pathlib import Path

from cost.machine import Machine, machine_for
from search_spaces.platforms import Platform


def machines_with(rates_file: Path | None) -> Callable[[Platform], Machine]:
    return machine_for
