"""Replay of MatMulV3, with the tiling read as a bank record."""

from typing import Any

from cost.replay.errors import NotCoveredError
from cost.replay.matmul.library import Library
from cost.replay.matmul.product import Product
from cost.replay.matmul_v3.base import walk_base
from cost.replay.matmul_v3.split_k import walk_atomic, walk_deterministic, walk_serial
from cost.replay.run import Run, require_cores

_WALKS = {0: walk_base, 2: walk_serial, 3: walk_deterministic, 4: walk_atomic}


def walk(problem: Any, tiling: Any, run: Run) -> None:
    if (template := _WALKS.get(tiling.kernel)) is None:
        raise NotCoveredError(f"replay has no walk for tilingEnable={tiling.template}")
    require_cores(tiling.cores, run.platform.cube_cores)
    bias_dtype = "float32" if problem.out_dtype == "bfloat16" else problem.dtype
    product = Product(problem, bias_dtype, run)
    template(Library(product, tiling, run))
    product.check_result()
    if template is not walk_serial and 0 in (tiling.l2_tiles_m, tiling.l2_tiles_n):
        raise NotCoveredError("only serial split-K is known to run with an L2 tile count of 0")
