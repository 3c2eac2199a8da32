"""CANN's two tilers for the int8 matmul, as docs/operators/quant_matmul-tilers.md states them."""

from search_spaces.operator import HeuristicChoice
from search_spaces.platforms import Platform
from search_spaces.quant_matmul.heuristic.basic import basic_tiling
from search_spaces.quant_matmul.heuristic.tbe import tbe_tiling
from search_spaces.quant_matmul.problem import QuantMatmulProblem
from search_spaces.quant_matmul.routing import routing
from search_spaces.quant_matmul.tiling import QuantTiling


def heuristic(problem: QuantMatmulProblem, platform: Platform) -> HeuristicChoice[QuantTiling]:
    reads_bank, because = routing(problem, platform)
    if not reads_bank:
        return HeuristicChoice(
            basic_tiling(problem, platform), steps=(f"the basic tiler, because {because}",)
        )
    tiling = tbe_tiling(problem, platform)
    kernel = tiling.launched(problem, platform)
    block = f"{kernel.base_m} x {kernel.base_n} x {kernel.base_k}"
    steps = (
        f"the TBE tiler, because {because}",
        f"{'CANN overrides the block with' if kernel.overridden else 'block'} {block}",
        f"kernel {kernel.name} on {kernel.cores} cores",
    )
    return HeuristicChoice(tiling, steps=steps)
