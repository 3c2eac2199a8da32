"""The MatMulV3 bank. Its key rounds the sizes and writes bfloat16 as float16."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from results_db.banks import Bank, BankFormat, UnsupportedEntryError
from results_db.banks.codes import DTYPE_CODES, FORMAT_CODES, name_of
from results_db.banks.product_key import KEY_LAYOUT, product_key, rounding_units, sizes_of_key
from search_spaces.fields import Record
from search_spaces.matmul_v3.problem import MatmulV3Problem
from search_spaces.matmul_v3.record import DECISION_NAMES, to_record
from search_spaces.matmul_v3.tiling import MatmulV3Tiling, Template
from search_spaces.platforms import Platform
from search_spaces.releases import Release

_LAST_WITHOUT_ATOMIC_SPLIT_K = Release(8, 1)
_TWIN_DTYPES = {"float16": "bfloat16", "bfloat16": "float16"}


def _dtype_code(dtype: str | None) -> int:
    return DTYPE_CODES["float32" if dtype == "float32" else "float16"]


def key(problem: MatmulV3Problem, platform: Platform) -> Record:
    own_fields = {
        "a_dtype": _dtype_code(problem.dtype),
        "b_dtype": _dtype_code(problem.dtype),
        "out_dtype": _dtype_code(problem.out_dtype),
        "a_format": FORMAT_CODES["ND"],
        "bias_flag": problem.bias,
        "reserved_bool": False,
    }
    return product_key(problem, problem.dtype, own_fields)


def problem_fields(key: Record, knowledge: Record) -> Record:
    """A rounded size is taken from the entry's core extent if that lies within its range."""
    if key["a_format"] != FORMAT_CODES["ND"] or key["out_format"] != FORMAT_CODES["ND"]:
        raise UnsupportedEntryError("an A or a result in NZ is not tuned")
    dtype = name_of(DTYPE_CODES, key, "a_dtype")

    def size(axis: str, unit: int) -> Any:
        if key[f"{axis}_align_flag"]:
            return key[axis]
        extent = knowledge.get(f"singleCore{axis.upper()}")
        within = isinstance(extent, int) and key[axis] - unit < extent < key[axis]
        return extent if within else key[axis] - 1

    return {axis: size(axis, unit) for axis, unit in rounding_units(dtype).items()} | {
        "dtype": dtype,
        "out_dtype": name_of(DTYPE_CODES, key, "out_dtype"),
        "b_format": name_of(FORMAT_CODES, key, "b_format"),
        "trans_a": key["trans_a_flag"],
        "trans_b": key["trans_b_flag"],
        "bias": key["bias_flag"],
    }


def sharers(problem: MatmulV3Problem, platform: Platform) -> Iterator[MatmulV3Problem]:
    """Every size along each rounded axis, and all of them at their least and greatest at once."""
    ranges = sizes_of_key(problem, problem.dtype)
    changes: list[Record] = [{axis: size} for axis, sizes in ranges.items() for size in sizes]
    if len(ranges) > 1:
        changes += [{axis: sizes[end] for axis, sizes in ranges.items()} for end in (0, -1)]
    if twin := _TWIN_DTYPES.get(problem.dtype):
        out_dtype = "float32" if problem.out_dtype == "float32" else twin
        changes.append({"dtype": twin, "out_dtype": out_dtype})
    else:
        changes.append({"hf32": not problem.hf32})
    return (replace(problem, **change) for change in changes)


def release_fault(
    problem: MatmulV3Problem, platform: Platform, tiling: MatmulV3Tiling, release: Release
) -> str | None:
    if tiling.template == Template.ATOMIC_SPLIT_K and release <= _LAST_WITHOUT_ATOMIC_SPLIT_K:
        return f"CANN {release} has no kernel for multi-core split-K (tilingEnable 4)"
    return None


FORMAT = BankFormat(
    bank_of=lambda platform: Bank(platform.name, platform.cube_cores, "MatMulV3"),
    key_layout=KEY_LAYOUT,
    key=key,
    knowledge=to_record,
    required_knowledge=lambda *_: DECISION_NAMES,
    tiling_record=lambda knowledge: {name: knowledge[name] for name in DECISION_NAMES},
    problem_fields=problem_fields,
    sharers=sharers,
    hit_message="Get tiling from repo success.",
    release_fault=release_fault,
)
