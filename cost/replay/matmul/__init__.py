"""Replay of a Matmul API tiling, in a kernel that places one block on each core."""

from collections.abc import Iterator
from typing import Any

from cost.replay.errors import require
from cost.replay.loops import Loop, clip
from cost.replay.matmul.library import Call, Library
from cost.replay.matmul.product import Product
from cost.replay.numbered import step_offsets
from cost.replay.run import Run, require_cores
from search_spaces.arithmetic import ceil_div


def walk(problem: Any, tiling: Any, run: Run) -> None:
    cubes = run.platform.cube_cores
    require_cores(tiling.cores, problem.set_dim or cubes)
    _withhold_buffers(problem, run)
    product = Product(problem, problem.bias_dtype, run)
    library = Library(product, tiling, run)
    calls = list(_calls(product, tiling))
    for call in calls:
        product.terms.write(call.rows, call.columns, call.depths)
    product.terms.check()

    if calls[0].atomic:
        product.clear_output()
    # SetDim may count vector cores. Which of their blocks share a cube is not documented, so the
    # tally is of the worst case: a core's block once for each wave.
    repeats = max(problem.batch_a, problem.batch_b) * ceil_div(len(calls), cubes)
    discarded = run.blank(problem.m, problem.n) if repeats > 1 else None
    for call in run.each_core(Loop(calls, lambda call: call.outline)):
        for repeat in run.each(step_offsets(repeats, 1)):
            library.multiply(call._replace(target=discarded) if repeat else call)
    product.check_result()


def _withhold_buffers(problem: Any, run: Run) -> None:
    """What SetBufferSpace does not give to the library belongs to the rest of the kernel."""
    platform = run.platform
    for memory, given, capacity in (
        ("L1", problem.l1_size, platform.l1_bytes),
        ("L0C", problem.l0c_size, platform.l0c_bytes),
        ("the bias table", problem.bt_size, platform.bias_table_bytes),
    ):
        if given is not None:
            run.reserve(memory, "kernel's own data", capacity - given)


def _calls(product: Product, tiling: Any) -> Iterator[Call]:
    """Cores are numbered along M, then N, then K. One whose block lies outside does nothing."""
    problem = product.problem
    down = ceil_div(problem.m, tiling.core_m)
    slices = ceil_div(problem.k, tiling.core_k) if problem.split_k else 1
    per_slice = tiling.cores // slices
    require(per_slice, f"{slices} slices of K on {tiling.cores} cores leave output never written")

    def block(index: int, size: int, length: int) -> range:
        return clip(index * size, (index + 1) * size, length)

    for core in range(per_slice * slices):
        k_index, place = divmod(core, per_slice)
        rows = block(place % down, tiling.core_m, problem.m)
        columns = block(place // down, tiling.core_n, problem.n)
        depths = block(k_index, tiling.core_k, problem.k)
        if columns:
            yield Call(rows, columns, depths, product.output, product.output_bytes, slices > 1)
