"""A Conv2D tiling under CANN's field names."""

from collections.abc import Mapping
from typing import Any

from search_spaces.conv2d.geometry import geometry
from search_spaces.conv2d.problem import Conv2dProblem
from search_spaces.conv2d.special import with_selected_kernel
from search_spaces.conv2d.tiling import Conv2dTiling, with_core_extents
from search_spaces.fields import Record, read_tiling_integers, require_tiling_fields, require_within
from search_spaces.platforms import Platform

_FIELDS = {
    "mMode": "m_mode",
    "batchDim": "batch_dim",
    "hoDim": "ho_dim",
    "woDim": "wo_dim",
    "nDim": "n_dim",
    "groupDim": "group_dim",
    "singleCoreCi": "core_cin",
    "singleCoreCo": "core_n",
    "singleCoreHo": "core_ho",
    "singleCoreWo": "core_wo",
    "hoL1": "l1_ho",
    "woL1": "l1_wo",
    "kAL1": "l1_depth_a",
    "kBL1": "l1_depth_b",
    "nBL1": "l1_n",
    "khL1": "l1_kh",
    "kwL1": "l1_kw",
    "hoL0": "l0_ho",
    "woL0": "l0_wo",
    "kL0": "l0_depth",
    "nL0": "l0_n",
    "iterateMNOrder": "order",
    "biasFullLoadFlag": "bias_resident",
    "fixpParamsFullLoadFlag": "scale_resident",
    "innerBatch": "inner_batch",
    "enlarge": "merged_groups",
    "isC04Flag": "c04",
    "isWeightUbTransFlag": "rearrange_weights",
}
# The bits of pBufferFlag, lowest first.
_BUFFERS = ("l0a_buffers", "l0b_buffers", "l0c_buffers", "l1a_buffers", "l1b_buffers")
_FLAGS = ("mMode", "biasFullLoadFlag", "fixpParamsFullLoadFlag", "isC04Flag", "isWeightUbTransFlag")
_REQUIRED = ("mMode", "hoL1", "kAL1", "kBL1", "nBL1", "hoL0", "kL0", "nL0", "pBufferFlag")
_DIMS = ("batch_dim", "ho_dim", "wo_dim", "n_dim", "group_dim")
_LOGGED = ("path", "minCost")
DECISION_NAMES = (*_FIELDS, "pBufferFlag")


def echo_fields(problem: Conv2dProblem) -> dict[str, int]:
    """The fields of a bank record that repeat the problem."""
    return {
        "groups": problem.groups,
        "orgCi": problem.cin,
        "orgCo": problem.cout,
        "orgHi": problem.hin,
        "orgWi": problem.win,
        "orgHo": problem.height.outputs,
        "orgWo": problem.width.outputs,
        "kernelH": problem.kh,
        "kernelW": problem.kw,
        "strideH": problem.stride_h,
        "strideW": problem.stride_w,
        "dilationH": problem.dilation_h,
        "dilationW": problem.dilation_w,
        "padTop": problem.pad_top,
        "padBottom": problem.pad_bottom,
        "padLeft": problem.pad_left,
        "padRight": problem.pad_right,
        "hf32Enable": int(problem.hf32),
    }


def buffer_counts(buffer_flag: int) -> dict[str, Any]:
    return {name: 1 + (buffer_flag >> bit & 1) for bit, name in enumerate(_BUFFERS)}


def decisions(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Record:
    buffer_flag = sum((getattr(tiling, name) - 1) << bit for bit, name in enumerate(_BUFFERS))
    fields = {name: getattr(tiling, field) for name, field in _FIELDS.items()}
    return fields | {"pBufferFlag": buffer_flag}


def to_record(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Record:
    decided = decisions(problem, platform, tiling)
    return {name: int(value) for name, value in decided.items()} | dict(tiling.misstated)


def from_record(
    problem: Conv2dProblem, platform: Platform, record: Mapping[str, object]
) -> Conv2dTiling:
    echo = echo_fields(problem)
    decided = {name: value for name, value in record.items() if name not in _LOGGED}
    values = read_tiling_integers(decided, (*DECISION_NAMES, *echo))
    require_tiling_fields(values, _REQUIRED)
    if not values["mMode"]:
        require_tiling_fields(values, ("woL1", "woL0"))
    for name in (*_FLAGS, "iterateMNOrder"):
        require_within(f"tiling field {name}", values.get(name, 0), 0, 1)
    require_within("tiling field pBufferFlag", values["pBufferFlag"], 0, 2 ** len(_BUFFERS) - 1)
    given: dict[str, Any] = buffer_counts(values["pBufferFlag"]) | {
        field: bool(values[name]) if name in _FLAGS else values[name]
        for name, field in _FIELDS.items()
        if name in values
    }
    misstated = tuple(
        (name, values[name]) for name, true in echo.items() if values.get(name, true) != true
    )
    # A dim of zero is for the rules to report, so it must not stop the extents being derived.
    split: dict[str, Any] = {dim: max(1, given.get(dim, 1)) for dim in _DIMS}
    conv = geometry(problem, platform, given.get("c04", False), given.get("merged_groups", 0))
    derived = with_core_extents(conv, Conv2dTiling(given["m_mode"], **split))
    return with_selected_kernel(conv, derived._replace(**given, misstated=misstated))
