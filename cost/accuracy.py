"""How well the model is known to match devices."""

from typing import NamedTuple

from cost.machine import Machine, bundled_rates
from search_spaces.platforms import ARCH_910B, ARCH_950


class Evidence(NamedTuple):
    timings: int
    median_error_percent: int  # With one fixed cost allowed for each dataset and SoC.
    ranking: str


# A test recomputes the figures from the published timings; docs/accuracy.md gives the method.
EVIDENCE = {
    ("matmul_v3", ARCH_910B): Evidence(1083, 8, "it often misorders tilings that are close"),
    ("matmul", ARCH_910B): Evidence(548, 6, "it often misorders tilings that are close"),
    ("matmul", ARCH_950): Evidence(16, 13, "its order of tilings is unvalidated"),
    ("conv2d", ARCH_950): Evidence(26, 5, "its order of tilings is unvalidated"),
    ("transpose", ARCH_950): Evidence(16, 7, "its order of tilings is unvalidated"),
}


def statement(op: str, machine: Machine) -> str:
    """One line for the reader of a modelled time."""
    arch = machine.platform.arch
    if machine.rates != bundled_rates(arch):
        return "your own rates are in use; `calibrate --check --rates` gives their accuracy"
    if (evidence := EVIDENCE.get((op, arch))) is None:
        return "unvalidated: there is no timing of this operator on this architecture"
    return (
        f"median error {evidence.median_error_percent}% on the {evidence.timings} published "
        f"timings that it was fitted to; {evidence.ranking}"
    )
