from hypothesis import strategies as st

EXAMPLES = {}
SCALINGS = (
    {"out_dtype": "float16"},
    {"out_dtype": "int8"},
    {"out_dtype": "int32"},
    {"out_dtype": "bfloat16"},
    {"out_dtype": "bfloat16", "scale_dtype": "bfloat16", "bias_dtype": "bfloat16"},
    {"out_dtype": "bfloat16", "per_token": True},
    {"out_dtype": "float16", "per_token": True, "bias_dtype": "float32"},
)


@st.composite
def small_lines(draw):
    """All go to the TBE tiler, since the other has no space to search."""

    def among(*values):
        return draw(st.sampled_from(values))

    return {
        "op": "quant_matmul",
        "soc": among("Ascend910B2", "Ascend910B4"),
        "m": among(1, 15, 48, 130, 272),
        "n": among(3, 64, 100, 272),
        "k": among(5, 200, 1024, 9000),
        "trans_a": among(False, False, True),
        "trans_b": among(False, True),
        "b_format": among("ND", "NZ"),
        "per_channel": among(True, True, False),
        "bias": among(False, True),
        **among(*SCALINGS),
    }
