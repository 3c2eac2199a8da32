"""The complete record that the Range kernel reads."""

from search_spaces.launch import WORKSPACE_BYTES, DataField, TilingData, typed
from search_spaces.platforms import Platform
from search_spaces.range.problem import RangeProblem
from search_spaces.range.record import to_record
from search_spaces.range.tiling import RangeTiling

_INTEGER_ORDER = """
    usedCoreNum totalCoreNum hardwareUbSize totalElementNum numOfPerCore numOfTailCore ubOneLoopNum
    loopOfPerCore perOfPerCore tailOfPerCore loopOfTailCore perOfTailCore tailOfTailCore tilingKey
    workspaceSize
"""
_FLOATING_ORDER = """
    loopOfTailCore totalCoreNum workspaceSize hardwareUbSize tilingKey numOfPerCore numOfTailCore
    tailOfTailCore ubOneLoopNum perOfTailCore tailOfPerCore loopOfPerCore totalElementNum
    usedCoreNum perOfPerCore
"""


def tiling_data(problem: RangeProblem, platform: Platform, tiling: RangeTiling) -> TilingData:
    """`start` and `delta` are left to the caller: one tiling serves every range of its length."""
    values = to_record(problem, platform, tiling) | {
        "totalCoreNum": platform.vector_cores,
        "hardwareUbSize": platform.ub_bytes,
        "workspaceSize": WORKSPACE_BYTES,
        "tilingKey": 0,  # CANN sets the key on the launch, and never in the record.
    }
    order, scalar = (
        (_INTEGER_ORDER, "int64_t") if problem.is_integral else (_FLOATING_ORDER, "float")
    )
    counts = typed("int64_t", {name: values[name] for name in order.split()})
    scalars = (DataField(name, scalar, None) for name in ("start", "delta"))
    struct = "IntegerTilingData" if problem.is_integral else "FloatTilingData"
    return TilingData(struct, problem.kernel.key, values["blockDim"], (*counts, *scalars))
