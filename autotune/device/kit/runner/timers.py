"""Two ways to take the device's own time of a call: the profiler, and pairs of events."""

from __future__ import annotations

import csv
import tempfile
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from .device import Device
from .manifest import Problem
from .operators import Call

SAMPLES = 10
_WARM_UPS = 10
_LAUNCHES_PER_WARM_SAMPLE = 10  # Spreads the cost of a pair of events.
_CUBE_SIDE = 16
# A blocker keeps the device busy: the side of a square product, and a number of launches.
_BLOCKERS = ((304, 1), (1072, 1), (2096, 1), (4144, 1), (4144, 4), (8240, 2), (8240, 16))
_US_PER_MS = 1000


class TimingError(Exception):
    """No time could be read, through no fault of the tiling."""


class Subject(NamedTuple):
    """A call that is ready to be timed."""

    launch: Callable[[], object]
    flush: Callable[[], object] | None  # Empties L2; None for a warm cache.


class Kernel(NamedTuple):
    type: str
    duration_us: float


class Timers:
    def __init__(self, device: Device, problems: Sequence[Problem], folder: Path) -> None:
        self._device, self._folder = device, folder
        self._l2_bytes = max((problem.l2_bytes for problem in problems), default=0)
        self._blocker = 0  # The shortest that has been long enough so far.
        self._blocker_operands: dict[int, Any] = {}
        self._marker_operands = [
            device.zeros(shape, "float16") for shape in _marker_shapes(problems)
        ]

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

    def mark(self) -> None:
        self._device.torch.mm(*self._marker_operands)

    @contextmanager
    def profile(self) -> Iterator[list[list[Kernel]]]:
        """Once the block ends, the list holds the kernels of each sample that was marked in it."""
        profiler = self._device.torch_npu.profiler
        samples: list[list[Kernel]] = []
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            session = profiler.profile(
                activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
                on_trace_ready=profiler.tensorboard_trace_handler(folder),
                record_shapes=True,
                experimental_config=profiler._ExperimentalConfig(
                    profiler_level=profiler.ProfilerLevel.Level1
                ),
            )
            # Not `with`: after a fault, closing the profile would wait on a dead device.
            session.__enter__()
            self.mark()  # The first row shows what a marker looks like.
            yield samples
            self._device.npu.synchronize()
            session.__exit__(None, None, None)
            samples += _marked_samples(Path(folder))

    def run_marked(self, subject: Subject) -> None:
        for _ in range(SAMPLES):
            if subject.flush:
                subject.flush()
            self.mark()
            subject.launch()
            self.mark()
        self._device.npu.synchronize()

    def event_sample_us(self, subject: Subject) -> float:
        """The launches queue up behind a long kernel, so the device never waits for Python."""
        launches = 1 if subject.flush else _LAUNCHES_PER_WARM_SAMPLE
        while self._blocker < len(_BLOCKERS):
            start, end = (self._device.npu.Event(enable_timing=True) for _ in range(2))
            self._block()
            (subject.flush or subject.launch)()  # Puts L2 back in the state that was asked for.
            start.record()
            for _ in range(launches):
                subject.launch()
            end.record()
            queued_in_time = not start.query()
            self._device.npu.synchronize()
            if queued_in_time:
                return float(start.elapsed_time(end)) * _US_PER_MS / launches
            self._blocker += 1
        raise TimingError("the host cannot queue launches ahead of the device")

    def _block(self) -> None:
        side, launches = _BLOCKERS[self._blocker]
        if side not in self._blocker_operands:
            self._blocker_operands[side] = self._device.zeros((side, side), "float16")
        for _ in range(launches):
            self._device.torch.mm(self._blocker_operands[side], self._blocker_operands[side])


def _marker_shapes(problems: Sequence[Problem]) -> list[tuple[int, int]]:
    """A tiny product that parts the samples in a profile, so it must look like no problem."""
    taken = [value for problem in problems for value in problem.fields.values()]
    depth = next(each for each in count(3 * _CUBE_SIDE, _CUBE_SIDE) if each not in taken)
    return [(_CUBE_SIDE, depth), (depth, _CUBE_SIDE)]


def _marked_samples(folder: Path) -> list[list[Kernel]]:
    """The profiler prints its errors instead of raising them, so there may be no table."""
    rows: list[dict[str, str]] = []
    for path in folder.rglob("kernel_details.csv"):
        rows += csv.DictReader(path.read_text("utf-8-sig", "replace").splitlines())
    try:
        rows.sort(key=lambda row: float(row["Start Time(us)"]))
        kernels = [Kernel(row["Type"], float(row["Duration(us)"])) for row in rows]
    except (KeyError, ValueError, TypeError) as error:
        raise TimingError(f"the profiler's table cannot be read: {error!r}") from None
    looks = [(row["Type"], row.get("Input Shapes")) for row in rows]
    markers = [place for place, look in enumerate(looks) if look == looks[0]][1:]
    return [kernels[before + 1 : after] for before, after in zip(markers[::2], markers[1::2])]
