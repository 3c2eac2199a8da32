"""Comparing a candidate's output with the baseline's."""

from __future__ import annotations

from math import inf, prod
from typing import Any

from .device import Device
from .operators import Call

# The error allowed, as a share of each element and of the output's root mean square. Summing in
# another order stays well within it, and losing a few terms does not.
_FLOAT_TOLERANCES = {"float16": (2**-9, 1e-3), "bfloat16": (2**-6, 1e-3), "float32": (1e-4, 2e-4)}


def output_of(device: Device, call: Call) -> Any:
    """One call into poisoned memory, brought to the CPU."""
    buffer = device.poisoned(call.output_shape, call.output_dtype)
    if not call.takes_output:
        buffer = None  # The allocator usually gives the freed block to the call.
    output = call.run(buffer)
    device.npu.synchronize()
    return output.cpu()


def difference(call: Call, output: Any, reference: Any) -> str | None:
    """None if the two agree. An element that is not finite agrees with nothing."""
    if call.output_dtype == "int32":
        close = output == reference
    elif call.output_dtype == "int8":  # It is rounded from a float, which may tip either way.
        close = (output.float() - reference.float()).abs() <= 1
    else:
        of_element, of_typical = _FLOAT_TOLERANCES[call.output_dtype]
        expected = reference.float()
        typical = float((expected * expected).mean()) ** 0.5
        if not typical < inf:
            return "some elements are not finite"
        error = (output.float() - expected).abs()
        close = error <= expected.abs() * of_element + typical * of_typical
    total = prod(call.output_shape)
    wrong = total - int(close.sum())
    return f"{wrong} of {total} elements differ" if wrong else None
