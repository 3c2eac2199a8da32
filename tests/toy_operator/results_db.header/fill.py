from results_db.header import HeaderFormat, KeyField
from search_spaces.launch import TilingData, typed


def tiling_data(problem, platform, tiling):
    members = tuple(typed("int64_t", {"blockDim": tiling.cores}))
    return TilingData("FillTilingData", 0, tiling.cores, members)


FORMAT = HeaderFormat(
    advice="By the length of the output.",
    key_fields=[KeyField("elements", "int64_t", 0)],
    keys=lambda problem, platform: ([problem.elements], [problem.elements]),
    tiling_data=tiling_data,
)
