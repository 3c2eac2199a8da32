import pytest

from search_spaces.errors import ProblemError
from search_spaces.quant_matmul import OPERATOR
from search_spaces.quant_matmul.heuristic.tbe import tbe_tiling
from search_spaces.quant_matmul.problem import QuantMatmulProblem
from search_spaces.quant_matmul.shares import block_runs
from search_spaces.releases import LATEST
from search_spaces.space import Limits
from tests.support import case_of

TOKENS = {"out_dtype": "bfloat16", "per_token": True}
NZ = {"b_format": "NZ"}
ON_20 = {"soc": "Ascend910B4"}
RECORD = {"m_dim": 2, "n_dim": 4, "m_l0": 8, "n_l0": 8, "k_l0": 4, "k_al1": 8, "k_bl1": 8}
KERNEL_FIELDS = {
    "kernel": "name",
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
    "dbL0C": "l0c_buffers",
    "realSingleCoreM": "share_m",
    "realSingleCoreN": "share_n",
    "ubCalcM": "vector_rows",
}


def line(m, n, k, **fields):
    usual = {"op": "quant_matmul", "soc": "Ascend910B2", "out_dtype": "float16"}
    return usual | {"m": m, "n": n, "k": k} | fields


def launched(case, record):
    return case.read(record).launched(case.problem, case.platform)


def kernel_fields(kernel, names):
    return {name: getattr(kernel, KERNEL_FIELDS[name]) for name in names}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"out_dtype": "float32"}, "out_dtype must be one of"),
        ({"out_dtype": "int8", "per_token": True}, "float16, bfloat16 with per_token"),
        ({"scale_dtype": "float32"}, "scale_dtype must be uint64 or int64"),
        ({"bias": True, "bias_dtype": "float16"}, "bias_dtype must be int32"),
        ({"a_format": "NZ"}, "a_format NZ needs b_format NZ"),
        ({"k": 65536}, "the last stored axis of A has 65536"),
        ({"m": 0}, "m must be from 1"),
    ],
)
def test_a_problem_without_a_kernel_is_refused(fields, message):
    with pytest.raises(ProblemError, match=message):
        QuantMatmulProblem(**{"m": 8, "n": 8, "k": 8, "out_dtype": "float16"} | fields)


@pytest.mark.parametrize(
    ("problem", "level", "reason"),
    [
        (line(4096, 8192, 8192, a_format="NZ", **NZ), "yes", "A is NZ"),
        (line(16, 64, 64, cores=25), "no", "25 cores"),
        (line(512, 1024, 8192), "yes", "the output is small"),
        (line(512, 1025, 8192), "no", "neither operand can stay"),
        (line(16, 1500, 13000, **TOKENS), "no", "K is from 13000"),
        (line(17, 1500, 13000, **TOKENS), "yes", "vector cores scale it"),
        (line(64, 4096, 4096, **NZ), "no", "share out evenly"),
        (line(65, 4096, 4096, **NZ), "yes", "M or N is at most 256"),
        (line(2048, 2048, 1023), "yes", "K is below 1024"),
        (line(384, 2048, 1024), "no", "would save little"),
        (line(384, 32768, 1024), "yes", "worth keeping in L1"),
        (line(512, 7168, 8192, **NZ, **ON_20), "likely", "closed source"),
        (line(128, 7168, 8192, **NZ, **ON_20), "yes", "M or N is at most 256"),
        (line(513, 7168, 8192, **NZ, **ON_20), "no", "basic tiler"),
        (line(129, 8192, 3696, **NZ, **ON_20), "unlikely", "a_format=NZ"),
    ],
)
def test_reach_follows_the_choice_of_tiler(problem, level, reason):
    case = case_of(problem)
    reach = OPERATOR.reach(case.problem, case.platform, LATEST)
    assert reach.level == level
    assert reason in reach.reason
    assert ("baseM" in case.write(case.heuristic().tiling)) == (level == "no")
    assert bool(OPERATOR.space(case.problem, case.platform, None, Limits())) == (level != "no")


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        # A of 16 x 4096 stays in one buffer, and B passes in loads of 64 KiB.
        (line(16, 1536, 4096, trans_b=True), {"n_dim": 24, "k_al1": 128, "k_bl1": 32, "db_al1": 1}),
        # The block covers K, so both operands are loaded whole.
        (line(64, 64, 200), {"m_dim": 1, "n_dim": 1, "k_al1": 7, "k_bl1": 7, "db_l0c": 2}),
        # A block spans M and is one core's share of N: 6144 / 24.
        (line(8, 6144, 4096, **NZ), {"usedCoreNum": 24, "baseM": 16, "baseN": 256, "baseK": 128}),
        # 96 MiB of operands and 32 MiB of output overflow half of L2.
        (line(4096, 4096, 12288, **NZ), {"baseM": 128, "baseN": 256, "L2 tiles": 2}),
    ],
)
def test_the_heuristics_on_cases_worked_out_from_their_page(problem, expected):
    case = case_of(problem)
    record = case.write(case.heuristic().tiling)
    record["L2 tiles"] = min(record.get("mTileCntL2", 1) * record.get("nTileCntL2", 1), 2)
    assert expected.items() <= record.items()


