"""MultiCoreMatmulTiling: a core grid, a base block and an L1 plan, each chosen once."""

from dataclasses import replace

from search_spaces.arithmetic import CUBE_EDGE, ceil_div
from search_spaces.errors import HeuristicError
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.heuristic.base_block import choose_block, l0_buffers
from search_spaces.matmul.heuristic.core_grid import choose_grid
from search_spaces.matmul.heuristic.finishing import (
    check_reservations,
    choose_order,
    core_extents,
    corrected,
)
from search_spaces.matmul.heuristic.fractals import Extent
from search_spaces.matmul.heuristic.l1_plan import choose_plan
from search_spaces.matmul.heuristic.org_only import GridPlan, plan_grid, plan_steps
from search_spaces.matmul.problem import MatmulProblem, geometry
from search_spaces.matmul.rules import rules
from search_spaces.matmul.tiling import MatmulTiling
from search_spaces.operator import HeuristicChoice
from search_spaces.platforms import Platform
from search_spaces.rules import judge


def heuristic(problem: MatmulProblem, platform: Platform) -> HeuristicChoice[MatmulTiling]:
    product = geometry(problem, platform)
    plan = plan_grid(problem, product)
    choice = _from_grid_plan(problem, product, plan) if plan else _step_by_step(problem, product)
    # With A or C in NZ, this tiler was never compared with the vendor's.
    return replace(choice, approximate=True) if product.a_nz or product.c_nz else choice


def alternatives(problem: MatmulProblem, platform: Platform) -> dict[str, MatmulTiling]:
    """What the user would get by leaving out the call to SetShape."""
    if problem.org_only:
        return {}
    try:
        tiling = heuristic(replace(problem, org_only=True), platform).tiling
    except HeuristicError:
        return {}
    return {"org_only": tiling} if judge(rules(problem, platform, tiling)).legal else {}


def _grid_step(cores: Extent) -> str:
    return f"core grid: {cores.m} along M, {cores.n} along N, {cores.k} along K"


def _step_by_step(problem: MatmulProblem, product: Geometry) -> HeuristicChoice[MatmulTiling]:
    grid = choose_grid(product, problem.split_k)
    block = choose_block(problem, product, grid.extent)
    plan = choose_plan(product, grid, block)
    core = core_extents(product, grid.cores, problem.split_k, align=product.b_nz)
    step_ka, step_kb = ceil_div(plan.a.depth, block.k), ceil_div(plan.b.depth, block.k)
    tiling = MatmulTiling(
        grid.cores.volume,
        *core,
        base_m=CUBE_EDGE * block.m,
        base_n=CUBE_EDGE * block.n,
        base_k=product.fractal_k * block.k,
        depth_a=step_ka * plan.a.blocks * plan.a.copies,
        depth_b=step_kb * plan.b.blocks * plan.b.copies,
        step_m=plan.a.blocks,
        step_n=plan.b.blocks,
        step_ka=step_ka,
        step_kb=step_kb,
        l0a_buffers=l0_buffers(problem.fix_base_m),
        l0b_buffers=l0_buffers(problem.fix_base_n),
    )
    whole_a, whole_b = (tile.depth * product.fractal_k >= core.k for tile in (plan.a, plan.b))
    tiling = tiling._replace(order=choose_order(problem, tiling, whole_a, whole_b))
    tiling = corrected(product, tiling, plan.b.copies)
    check_reservations(product, tiling)
    steps = (
        _grid_step(grid.cores),
        f"base block: {tiling.base_m} x {tiling.base_n} x {tiling.base_k}",
        f"L1 plan: {plan.name}",
    )
    return HeuristicChoice(tiling, steps=steps)


def _from_grid_plan(
    problem: MatmulProblem, product: Geometry, plan: GridPlan
) -> HeuristicChoice[MatmulTiling]:
    core = core_extents(product, plan.cores, split_k=False, align=True)
    step_ka, step_kb = plan_steps(product, plan.block)
    tiling = MatmulTiling(plan.cores.volume, *core, *plan.block)._replace(
        depth_a=2 * step_ka, depth_b=2 * step_kb, step_ka=step_ka, step_kb=step_kb
    )
    whole_a, whole_b = (step * plan.block.k >= core.k for step in (step_ka, step_kb))
    tiling = tiling._replace(order=choose_order(problem, tiling, whole_a, whole_b))
    steps = ("SetShape was not called: the grid algorithm", _grid_step(plan.cores))
    return HeuristicChoice(
        corrected(product, tiling, copies_b=2), approximate=plan.approximate, steps=steps
    )
