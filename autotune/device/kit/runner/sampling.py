"""What the two ways of timing share: the call to time, and how often to time it."""

from __future__ import annotations

from functools import cached_property, partial
from statistics import mean, stdev
from typing import Any, Callable, NamedTuple, Sequence

from .device import Device
from .operators import Call

SAMPLES_PER_BATCH = 10
_MOST_SAMPLES = 40
_STEADY_ERROR = 0.005  # Of the mean, as a share of it.
_WARM_UPS = 10


class TimingError(Exception):
    """No time could be read, through no fault of the tiling."""


def wants_more(samples_us: Sequence[float]) -> bool:
    """Noisy samples get further batches, which cost far less than a further process."""
    count = len(samples_us)
    if count >= _MOST_SAMPLES:
        return False
    return not count or stdev(samples_us) / count**0.5 > _STEADY_ERROR * mean(samples_us)


class Subject(NamedTuple):
    """A call that is ready to be timed."""

    launch: Callable[[], object]
    flush: Callable[[], object] | None  # Empties L2; None for a warm cache.


class Bench:
    def __init__(self, device: Device, l2_bytes: int) -> None:
        self._device, self._l2_bytes = device, l2_bytes

    @cached_property
    def _larger_than_l2(self) -> Any:
        return self._device.zeros((2 * self._l2_bytes,), "int8")

    def subject(self, call: Call, cache: str) -> Subject:
        shape, dtype = call.output_shape, call.output_dtype
        launch = partial(call.run, self._device.zeros(shape, dtype) if call.takes_output else None)
        return Subject(launch, self._larger_than_l2.zero_ if cache == "cold" else None)

    def warm_up(self, subject: Subject) -> None:
        for _ in range(_WARM_UPS):
            subject.launch()
        self._device.npu.synchronize()
