"""How well the model is known to match devices."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from cost.machine import Machine, bundled_rates

_NOTABLE_PERCENT = 3


class Evidence(NamedTuple):
    timings: int
    median_error_percent: int
    with_fixed_cost_percent: int  # The same, if each data set is allowed a fixed cost of its own.
    ranking: str


@cache
def evidence_for(op: str) -> dict[int, Evidence]:
    """By architecture, from an optional `accuracy.toml` in the folder of the operator's model.

    A test recomputes the figures from the published timings; docs/accuracy.md gives the method.
    """
    path = files("cost.models") / op / "accuracy.toml"
    table = tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}
    return {int(arch): Evidence(**row) for arch, row in table.items()}


def statement(op: str, machine: Machine) -> str:
    """One line for the reader of a modelled time."""
    arch = machine.platform.arch
    if machine.rates != bundled_rates(arch):
        return "your own rates are in use; `calibrate --check --rates` gives their accuracy"
    if (evidence := evidence_for(op).get(arch)) is None:
        return "unvalidated: there is no timing of this operator on this architecture"
    raw, shifted = evidence.median_error_percent, evidence.with_fixed_cost_percent
    aside = (
        f", or {shifted}% without their timing overhead"
        if raw - shifted >= _NOTABLE_PERCENT
        else ""
    )
    return (
        f"median error {raw}% on the {evidence.timings} published timings that it was fitted to"
        f"{aside}; {evidence.ranking}"
    )
