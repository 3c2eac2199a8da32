"""Timing with events. Launches queue behind a blocker, so the device never waits for Python."""

from __future__ import annotations

import time
from itertools import product
from typing import Any

from .device import Device
from .sampling import SAMPLES_PER_BATCH, Subject, TimingError

_LAUNCHES_PER_WARM_SAMPLE = 10  # Spreads the cost of a pair of events.
# From short to long: the side of a square product, and its number of launches.
_BLOCKERS = tuple(product((304, 1072, 2096, 4144), (1, 4, 16)))
_WAITING_LAUNCH_SECONDS = 0.1  # A launch this slow has waited for its kernel.
_US_PER_MS = 1000


class EventTimer:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._operands: dict[int, Any] = {}
        self._blockers = _BLOCKERS  # Less those that have proved too short.
        self._launches_wait = False

    def queued_batch_us(self, subject: Subject) -> list[float] | None:
        """None if no blocker lets the host get ahead of the device."""
        blockers = self._blockers
        samples_us: list[float] = []
        while len(samples_us) < SAMPLES_PER_BATCH:
            if not blockers or self._launches_wait:
                return None
            launch_seconds = self._block(*blockers[0])
            time_us, was_queued = self._sample(subject)
            if was_queued:
                samples_us.append(time_us)
            else:
                blockers = blockers[1:]
                self._launches_wait = launch_seconds > _WAITING_LAUNCH_SECONDS
        self._blockers = blockers
        return samples_us

    def unqueued_batch_us(self, subject: Subject) -> list[float]:
        """These include any time that the device waits for the host."""
        return [self._sample(subject)[0] for _ in range(SAMPLES_PER_BATCH)]

    def _sample(self, subject: Subject) -> tuple[float, bool]:
        """The time of one launch, and whether all were queued before the device began."""
        launches = 1 if subject.flush else _LAUNCHES_PER_WARM_SAMPLE
        start, end = (self._device.npu.Event(enable_timing=True) for _ in range(2))
        (subject.flush or subject.launch)()  # Puts L2 back in the state that was asked for.
        start.record()
        for _ in range(launches):
            subject.launch()
        end.record()
        was_queued = not start.query()
        self._device.npu.synchronize()
        if (elapsed_ms := float(start.elapsed_time(end))) <= 0:
            raise TimingError("the events gave no time")
        return elapsed_ms * _US_PER_MS / launches, was_queued

    def _block(self, side: int, launches: int) -> float:
        """Keeps the device busy. Returns the host's seconds for each launch."""
        multiply = self._device.torch.mm
        if (square := self._operands.get(side)) is None:
            square = self._operands[side] = self._device.zeros((side, side), "float16")
            multiply(square, square)  # The first launch also loads the kernel.
            self._device.npu.synchronize()
        started_at = time.monotonic()
        for _ in range(launches):
            multiply(square, square)
        return (time.monotonic() - started_at) / launches
