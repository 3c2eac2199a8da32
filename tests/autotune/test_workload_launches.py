"""Profiles and atc single-op files."""

import json

import pytest

from autotune.workload.convolutions.windows import guess_window

ROWS = [
    ("Transpose", 1, "4,8,8;3", "FORMAT_ND;ND", "8,4,8", "ND"),
    ("MatMulV3", 10, "64,32;16,32", "ND;ND", "64,16", "ND"),
    ("MatMulV3", 20, "64,32;16,32", "ND;ND", "64,16", "ND"),
    ("MatMulV2", 25, "64,32;32,32;32", "ND;ND;ND", "64,32", "ND"),
    ("MatMulV3", 9, "8,40;2,3,16,16", "ND;FRACTAL_NZ", "8,20", "ND"),
    ("Conv2D", 8, "2,1,32,32,16;9,2,16,16;24", "NC1HWC0;FRACTAL_Z;ND", "2,2,16,16,16", "NC1HWC0"),
    ("Conv2DBackpropInput", 7, "4;8,2,3,3;2,8,9,9", "ND;NCHW;NCHW", "2,4,9,9", "NCHW"),
    ("Range", 6, ";;", "ND;ND;ND", "100", "ND"),
    ("MatMulV3", 99, "64,32;16,31", "ND;ND", "64,16", "ND"),
    ("hcom_allReduce_", 99, "N/A", "N/A", "N/A", "N/A"),
]
PROFILE = (
    "Op Name,OP Type,Task Duration(us),Input Shapes,Input Data Types,Input Formats,"
    "Output Shapes,Output Data Types,Output Formats\n"
) + "".join(
    f'op{n},{kind},{us},"""{ins}""",DT_BF16;DT_BF16;DT_BF16,{formats},"""{out}""",DT_BF16,{layout}\n'
    for n, (kind, us, ins, formats, out, layout) in enumerate(ROWS)
)


def single_op(op, inputs, output, layout="ND", **attributes):
    def described(shape):
        return (
            shape
            if isinstance(shape, dict)
            else {"format": layout, "shape": shape, "type": "float"}
        )

    return {
        "op": op,
        "input_desc": list(map(described, inputs)),
        "output_desc": [described(output)],
        "attr": [{"name": name, "value": value} for name, value in attributes.items()],
    }


PERM = {"shape": [2], "type": "int32", "is_const": True, "const_value": [1, 0]}
WINDOW = {"strides": [1, 2, 1, 1], "pads": [1, 0, 2, 1]}
SINGLE_OPS = [
    single_op("Conv2D", [[2, 16, 16, 4], [8, 3, 3, 4]], [2, 8, 17, 8], "NHWC", **WINDOW),
    single_op("GEMM", [[32, 32], [32, 16]], [32, 16], transpose_a=True),
    single_op("Transpose", [[8, 8], PERM], [8, 8]),
    single_op("MatMulV3", [[-1, 32], [32, 16]], [-1, 16]),
    single_op("Add", [[8], [8]], [8]),
]


def assert_lines(lines, expected):
    assert len(lines) == len(expected)
    assert [
        {name: line[name] for name in each} for line, each in zip(lines, expected, strict=True)
    ] == expected


def test_a_profile_reads_hottest_first(cli, tmp_path):
    (tmp_path / "p.csv").write_text(PROFILE)
    result = cli("workload", "p.csv", "--json")
    expected = [
        {"op": "matmul_v3", "count": 2, "measured_us": 15, "trans_b": True, "guessed": []},
        {"m": 64, "bias": True, "dtype": "bfloat16", "guessed": ["trans_b"]},
        {"n": 20, "k": 40, "b_format": "NZ", "guessed": []},
        {"op": "conv2d", "cin": 16, "cout": 24, "kh": 3, "stride_w": 2, "pad_top": 1},
        {"op": "conv3d_backprop_input", "cin": 4, "cout": 8, "groups": 2, "din": 1},
        {"op": "range", "limit": 100},
        {"op": "transpose", "perm": [1, 0, 2], "guessed": ["perm"]},
    ]
    assert_lines(result.lines, expected)
    assert ["notes" in line for line in result.lines[:2]] == [False, True]
    assert {"cin", "kh", "stride_h", "pad_left"} <= set(result.lines[3]["guessed"])
    assert result.status == 0
    assert "1 MatMulV3 (the shapes and transposes contradict each other)" in result.err
    assert "1 hcom_allReduce_" in result.err
    hottest = cli("workload", "p.csv", "--json", "--hottest", 2, "--matmul-api").lines
    assert_lines(hottest, [{"op": "matmul", "name": "op1"}, {"op": "matmul", "name": "op3"}])


@pytest.mark.parametrize(
    ("size", "kernel", "outputs", "stride", "pad"),
    [(224, 7, 112, 2, 3), (224, 11, 55, 4, 2), (224, 16, 14, 16, 0), (7, 3, 5, 1, 0)],
)
def test_the_usual_window_is_guessed(size, kernel, outputs, stride, pad):
    assert guess_window(size, kernel, outputs) == (size, kernel, stride, 1, pad, pad)


def test_single_op_json(cli, tmp_path):
    (tmp_path / "ops.json").write_text(json.dumps(SINGLE_OPS))
    result = cli("workload", "ops.json", "--json")
    expected = [
        {"cin": 4, "layout": "NHWC", "stride_h": 2, "pad_bottom": 0, "pad_left": 2, "guessed": []},
        {"op": "matmul_v3", "trans_a": True, "trans_b": False, "dtype": "float32", "guessed": []},
        {"perm": [1, 0], "guessed": []},
    ]
    assert_lines(result.lines, expected)
    assert "1 MatMulV3 (a size is dynamic or zero)" in result.err
    assert "1 Add" in result.err


@pytest.mark.parametrize(
    ("name", "problems", "calls"),
    [
        ("kernel_details_2023_arithmetic", 6, 10),
        ("kernel_details_2025_pipes", 18, 18),
        ("op_summary_2026_pipes", 1, 20),
    ],
)
def test_real_profiles(cli, shared, name, problems, calls):
    lines = cli("workload", shared / f"samples/profiles/{name}.csv", "--json").lines
    assert (len(lines), sum(line["count"] for line in lines)) == (problems, calls)
