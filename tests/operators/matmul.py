from hypothesis import strategies as st

from tests.support import SOC_950

EXAMPLES = {"llm": "Ascend910B2"}
OPTIONS = (
    {},
    {},
    {"split_k": True},
    {"org_only": True},
    {"set_dim": 6},
    {"fix_base_m": 16, "fix_base_k": 64},
    {"min_base_n": 32, "max_base_n": 128, "max_base_k": 96},
    {"l1_size": 65536, "l0c_size": 65536},
    {"traverse": "FIRSTN"},
    {"batch_a": 4, "batch_b": 2},
)


@st.composite
def small_lines(draw):
    def among(*values):
        return draw(st.sampled_from(values))

    return {
        "op": "matmul",
        "soc": among("Ascend910B2", "Ascend910B4", "Ascend310P3", SOC_950, "BuiltIn3113"),
        "cores": among(1, 3, 4),
        "m": among(1, 16, 50, 130, 400),
        "n": among(16, 96, 272, 512),
        "k": among(8, 100, 512, 3000, 16384),
        "dtype": among("float16", "bfloat16", "float32", "int8"),
        "trans_a": among(False, True),
        "trans_b": among(False, True),
        "bias": among(False, True),
        **among(*OPTIONS),
    }