@pytest.mark.parametrize(
    ("problem", "changes", "expected"),
    [
        (line(256, 512, 1024), {}, {"kernel": "cube", "usedCoreNum": 8, "depthA1": 4}),
        # Five blocks in parts of two make three parts.
        (line(256, 640, 1024), {}, {"usedCoreNum": 6, "singleCoreN": 256}),
        (line(256, 512, 1024), {"m_dim": 1, "m_al1": 2}, {"stepM": 1}),
        (line(256, 512, 1024), {"m_dim": 1, "m_al1": 2, "k_al1": 32}, {"stepM": 2}),
        (line(256, 512, 1024), {"k_al1": 32}, {"iterateOrder": 1}),
        (line(256, 512, 1024, out_dtype="int32", **NZ), {"k_dim": 2}, {"singleCoreK": 512}),
        (
            line(512, 2048, 1024, out_dtype="bfloat16"),
            {},
            {"kernel": "mixed", "singleCoreM": 128, "singleCoreN": 512, "ubCalcM": 54},
        ),
        (line(128, 2048, 1024, **TOKENS), {}, {"kernel": "token_decode", "singleCoreN": 128}),
        (line(128, 2560, 8192, out_dtype="bfloat16"), {}, {"kernel": "bfloat16_decode"}),
        (line(16, 8192, 4096, **TOKENS, **NZ), {}, {"baseN": 512, "baseK": 64, "usedCoreNum": 16}),
        (line(16, 8192, 4096, **TOKENS, **NZ, **ON_20), {}, {"baseN": 128}),
    ],
)
def test_what_a_record_becomes(problem, changes, expected):
    assert kernel_fields(launched(case_of(problem), RECORD | changes), expected) == expected


@pytest.mark.parametrize(
    ("problem", "changes", "violations", "advisories"),
    [
        (line(256, 512, 1024), {}, set(), set()),
        (line(256, 512, 1024), {"k_l0": 0}, {"R1"}, set()),
        (line(256, 512, 1024), {"db_al1": 3}, {"R1", "R7"}, set()),
        (line(256, 640, 1024), {}, set(), {"as_written"}),
        (line(256, 448, 1024), {"n_l0": 7}, set(), {"S2"}),
        (line(1024, 512, 1024), {"m_dim": 8}, set(), {"S1"}),
        (line(256, 512, 1024, out_dtype="int32", **NZ), {"k_dim": 2}, set(), {"split_k"}),
        (line(256, 512, 1024, out_dtype="int32"), {"k_dim": 2}, {"split_k"}, {"split_k"}),
        (line(16, 8192, 4096, **TOKENS, **NZ), {}, set(), {"as_written"}),
        # A and B fill L1 exactly, which leaves no room for scales.
        (line(256, 512, 2048, per_channel=False), {"k_al1": 32, "k_bl1": 32}, set(), set()),
        (line(256, 512, 2048), {"k_al1": 32, "k_bl1": 32}, {"R6"}, set()),
        (line(256, 512, 2048, per_token=True), {"k_al1": 32, "k_bl1": 32}, set(), {"R6"}),
    ],
)
def test_rules(problem, changes, violations, advisories):
    case = case_of(problem)
    judgement = case.judge(case.read(RECORD | changes))
    assert (set(judgement.violations), set(judgement.advisories)) == (violations, advisories)


def test_a_record_keeps_its_own_values_of_the_fields_that_shape_nothing():
    case = case_of(line(256, 512, 1024))
    written = case.write(case.read(RECORD | {"db_aub": 2, "db_cub": 2}))
    assert written.items() >= (RECORD | {"db_aub": 2, "k_dim": 1}).items()
    assert "db_cub" not in written
    with pytest.raises(ProblemError, match="lacks n_dim"):
        case.read({"m_dim": 1})


@pytest.mark.parametrize(
    ("order", "outputs"),
    [(1, [128 * 300, 2 * 300]), (2, [130 * 128 + 128 * 128, 2 * 128 + 130 * 44])],
)
def test_runs_of_blocks_count_the_short_ones(order, outputs):
    case = case_of(line(130, 300, 64, cores=2))
    tiling = case.heuristic().tiling._replace(cores=2, base_m=128, base_n=128, l2_order=order)
    assert [run.outputs for run in block_runs(case.problem, tiling)] == outputs


def test_records_become_the_vendors_kernel_tilings(shared_lines):
    vectors = shared_lines("golden/quant_matmul.jsonl")
    for vector in vectors + shared_lines("golden/quant_matmul_tuned.jsonl"):
        if expected := vector.get("kernel_tiling"):
            kernel = launched(case_of(vector), vector.get("tuned") or vector["expected"])
            assert kernel_fields(kernel, expected) == expected, vector


def test_the_heuristic_and_the_reach_of_the_vendors_entries(shared_lines):
    for vector in shared_lines("golden/quant_matmul_tuned.jsonl"):
        case = case_of(vector)
        assert case.write(tbe_tiling(case.problem, case.platform)) == vector["heuristic"], vector
        reach = OPERATOR.reach(case.problem, case.platform, LATEST)
        assert (reach.level != "no") == vector.get("reachable", True), vector
