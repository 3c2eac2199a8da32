"""A tiling under TCubeTiling's field names."""

from collections.abc import Mapping

from search_spaces.errors import ProblemError
from search_spaces.fields import Record, read_tiling_integers, require_tiling_fields
from search_spaces.matmul import reservations
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.matmul.tiling import CubeTiling, MatmulTiling, block_count
from search_spaces.platforms import Platform

CUBE_FIELDS = {
    "usedCoreNum": "cores",
    "singleCoreM": "core_m",
    "singleCoreN": "core_n",
    "singleCoreK": "core_k",
    "baseM": "base_m",
    "baseN": "base_n",
    "baseK": "base_k",
    "depthA1": "depth_a",
    "depthB1": "depth_b",
    "stepM": "step_m",
    "stepN": "step_n",
    "iterateOrder": "order",
    "stepKa": "step_ka",
    "stepKb": "step_kb",
    "dbL0A": "l0a_buffers",
    "dbL0B": "l0b_buffers",
    "dbL0C": "l0c_buffers",
}
DECISION_NAMES = tuple(CUBE_FIELDS)
_BATCH_FIELDS = ("batchM", "batchN", "singleBatchM", "singleBatchN")
_A_LAYOUT, _B_LAYOUT = ([f"{name}LayoutInfo{axis}" for axis in "BSNGD"] for name in "AB")
_C_LAYOUT = [f"CLayoutInfo{axis}" for axis in ("B", "S1", "N", "G", "S2")]
LAYOUT = (
    *("usedCoreNum", "M", "N", "Ka", "Kb", "singleCoreM", "singleCoreN", "singleCoreK"),
    *("baseM", "baseN", "baseK", "depthA1", "depthB1", "stepM", "stepN", "isBias", "transLength"),
    *("iterateOrder", "shareMode", "shareL1Size", "shareL0CSize", "shareUbSize", *_BATCH_FIELDS),
    *("stepKa", "stepKb", "depthAL1CacheUB", "depthBL1CacheUB", "dbL0A", "dbL0B", "dbL0C"),
    *(*_A_LAYOUT, *_B_LAYOUT, *_C_LAYOUT, "BatchNum", "mxTypePara"),
)
# The log's names for the share sizes, and CANN 8.1's for the last field.
_OTHER_NAMES = ("usedL1Size", "usedL0CSize", "usedUBSize", "reserved")
_REQUIRED = ("singleCoreM", "singleCoreN", "baseM", "baseN", "baseK", "stepKa", "stepKb")


def cube_decisions(tiling: CubeTiling) -> Record:
    return {name: getattr(tiling, field) for name, field in CUBE_FIELDS.items()}


def decisions(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> Record:
    return cube_decisions(tiling)


def to_record(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> Record:
    product = geometry(problem, platform)
    record = cube_decisions(tiling) | {
        "shareL1Size": reservations.shared_l1_bytes(product, tiling),
        "shareL0CSize": reservations.shared_l0c_bytes(tiling),
        "transLength": reservations.staging_bytes(product, tiling),
    }
    return {name: int(value) for name, value in record.items()}


def _echo_fields(problem: MatmulProblem) -> dict[str, int]:
    shape = {"M": problem.m, "N": problem.n, "Ka": problem.k, "Kb": problem.k}
    return shape | {"isBias": int(problem.bias)}


def from_record(
    problem: MatmulProblem, platform: Platform, record: Mapping[str, object]
) -> MatmulTiling:
    """What a log lacks takes the tiler's usual value. Share sizes are always derived."""
    values = read_tiling_integers(record, (*LAYOUT, *_OTHER_NAMES))
    require_tiling_fields(values, _REQUIRED)
    for name, true in _echo_fields(problem).items():
        if values.get(name, true) != true:
            raise ProblemError(f"the tiling has {name}={values[name]}, but the problem has {true}")
    given = {field: values[name] for name, field in CUBE_FIELDS.items() if name in values}
    tiling = MatmulTiling(core_k=problem.k)._replace(**given)
    # An extent of zero is for the rules to report.
    countable = tiling.core_m and tiling.core_n and tiling.core_k
    usual = tiling._replace(
        cores=block_count(geometry(problem, platform), tiling) if countable else 1,
        depth_a=2 * tiling.step_m * tiling.step_ka,
        depth_b=2 * tiling.step_n * tiling.step_kb,
    )
    return usual._replace(**given)


def tiling_data(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> dict[str, int]:
    """All 50 int32 fields of TCubeTiling, in the order of its binary layout."""
    data = dict.fromkeys(LAYOUT, 0) | dict.fromkeys(_BATCH_FIELDS, 1) | _echo_fields(problem)
    data |= to_record(problem, platform, tiling)
    data["shareUbSize"] = int(reservations.shared_ub_bytes(geometry(problem, platform), tiling))
    if problem.batch > 1:
        data.update(zip(_A_LAYOUT, (problem.batch_a, problem.m, 1, 1, problem.k), strict=True))
        data.update(zip(_B_LAYOUT, (problem.batch_b, problem.n, 1, 1, problem.k), strict=True))
        data.update(zip(_C_LAYOUT, (problem.batch, problem.m, 1, 1, problem.n), strict=True))
        data["BatchNum"] = problem.batch
    return data
