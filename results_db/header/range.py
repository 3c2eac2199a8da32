"""Range's tiling data in the header."""

from typing import Any

from results_db.header import HeaderFormat, KeyField
from search_spaces.platforms import Platform
from search_spaces.range.problem import RangeProblem
from search_spaces.range.tiling_data import tiling_data


def keys(problem: RangeProblem, platform: Platform) -> tuple[list[Any], list[Any]]:
    key = [problem.elements, problem.dtype]
    return key, key


FORMAT = HeaderFormat(
    advice="For CalcRangeTilingParam. One record serves every range of its length, so copy it and "
    "fill in `start` and `delta`, its last two members.",
    key_fields=[KeyField("elements", "int64_t", 0), KeyField("dtype", "const char*", "")],
    keys=keys,
    tiling_data=tiling_data,
)
