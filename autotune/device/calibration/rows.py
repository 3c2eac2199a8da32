"""A row of measured time: a workload line with `time_us` and the circumstances of the run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from autotune.core.case import Case
from autotune.device.calibration.tilings import best_tiling, completed_tiling
from autotune.workload.entry import Entry, Rejection, read_entry
from autotune.workload.expansion import RawLine
from autotune.workload.json_files import json_items
from autotune.workload.streams import Source, plain_read_errors
from cost import pipeline
from cost.calibration import matmul
from cost.calibration.timings import Timing
from cost.machine import Machine
from cost.work import Work
from search_spaces.errors import AutotuneError, ProblemError
from search_spaces.fields import (
    Record,
    field_readers,
    problem_fields,
    read_field,
    read_flag,
    read_integer,
    read_number,
    require_within,
)
from search_spaces.platforms import ARCH_910B, Platform, load_platform
from search_spaces.registry import OPERATORS, load_operator

_MOST = 2**31 - 1
_IDENTITY = ("name", "op", "soc", "problem", "time_us")
_PRODUCTS = ("matmul", "matmul_v3")
_CONVOLUTIONS = ("conv2d", "conv3d_backprop_input")


@dataclass(frozen=True, slots=True)
class Row:
    identity: Record
    timing: Timing | None = None
    predicted_us: float | None = None
    error: str | None = None

    def to_json(self) -> Record:
        result = {"predicted_us": self.predicted_us} if self.timing else {"error": self.error}
        return self.identity | result


def _optional(line: Record, name: str, reader: Callable[[object], Any] = str) -> Any:
    return None if line.get(name) is None else read_field(name, line[name], reader)


def _count(line: Record, name: str) -> int | None:
    count: int | None = _optional(line, name, read_integer)
    if count is not None:
        require_within(name, count, 1, _MOST)
    return count


def _positive(value: object) -> float:
    if not 0 < (number := read_number(value)) <= _MOST:
        raise ProblemError(f"expected a number above 0 and up to {_MOST}, got {value!r}")
    return float(number)


def _implied_fields(op: str, line: Record, platform: Platform) -> Record:
    """Problem fields that timing rows spell in their own way, or leave to the framework."""
    if op == "range" and line.get("count") is not None:
        return {"start": 0, "limit": line["count"], "delta": 1}
    if op not in _CONVOLUTIONS:
        return {}
    # PyTorch on Ascend allows HF32 in convolutions unless told not to; in products it does not.
    implied: Record = {"hf32": line.get("timing") == "call"}
    if line.get("format") in ("NHWC", "NDHWC"):
        implied["layout"] = line["format"]
    if op == "conv2d" and platform.arch == ARCH_910B:  # Its cubes read only packed weights.
        implied["weight_format"] = "FRACTAL_Z"
    return implied


def _problem_line(line: Record, platform: Platform) -> Record:
    op = str(line.get("op")).strip().lower()
    if op not in OPERATORS:
        return {"op": op} if "op" in line else {}
    problem_type: Any = load_operator(op).problem_type
    known = {"op", *field_readers(problem_type)} - {"kernel"}  # Here that is the kernel's name.
    stated = {name: value for name, value in line.items() if value is not None}
    fields = _implied_fields(op, line, platform) | stated
    return {name: value for name, value in fields.items() if name in known}


def _product_work(case: Case, line: Record, record: Mapping[str, object]) -> Work:
    problem = matmul.as_api_problem(case.problem, case.platform)
    built_in = (
        case.op == "matmul_v3"
        or matmul.is_built_in(_optional(line, "kernel"))
        or _optional(line, "vendor_default", read_flag) is not None
    )
    if "baseM" in record:  # CANN's own names, as `tile` prints them.
        work = case.work(completed_tiling(case, record))
    elif built_in and not record and not matmul.has_built_in_heuristic(problem, case.platform):
        api_case = Case("matmul", problem, case.machine)
        work = api_case.work(best_tiling(api_case))
    else:
        run = matmul.Run(built_in, _count(line, "cores"), record)
        work = matmul.timed_work(problem, case.platform, run)
    weight_sets = _count(line, "weight_sets")
    if weight_sets is None and line.get("timing") != "batch":
        return work
    return matmul.in_timing_loop(work, problem, case.platform, weight_sets or 1)


def _work(case: Case, line: Record) -> Work:
    record = line.get("tiling") or {}
    if not isinstance(record, Mapping):
        raise ProblemError("tiling: expected an object")
    if case.op in _PRODUCTS:
        return _product_work(case, line, record)
    return case.work(completed_tiling(case, record))


def _timing(entry: Entry, line: Record, soc: str, machine: Machine) -> Timing:
    if (time_us := _optional(line, "time_us", _positive)) is None:
        raise ProblemError("missing field time_us")
    problem = load_operator(entry.op).normalise(entry.problem, machine.platform)
    sizes = problem_fields(entry.problem).values()
    return Timing(
        op=entry.op,
        soc=soc,
        dimensions=(entry.op, str([size for size in sizes if not isinstance(size, str | bool)])),
        dataset=_optional(line, "dataset"),
        sweep=_optional(line, "sweep"),
        time_us=time_us,
        machine=machine,
        work=_work(Case(entry.op, problem, machine), line),
    )


class RowReader:
    def __init__(self, machine_of: Callable[[Platform], Machine], soc: str | None = None) -> None:
        self._machine_of, self._soc = machine_of, soc
        self._platform_of = cache(load_platform)
        if soc is not None:
            self._platform_of(soc)

    def read_files(self, paths: Sequence[Path]) -> Iterator[Row]:
        for path in paths:
            with plain_read_errors(str(path)), path.open("rb") as file:
                lines = json_items(Source(file, str(path)))
            yield from map(self.read, lines)

    def read(self, line: RawLine | Rejection) -> Row:
        if isinstance(line, Rejection):
            return Row(dict.fromkeys(_IDENTITY) | {"name": line.name}, error=line.message)
        fields, origin, name = line
        identity = dict.fromkeys(_IDENTITY) | {"name": name}
        try:
            if not isinstance(fields, dict):
                raise ProblemError("expected a JSON object")
            with np.errstate(divide="raise", invalid="raise", over="raise"):
                timing = self._timing(fields, identity)
                predicted_us = float(pipeline.time_us(timing.machine, timing.work))
            if not 0 < predicted_us < math.inf:
                raise ArithmeticError
        except AutotuneError as error:
            return Row(identity, error=f"{origin}: {error}")
        except ArithmeticError:
            return Row(identity, error=f"{origin}: the tiling has no modelled time")
        return Row(identity, timing, predicted_us)

    def _timing(self, line: Record, identity: Record) -> Timing:
        """Fills in `identity` as far as the line can be read."""
        soc = _optional(line, "soc") or _optional(line, "soc_proxy") or self._soc
        identity["name"] = _optional(line, "name") or identity["name"]
        identity |= {"op": _optional(line, "op"), "soc": soc}
        identity["time_us"] = _optional(line, "time_us", _positive)
        if soc is None:
            raise ProblemError("the row names no SoC: give --soc (see `autotune socs`)")
        platform = self._platform_of(_optional(line, "soc_proxy") or soc)
        if clock_mhz := _optional(line, "freq_mhz", _positive):
            platform = replace(platform, clock_mhz=math.ceil(clock_mhz))
        entry = read_entry(_problem_line(line, platform), "", identity["name"])
        if isinstance(entry, Rejection):
            raise ProblemError(entry.message.removeprefix(": "))
        identity["problem"] = problem_fields(entry.problem)
        return _timing(entry, line, soc, self._machine_of(platform))
