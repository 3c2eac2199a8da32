"""Whether CANN will read a bank entry for a problem."""

from typing import Literal, NamedTuple

ReachLevel = Literal["yes", "likely", "unknown", "unlikely", "no"]


class Reach(NamedTuple):
    level: ReachLevel
    reason: str
    kernel: str | None = None  # For an operator whose calls CANN may give to another kernel.
