"""Reading ONNX models: how the time grows with the nodes, and the memory with the weights."""

import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from measure import report, run_autotune
from onnx import TensorProto, helper, numpy_helper

from autotune import load_workload

BLOCKS, REPEATS = 100, 5
SMALL_WIDTH, LARGE_WIDTH, LARGE_BLOCKS = 64, 4096, 8


def block(source: str, name: str) -> list[onnx.NodeProto]:
    """A product, and a reshape by arithmetic on shapes that depends on the block before."""
    steps = [
        ("MatMul", [source, f"{name}.weights"], "product"),
        ("Shape", [f"{name}.product"], "sizes"),
        ("Abs", [f"{name}.sizes"], "same_sizes"),
        ("Reshape", [f"{name}.product", f"{name}.same_sizes"], "reshaped"),
        ("Relu", [f"{name}.reshaped"], "out"),
    ]
    return [helper.make_node(kind, inputs, [f"{name}.{out}"]) for kind, inputs, out in steps]


def write_model(path: Path, blocks: int, width: int) -> None:
    nodes = [node for n in range(blocks) for node in block(f"{n}.out", f"{n + 1}")]
    weights = [
        numpy_helper.from_array(np.zeros((width, width), np.float32), f"{n + 1}.weights")
        for n in range(blocks)
    ]
    source = helper.make_tensor_value_info("0.out", TensorProto.FLOAT, [8, width])
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [source], [], weights)), path)


def reading_seconds(path: Path, blocks: int) -> float:
    """A short model is read several times, so that noise weighs alike on both."""
    readings, start = 10 * BLOCKS // blocks, time.process_time()
    for _ in range(readings):
        [line] = load_workload(path)
        assert line["count"] == blocks
    return (time.process_time() - start) / readings


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short, long, light, heavy = (folder / f"{n}.onnx" for n in range(4))
        with ProcessPoolExecutor(1) as writer:  # A child's peak memory starts from its parent's.
            writer.submit(write_model, heavy, LARGE_BLOCKS, LARGE_WIDTH).result()
        write_model(light, LARGE_BLOCKS, SMALL_WIDTH)
        peaks = [run_autotune("workload", path, folder=folder).peak_mb for path in (light, heavy)]
        what = f"extra memory for {heavy.stat().st_size // 2**20} MB of weights"
        report(what, peaks[1] - peaks[0], "MB", most=10)

        write_model(short, BLOCKS, SMALL_WIDTH)
        write_model(long, 10 * BLOCKS, SMALL_WIDTH)
        reading_seconds(short, BLOCKS)  # Pays for the imports.
        pairs = [
            (reading_seconds(short, BLOCKS), reading_seconds(long, 10 * BLOCKS))
            for _ in range(REPEATS)
        ]
        short_seconds, long_seconds = map(statistics.median, zip(*pairs, strict=True))
        report(f"reading {10 * BLOCKS * len(block('', '')):,} nodes, CPU time", long_seconds, "s")
        report("  against a tenth of the nodes", long_seconds / short_seconds, "times", most=12)


if __name__ == "__main__":
    main()
