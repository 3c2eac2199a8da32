"""A problem and its tiling as the two halves of a knowledge-bank entry."""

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

FORMAT_CODES = {"FRACTAL_Z": 4, "NDHWC": 27, "NCDHW": 30, "DHWCN": 31}


def bank_key(problem: BackpropProblem, platform: Platform) -> dict[str, int]:
    """`info_dict`, in file order. It tells types apart only by size, and has no bias or scale."""
    layer = layer_of(problem, platform)
    depth, height, width = problem.axes
    windows = {
        f"{figure}_{letter}": getattr(axis, figure)
        for figure in ("kernel", "stride")
        for letter, axis in zip("dhw", problem.axes, strict=True)
    }
    return {
        "batch_n": problem.batch,
        "groups": problem.groups,
        "dedx_d": depth.size,
        "dedx_cin": problem.cin,
        "dedx_h": height.size,
        "dedx_w": width.size,
        "dedy_d": depth.outputs,
        "dedy_cout": problem.cout,
        "dedy_h": height.outputs,
        "dedy_w": width.outputs,
        **windows,
        "pad_h": depth.pad_before,
        "pad_t": depth.pad_after,
        "pad_u": height.pad_before,
        "pad_d": height.pad_after,
        "pad_l": width.pad_before,
        "pad_r": width.pad_after,
        "dilation_d": depth.dilation,
        "dilation_h": height.dilation,
        "dilation_w": width.dilation,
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


def knowledge(problem: BackpropProblem, platform: Platform, tiling: BackpropTiling) -> Record:
    """Every field, in file order: an entry that lacks one can fault the device."""
    implied = implied_fields(layer_of(problem, platform), tiling)
    fields = INERT_FIELDS | implied | to_record(problem, platform, tiling)
    return {name: fields[name] for name in KNOWLEDGE_NAMES}
