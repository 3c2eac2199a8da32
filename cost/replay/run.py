"""The chip that a walk runs on: its buffers, its tally of traffic, and the seeded data."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from cost.replay.errors import KernelFaultError, NotCoveredError, require_positive
from cost.replay.loops import Loop
from search_spaces.arithmetic import ceil_div
from search_spaces.platforms import Platform

T = TypeVar("T")
# An array when the run computes, else None.
Data: TypeAlias = Any

MAX_WALKED_ITERATIONS = 1_000_000  # After folding; a longer walk is not covered.
# Past any of these, the arithmetic is left out.
MAX_COMPUTED_ITERATIONS = 12_000
MAX_COMPUTED_ELEMENTS = 6_000_000  # Of all tensors.
MAX_COMPUTED_BYTES = 100_000_000  # Through all buffers.
# Sums of products of such integers are exact in float32, in any order.
LARGEST_VALUE = 3


class Moved(NamedTuple):
    bytes: int
    transfers: int


class Buffer:
    """An operand's place in one memory. Its doubles behave alike, so one stands for all."""

    __slots__ = ("capacity", "data", "label", "run")

    def __init__(self, run: "Run", label: str, capacity: int) -> None:
        self.run, self.label, self.capacity = run, label, capacity
        self.data: Data = None

    def fill(self, size: int, data: Data = None) -> None:
        """`size` is in bytes, padding included."""
        if size > self.capacity:
            raise KernelFaultError(f"{size} bytes overflow the {self.capacity} of {self.label}")
        self.run.buffered_bytes += size * self.run.repeats
        self.data = data


class Run:
    """One walk. Every core lays out its memories alike, so buffers are reserved once."""

    def __init__(self, platform: Platform, *, computes: bool) -> None:
        self.platform, self.computes = platform, computes
        self.remarks: list[str] = []  # Sentences that qualify a pass, without a full stop.
        self.repeats = 1  # How many alike iterations the current one stands for.
        self.buffered_bytes = 0
        self._iterations = self._walked = self._elements = 0
        self._core_repeats = 1
        self._traffic: list[dict[str, list[int]]] = []
        self._random = np.random.default_rng(0) if computes else None
        self._reserved: dict[str, int] = {}
        self._capacity = {
            "L1": platform.l1_bytes,
            "L0A": platform.l0a_bytes,
            "L0B": platform.l0b_bytes,
            "L0C": platform.l0c_bytes,
            "UB": platform.ub_bytes,
            "the bias table": platform.bias_table_bytes,
            "the scale table": platform.bias_table_bytes,
        }

    def reserve(self, memory: str, content: str, size: int, copies: int = 1) -> Buffer:
        needed = self._reserved[memory] = self._reserved.get(memory, 0) + size * copies
        if needed > self._capacity[memory]:
            raise KernelFaultError(
                f"{memory} overflows: with the {content} it holds {needed} bytes, "
                f"and it has {self._capacity[memory]}"
            )
        return Buffer(self, f"the {content} buffer in {memory}", size)

    def spend(self, iterations: int) -> None:
        """Call before building anything whose length the tiling decides."""
        self._walked += iterations
        if self._walked > MAX_WALKED_ITERATIONS and not self.computes:
            raise NotCoveredError(f"the walk takes more than {MAX_WALKED_ITERATIONS} iterations")

    def cut(self, span: range, step: int) -> list[range]:
        """Consecutive pieces, of which the last may be short."""
        if step < 1:
            require_positive({"a loop's step": step})
        stop = span.stop
        self.spend(max(0, ceil_div(stop - span.start, step)))
        return [range(start, min(start + step, stop)) for start in range(span.start, stop, step)]

    def each(self, loop: Loop[T]) -> Iterator[T]:
        """Every iteration if the run computes, else one of each kind. Do not `break` out."""
        outer = self.repeats
        self._iterations += outer * len(loop.items)
        if self.computes:
            yield from loop.items
            return
        self.spend(len(loop.folded))
        for item, count in loop.folded:
            self.repeats = outer * count
            yield item
        self.repeats = outer

    def each_core(self, shares: Loop[T]) -> Iterator[T]:
        """As `each`, with a fresh tally of traffic for every share."""
        for share in self.each(shares):
            self._core_repeats = self.repeats
            self._traffic.append({})
            yield share

    def move(self, tensor: str, size: int, transfers: int = 1) -> None:
        """Count bytes between global memory and the current core."""
        repeats = self.repeats // self._core_repeats
        tally = self._traffic[-1].setdefault(tensor, [0, 0])
        tally[0] += size * repeats
        tally[1] += transfers * repeats

    def busiest_traffic(self) -> dict[str, Moved]:
        """For each tensor, the tally of the core that moves most bytes of it."""
        return {tensor: Moved(*max(tallies)) for tensor, tallies in self._tallies().items()}

    def most_transfers(self) -> dict[str, int]:
        return {tensor: max(n for _, n in tallies) for tensor, tallies in self._tallies().items()}

    def _tallies(self) -> dict[str, list[list[int]]]:
        tensors = {tensor for core in self._traffic for tensor in core}
        return {each: [core[each] for core in self._traffic if each in core] for each in tensors}

    def seeded(self, *shape: int) -> Data:
        """An input of small integers."""
        self._elements += prod(shape)
        if self._random is None:
            return None
        values = self._random.integers(-LARGEST_VALUE, LARGEST_VALUE + 1, shape, np.int8)
        return values.astype(np.float32)

    def blank(self, *shape: int, dtype: type = np.float32) -> Data:
        """An output, in which no element equals anything until it is written."""
        self._elements += prod(shape)
        return np.full(shape, np.nan, dtype) if self.computes else None

    @property
    def is_small(self) -> bool:
        return (
            self._iterations <= MAX_COMPUTED_ITERATIONS
            and self._elements <= MAX_COMPUTED_ELEMENTS
            and self.buffered_bytes <= MAX_COMPUTED_BYTES
        )


def require_cores(launched: int, available: int) -> None:
    if not 1 <= launched <= available:
        raise KernelFaultError(f"the tiling needs {launched} cores, and the chip has {available}")


def compare(result: Data, reference: Data) -> None:
    wrong = np.flatnonzero(result != reference)
    if wrong.size:
        index: Sequence[Any] = np.unravel_index(wrong[0], result.shape)
        raise KernelFaultError(
            f"{wrong.size} outputs differ from the reference; output {list(map(int, index))} is "
            f"{result.flat[wrong[0]]:g} and should be {reference.flat[wrong[0]]:g}"
        )
