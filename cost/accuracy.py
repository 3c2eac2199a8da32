"""How well the model is known to match devices."""

from cost.machine import Machine


def statement(op: str, machine: Machine) -> str:
    """One line for the reader of a modelled time."""
    return "unvalidated"
