"""A workload as a program gives it, with the options of the command line as keywords."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict, Unpack

from autotune.workload import read_inputs
from autotune.workload.coverage import Coverage
from autotune.workload.entry import Entry, Rejection
from autotune.workload.options import ReadOptions

Location: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Location | Mapping[str, Any]
Workload: TypeAlias = Source | Iterable[Source]


class Reading(TypedDict, total=False):
    set: Mapping[str, object] | None
    dim: Mapping[str, object] | None
    dtype: str | None
    matmul_api: bool
    hottest: int | None
    tp: int | None
    quant: str | None
    dynamic: str | None  # The size whose sweep is one range. Its lines are read as ever.


def sources_of(workload: Workload) -> list[str | Mapping[str, Any]]:
    sources = [workload] if isinstance(workload, str | os.PathLike | Mapping) else workload
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in sources]


def read_workload(
    workload: Workload,
    report: Callable[[str], None],
    copies: int = 1,
    covered: Callable[[Coverage], None] | None = None,
    **reading: Unpack[Reading],
) -> list[Entry | Rejection]:
    if unknown := sorted(reading.keys() - Reading.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    options = ReadOptions(
        settings=reading.get("set") or {},
        dims=reading.get("dim") or {},
        dtype=reading.get("dtype"),
        matmul_api=reading.get("matmul_api", False),
        hottest=reading.get("hottest"),
        tp=reading.get("tp"),
        quant=reading.get("quant"),
        copies=copies,
        report=report,
        covered=covered,
    )
    return read_inputs(sources_of(workload), options)
