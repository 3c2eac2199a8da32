"""Reading large logs: time, memory, and growth with size."""

import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from measure import report, run_autotune

MB = 10**6
SHAPES = 500
NOISE = (
    "[DEBUG] RUNTIME({process},python3):{time} [stream.cc:512][{process}]SubmitTask: stream_id=2, "
    "task_id=4711, type=0, sq head=17, tail=18\n"
    "[DEBUG] OP({process},python3):{time} [add_tiling.cpp:88][OPS_MATH][DoTiling][{process}] "
    "OpName:[add_1] block factor: 4096, tail: 512, buffers: 2\n"
)
CONVOLUTION = (
    "Conv2DV2 AscendC: featuremap desc: format: NCHW, dtype: float16.",
    "Conv2DV2 AscendC: get tiling from fast_tiling.",
    "Conv2DV2 AscendC: ops tilingdata: hin: 8, win: 8, batch: {batch}, cin: 16, cout: 16, kh: 1, "
    "kw: 1, batchDim: 1, hoDim: 1, woDim: 1, nDim: 1, groups: 1, groupDim: 1, hasBias: 0",
    "Conv2DV2 AscendC: c04 mode status is: 0",
    "Conv2DV2 AscendC: api tilingdata: singleCoreHo: 64, singleCoreWo: 0, orgHi: 8, orgWi: 8, "
    "orgHo: 8, orgWo: 8, kernelH: 1, kernelW: 1, singleCoreCi: 16, singleCoreCo: 16, hoL1: 64, "
    "woL1: 0, kAL1: 16, kBL1: 16, nBL1: 16, hoL0: 64, woL0: 0, kL0: 16, nL0: 16, pBufferFlag: 7, "
    "strideH: 1, strideW: 1, dilationH: 1, dilationW: 1, padTop: 0, padBottom: 0, padLeft: 0, "
    "padRight: 0, enlarge: 0, iterateMNOrder: 0, biasFullLoadFlag: 1, fixpParamsFullLoadFlag: 1, "
    "hf32Enable: 0, innerBatch: 1",
    "bUbKStep: 0, kStep: 1, quantMode0: 0, reluMode0: 0, khL1: 0, kwL1: 0, unionDataXt: 0",
)
CALL = "".join(
    "[DEBUG] OP({process},python3):{time} [conv2d_v2_base_tiling.cpp:46][OPS_NN][Print][{process}] "
    f"OpName:[conv_{{number}}] {message}\n"
    for message in CONVOLUTION
)


def calls(noise_pairs: int) -> Iterator[str]:
    """Eight processes tile the same shapes. No two calls share a time or a node's name."""
    for number in count():
        stamp = {"process": 100 + number % 8, "time": f"2026-01-02-03:04:05.{number:09}"}
        yield CALL.format(**stamp, number=number, batch=1 + number % SHAPES)
        yield NOISE.format(**stamp) * noise_pairs


def write_log(path: Path, size_bytes: int, noise_pairs: int) -> None:
    with path.open("w") as log:
        for text in calls(noise_pairs):
            if (size_bytes := size_bytes - log.write(text)) <= 0:
                return


def main() -> None:
    for what, noise_pairs in (("a tenth tiling records", 54), ("only tiling records", 0)):
        usages = {}
        for size_mb in (100, 1000):
            with tempfile.TemporaryDirectory() as folder:
                write_log(Path(folder, "plog.log"), size_mb * MB, noise_pairs)
                usages[size_mb] = run_autotune("workload", "plog.log", "--json", folder=folder)
        small, large = usages.values()
        report(f"100 MB, {what}", small.seconds, "s")
        report(f"1 GB, {what}", large.seconds, "s", most=60)
        report(f"1 GB, {what}: memory", large.peak_mb, "MB", most=300)
        report(f"1 GB over 100 MB, {what}", large.seconds / small.seconds, "x", most=12)


if __name__ == "__main__":
    main()
