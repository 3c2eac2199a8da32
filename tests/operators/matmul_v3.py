from hypothesis import strategies as st

EXAMPLES = {"llm_builtin": "Ascend910B2"}


@st.composite
def small_lines(draw):
    def among(*values):
        return draw(st.sampled_from(values))

    dtype = among("float16", "bfloat16", "float32")
    return {
        "op": "matmul_v3",
        "soc": among("Ascend910B2", "Ascend910B4"),
        "cores": among(2, 5, 20, 24),
        "m": among(1, 15, 48, 130, 400),
        "n": among(3, 64, 100, 272),
        "k": among(5, 200, 1024, 9000, 131072),  # The last overflows L2.
        "dtype": dtype,
        "out_dtype": among(dtype, dtype, "float32"),
        "trans_a": among(False, False, True),
        "trans_b": among(False, True),
        "bias": among(False, True),
        "hf32": among(False, True),
    }
