"""What the Matmul API's setters print at debug level, as fields of a problem."""

from collections.abc import Mapping
from typing import Any

from results_db.banks import UnsupportedEntryError
from results_db.banks.codes import DTYPE_CODES
from search_spaces.fields import Record
from search_spaces.matmul.setters import FLOAT4_DTYPES

_DTYPES = {code: name for name, code in DTYPE_CODES.items()} | {
    **{29: "int4", 33: "bfloat16", 34: "hifloat8", 35: "float8_e4m3fn", 36: "float8_e5m2"},
    **{37: "float4_e2m1", 39: "float4_e1m2"},
}
_FORMATS = {0: "ND", 1: "NZ", 5: "ND_ALIGN", 7: "VECTOR", 8: "COLUMN_MAJOR"}
_IN_UB, _VECCALC = (9, 10, 11), 11
_INPUT_POSITIONS = {0: "GM", 13: "TSCM", **dict.fromkeys(_IN_UB, "VECOUT")}
_OUTPUT_POSITIONS = {0: "GM", 7: "CO1", **dict.fromkeys(_IN_UB, "VECIN")}
_FLAGS = {0: False, 1: True}
# Each field's label in the log, and what its codes stand for.
_CODED: dict[str, tuple[str, Mapping[int, Any]]] = {
    "dtype": ("A matrix dataType", _DTYPES),
    "b_dtype": ("B matrix dataType", _DTYPES),
    "out_dtype": ("C matrix dataType", _DTYPES),
    "bias_dtype": ("Bias dataType", _DTYPES),
    "trans_a": ("A matrix isTrans", _FLAGS),
    "trans_b": ("B matrix isTrans", _FLAGS),
    "a_format": ("A matrix CubeFormat", _FORMATS),
    "b_format": ("B matrix CubeFormat", _FORMATS),
    "out_format": ("C matrix CubeFormat", _FORMATS),
    "a_pos": ("A matrix TPosition", _INPUT_POSITIONS),
    "b_pos": ("B matrix TPosition", _INPUT_POSITIONS),
    "out_pos": ("C matrix TPosition", _OUTPUT_POSITIONS),
    "bias_pos": ("Bias TPosition", _INPUT_POSITIONS),
    "scale_a_pos": ("A scale TPosition", _INPUT_POSITIONS),
    "scale_b_pos": ("B scale TPosition", _INPUT_POSITIONS),
    "scale_a_format": ("A scale Type", _FORMATS),
    "scale_b_format": ("B scale Type", _FORMATS),
    "scale_a_trans": ("A scale isTrans", _FLAGS),
    "scale_b_trans": ("B scale isTrans", _FLAGS),
    "sparse": ("Set sparse", _FLAGS),
    "template": ("Set MatmulConfigType", {0: "NORM", 1: None}),
    "schedule": ("Set ScheduleType", {0: None, 1: "OUTER_PRODUCT", 2: "N_BUFFER_33"}),
    "traverse": ("Set Traverse", {0: None, 1: "FIRSTM", 2: "FIRSTN"}),
    "vec_nd2nz": ("Set EnVecND2NZ", _FLAGS),
    "l1_cache_ub": ("Set EnableL1CacheUB", _FLAGS),
}
_SIZES = {
    **{f"fix_base_{axis}": f"Set fixed split base{axis.upper()}" for axis in "mnk"},
    **{"l1_size": "Set Size L1", "l0c_size": "Set Size L0CSize"},
    **{"ub_size": "Set Size UBSize", "bt_size": "Set Size BtSize"},
}
LABELS = (*(label for label, _ in _CODED.values()), *_SIZES.values())
# The 910B's setter refuses the chip's full sizes, and so leaves the tiler with all it has.
_FULL_SIZES = {"l1_size": 524_288, "ub_size": 196_608}


def settings(numbers: Mapping[str, int]) -> Record:
    fields = {
        field: _decoded(field, numbers[label], names)
        for field, (label, names) in _CODED.items()
        if label in numbers
    }
    fields |= {
        field: numbers[label] for field, label in _SIZES.items() if numbers.get(label, -1) >= 0
    }
    # SetMadType prints nothing.
    if fields.get("dtype") in FLOAT4_DTYPES or any(name.startswith("scale_") for name in fields):
        fields["mx"] = True
    is_310p = numbers.get("transLength", 0) > 0
    if is_310p and numbers.get("C matrix TPosition") == _VECCALC:
        fields["out_pos"] = "VECCALC"
    idle = {"b_dtype": fields.get("dtype")} | ({} if is_310p else _FULL_SIZES)
    idle |= dict.fromkeys(("a_pos", "b_pos", "out_pos", "bias_pos"), "GM")
    return {name: value for name, value in fields.items() if value not in (None, idle.get(name))}


def _decoded(field: str, code: int, names: Mapping[int, Any]) -> Any:
    if code not in names:
        raise UnsupportedEntryError(f"{field} {code} is a type or layout that is not tuned")
    return names[code]
