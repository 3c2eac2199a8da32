"""The attributes with which CANN's cube operators ask for HF32, a faster and coarser float32."""

from autotune.workload.launch import Launch
from search_spaces.dtypes import canonical_dtype
from search_spaces.fields import Record

# MatMulV3's own name for the mode, and those that the graph engine gives any operator.
_MODE_NAMES = ("opImplMode", "op_impl_mode", "op_impl_mode_enum", "_op_impl_mode_enum")
_ORDINARY_MODES = (0, 1, "0", "1", "default")
_HF32_MODES = (0x40, "64", "0x40", "enable_hi_float_32_execution")


def hf32_field(launch: Launch) -> Record:
    """Empty unless float32 is multiplied in HF32. Any other mode stays unread, and gets a note."""
    attributes = launch.stated
    asked = attributes.flag("enable_hf32")
    for name in _MODE_NAMES:
        attributes.allow(name, *_ORDINARY_MODES)
        asked |= attributes.allow(name, *_HF32_MODES)
    operand, *_ = launch.operands()
    return {"hf32": True} if asked and canonical_dtype(operand.dtype) == "float32" else {}
