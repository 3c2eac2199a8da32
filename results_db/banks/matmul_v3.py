"""The MatMulV3 bank. Its key rounds the sizes and writes bfloat16 as float16."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from results_db.banks import Bank, BankFormat, UnsupportedEntryError
from results_db.banks.codes import DTYPE_CODES, FORMAT_CODES, name_of
from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, round_up
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.fields import Record
from search_spaces.matmul_v3.problem import MatmulV3Problem
from search_spaces.matmul_v3.record import DECISION_NAMES, to_record
from search_spaces.matmul_v3.tiling import MatmulV3Tiling, Template
from search_spaces.platforms import Platform
from search_spaces.releases import Release

_BATCHES = {f"batch_{operand}{axis}": 1 for operand in "ab" for axis in range(1, 5)}
_FUSION = {
    "l1_fused_num": 0.0,
    "aub_double_num": 1.0,
    "bub_double_num": 1.0,
    "fused_double_operand_num": 0.0,
}
_RESERVED = {f"reserved_params{number}": 0 for number in range(1, 7)}
_KEY_LAYOUT = {
    **dict.fromkeys(("m", "k", "n", *_BATCHES), "q"),
    **dict.fromkeys(_FUSION, "f"),
    **dict.fromkeys(("a_dtype", "b_dtype", "out_dtype", "a_format", "b_format", "out_format"), "I"),
    **dict.fromkeys(("trans_a_flag", "trans_b_flag", "bias_flag", "reserved_bool"), "?"),
    **dict.fromkeys(("m_align_flag", "k_align_flag", "n_align_flag"), "?"),
    **dict.fromkeys(_RESERVED, "Q"),
}
_LAST_WITHOUT_ATOMIC_SPLIT_K = Release(8, 1)
_TWIN_DTYPES = {"float16": "bfloat16", "bfloat16": "float16"}


def _units(dtype: str) -> dict[str, int]:
    return {"m": CUBE_EDGE, "n": CUBE_EDGE, "k": BLOCK_BYTES // DTYPE_BYTES[dtype]}


def _dtype_code(dtype: str | None) -> int:
    return DTYPE_CODES["float32" if dtype == "float32" else "float16"]


def key(problem: MatmulV3Problem, platform: Platform) -> Record:
    fields: Record = {
        **_BATCHES,
        **_FUSION,
        **_RESERVED,
        "a_dtype": _dtype_code(problem.dtype),
        "b_dtype": _dtype_code(problem.dtype),
        "out_dtype": _dtype_code(problem.out_dtype),
        "a_format": FORMAT_CODES["ND"],
        "b_format": FORMAT_CODES[problem.b_format],
        "out_format": FORMAT_CODES["ND"],
        "trans_a_flag": problem.trans_a,
        "trans_b_flag": problem.trans_b,
        "bias_flag": problem.bias,
        "reserved_bool": False,
    }
    for axis, unit in _units(problem.dtype).items():
        size = getattr(problem, axis)
        fields |= {axis: round_up(size, unit), f"{axis}_align_flag": size % unit == 0}
    return dict(sorted(fields.items()))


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

    return {axis: size(axis, unit) for axis, unit in _units(dtype).items()} | {
        "dtype": dtype,
        "out_dtype": name_of(DTYPE_CODES, key, "out_dtype"),
        "b_format": name_of(FORMAT_CODES, key, "b_format"),
        "trans_a": key["trans_a_flag"],
        "trans_b": key["trans_b_flag"],
        "bias": key["bias_flag"],
    }


def sharers(problem: MatmulV3Problem, platform: Platform) -> Iterator[MatmulV3Problem]:
    """Every size along each rounded axis, and all of them at their least and greatest at once."""
    ranges = {
        axis: range(round_up(size, unit) - unit + 1, round_up(size, unit))
        for axis, unit in _units(problem.dtype).items()
        if (size := getattr(problem, axis)) % unit
    }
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
    key_layout=_KEY_LAYOUT,
    key=key,
    knowledge=to_record,
    required_knowledge=lambda *_: DECISION_NAMES,
    tiling_record=lambda knowledge: {name: knowledge[name] for name in DECISION_NAMES},
    problem_fields=problem_fields,
    sharers=sharers,
    hit_message="Get tiling from repo success.",
    release_fault=release_fault,
)
