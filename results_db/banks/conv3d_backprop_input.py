"""The Conv3DBackpropInputV2 bank. Its key tells types apart only by size, and has no bias."""

from collections.abc import Iterator
from dataclasses import replace

from results_db.banks import AddedField, Bank, BankFormat, UnsupportedEntryError
from results_db.banks.codes import FORMAT_CODES, name_of
from search_spaces.conv3d_backprop_input.geometry import layer_of
from search_spaces.conv3d_backprop_input.problem import BackpropProblem
from search_spaces.conv3d_backprop_input.record import (
    INERT_FIELDS,
    KNOWLEDGE_NAMES,
    implied_fields,
    to_record,
)
from search_spaces.conv3d_backprop_input.tiling import BackpropTiling
from search_spaces.fields import Record
from search_spaces.platforms import Platform
from search_spaces.releases import Release

_STATED = {
    "batch_n": "batch",
    "groups": "groups",
    "dedx_d": "din",
    "dedx_cin": "cin",
    "dedx_h": "hin",
    "dedx_w": "win",
    "dedy_cout": "cout",
    **{f"kernel_{axis}": f"k{axis}" for axis in "dhw"},
    **{name: name for axis in "dhw" for name in (f"stride_{axis}", f"dilation_{axis}")},
    "pad_h": "pad_head",
    "pad_t": "pad_tail",
    "pad_u": "pad_top",
    "pad_d": "pad_bottom",
    "pad_l": "pad_left",
    "pad_r": "pad_right",
}
_KEY_LAYOUT = dict.fromkeys(
    [
        *("batch_n", "groups", "dedx_d", "dedx_cin", "dedx_h", "dedx_w"),
        *("dedy_d", "dedy_cout", "dedy_h", "dedy_w"),
        *(f"pad_{side}" for side in "htlrud"),
        *(f"{figure}_{axis}" for figure in ("kernel", "stride", "dilation") for axis in "dhw"),
        *(f"backprop_pad_{side}" for side in "htlrud"),
        *("hf32_flag", "a_dtype_bytes", "b_dtype_bytes", "c_dtype_bytes"),
        *("filterFormat", "outBackpropFormat", "yFormat"),
    ],
    "i",
)
_DTYPE_BYTES = {"int8": 1, "float16": 2, "float32": 4}
_TWIN_DTYPES = {"float16": "bfloat16", "bfloat16": "float16"}
_RESERVED = {
    f"reservedParam{number}": AddedField(Release(9, 1), filler=0) for number in range(1, 9)
}
_FUSED_CAVEAT = (
    "the FUSE ExtendConvTranspose bank is unverified: CANN may not load it. Its key has no scale "
    "mode or ReLU, so an entry is right only for the modes that were tuned"
)


def bank_of(platform: Platform) -> Bank:
    if platform.fused:
        return Bank("FUSE", platform.cube_cores, "ExtendConvTranspose")
    return Bank(platform.name, platform.cube_cores, "Conv3DBackpropInputV2")


def key(problem: BackpropProblem, platform: Platform) -> Record:
    layer = layer_of(problem, platform)
    depth, height, width = problem.axes
    fields = {name: getattr(problem, field) for name, field in _STATED.items()} | {
        "dedy_d": depth.outputs,
        "dedy_h": height.outputs,
        "dedy_w": width.outputs,
        "backprop_pad_h": depth.border_before,
        "backprop_pad_t": max(0, depth.border_past_stride),
        "backprop_pad_u": height.border_before,
        "backprop_pad_d": height.border_after,
        "backprop_pad_l": width.border_before,
        "backprop_pad_r": width.border_past_stride,
        "hf32_flag": int(problem.hf32),
        "a_dtype_bytes": layer.input_bytes,
        "b_dtype_bytes": layer.weight_bytes,
        "c_dtype_bytes": layer.output_bytes,
        "outBackpropFormat": FORMAT_CODES[problem.layout],
        "filterFormat": FORMAT_CODES[str(problem.filter_layout)],
        "yFormat": FORMAT_CODES[problem.layout],
    }
    return {name: fields[name] for name in _KEY_LAYOUT}


def problem_fields(key: Record, knowledge: Record) -> Record:
    if key["outBackpropFormat"] != key["yFormat"]:
        raise UnsupportedEntryError("dY and dX in different layouts are not tuned")
    return {field: key[name] for name, field in _STATED.items()} | {
        "dtype": name_of(_DTYPE_BYTES, key, "a_dtype_bytes"),
        "weight_dtype": name_of(_DTYPE_BYTES, key, "b_dtype_bytes"),
        "out_dtype": name_of(_DTYPE_BYTES, key, "c_dtype_bytes"),
        "layout": name_of(FORMAT_CODES, key, "yFormat"),
        "filter_layout": name_of(FORMAT_CODES, key, "filterFormat"),
        "hf32": key["hf32_flag"],
        "quant_mode": knowledge.get("quantMode"),
        "relu": knowledge.get("enRelu"),
    }


def knowledge(problem: BackpropProblem, platform: Platform, tiling: BackpropTiling) -> Record:
    implied = implied_fields(layer_of(problem, platform), tiling)
    fields = INERT_FIELDS | implied | to_record(problem, platform, tiling)
    return {name: fields[name] for name in KNOWLEDGE_NAMES}


def sharers(problem: BackpropProblem, platform: Platform) -> Iterator[BackpropProblem]:
    yield replace(problem, bias=not problem.bias)
    if problem.relu:  # The entry would apply it to the plain problem too.
        yield replace(problem, relu=False)
    if not platform.fused and (twin := _TWIN_DTYPES.get(problem.dtype)):
        yield replace(problem, dtype=twin, weight_dtype=twin, out_dtype=twin)


FORMAT = BankFormat(
    bank_of=bank_of,
    key_layout=_KEY_LAYOUT,
    key=key,
    knowledge=knowledge,
    required_knowledge=lambda *_: KNOWLEDGE_NAMES,
    tiling_record=lambda knowledge: {
        name: knowledge[name] for name in KNOWLEDGE_NAMES if name in knowledge
    },
    problem_fields=problem_fields,
    sharers=sharers,
    hit_message="get tiling from knowledge_tiling success.",
    caveat=lambda platform: _FUSED_CAVEAT if platform.fused else None,
    read_since=lambda bank: Release(9, 2) if bank.soc == "FUSE" else Release(9, 1),
    added_fields=_RESERVED,
)
