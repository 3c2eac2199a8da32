"""A user's own rates, as `calibrate --out` writes them."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from cost.machine import Machine, bundled_rates, machine_for, rate_table
from search_spaces.errors import AutotuneError, ProblemError
from search_spaces.fields import read_field, read_integer, read_number, refuse_unknown
from search_spaces.platforms import Platform

_VERSION = 1
_LEAST_RATE, _GREATEST_RATE = 1e-9, 1e9


def rate_ceiling(name: str) -> float:
    """A share above 1 would let more work take less time, and void the search's bounds."""
    return 1.0 if rate_table()[name].get("share") else _GREATEST_RATE


def rates_text(rates_by_arch: Mapping[int, Mapping[str, float]]) -> str:
    return json.dumps({"version": _VERSION, "architectures": rates_by_arch}, indent=2)


def _checked(rates: object) -> dict[str, float]:
    if not isinstance(rates, dict):
        raise ProblemError("expected an object of rates")
    refuse_unknown(rates, rate_table(), "rate")
    numbers = {name: float(read_field(name, rate, read_number)) for name, rate in rates.items()}
    for name, rate in numbers.items():
        if not _LEAST_RATE <= rate <= rate_ceiling(name):
            raise ProblemError(
                f"{name} must be above 0 and up to {rate_ceiling(name):g}, got {rate}"
            )
    return numbers


def read_rates(path: Path) -> dict[int, dict[str, float]]:
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        if not (isinstance(content, dict) and isinstance(content.get("architectures"), dict)):
            raise ProblemError("it is not a file that `calibrate --out` wrote")
        if content.get("version") != _VERSION:
            raise ProblemError(f"expected version {_VERSION}, got {content.get('version')!r}")
        return {
            read_field("architecture", arch, read_integer): read_field(arch, rates, _checked)
            for arch, rates in content["architectures"].items()
        }
    except (OSError, ValueError, OverflowError) as error:
        reason = getattr(error, "strerror", error)
        raise AutotuneError(f"cannot read the rates file {path}: {reason}") from None


def machines_with(rates_file: Path | None) -> Callable[[Platform], Machine]:
    """A rate or an architecture that the file lacks keeps the bundled value."""
    if rates_file is None:
        return machine_for
    own = read_rates(rates_file)

    @cache
    def machine_of(platform: Platform) -> Machine:
        return Machine(platform, bundled_rates(platform.arch) | own.get(platform.arch, {}))

    return machine_of
