"""The kernels of the basic tiler, in which each core takes a run of single base blocks."""

from cost.models.matmul.cache import cold_bytes, footprint_bytes, reread_bytes
from cost.models.matmul.terms import Cut, cube_steps, operand_traffic, through_the_api
from cost.models.quant_matmul.scaling import (
    Dequantisation,
    column_traffic,
    cube_store,
    vector_passes,
    with_vector_core,
)
from cost.work import Overlap, Traffic, Work
from search_spaces.arithmetic import ceil_div
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul.tiling import Side, sides
from search_spaces.platforms import Platform
from search_spaces.quant_matmul.problem import QuantMatmulProblem, geometry
from search_spaces.quant_matmul.shares import block_runs
from search_spaces.quant_matmul.tiling import BasicTiling


def _in_blocks(traffic: Traffic, whole_blocks: float, blocks: int) -> Traffic:
    """A short block moves fewer bytes than a whole one, but in as many transfers."""
    return traffic._replace(transfers=traffic.transfers * blocks / whole_blocks)


def _missed_bytes(product: Geometry, tiling: BasicTiling) -> float:
    """A's strips pass from one L2 tile to the next in its row; B's return only in the next row."""
    rows = min(tiling.l2_blocks_m * tiling.base_m, product.m)
    columns = min(tiling.l2_blocks_n * tiling.base_n, product.n)
    in_tile = footprint_bytes(product, rows, columns, product.k)
    in_row = footprint_bytes(product, rows, product.n, product.k)
    down, across = ceil_div(product.m, tiling.base_m), ceil_div(product.n, tiling.base_n)
    tile_rows = ceil_div(product.m, rows)
    return float(
        reread_bytes(product, product.m, across, in_tile)
        + reread_bytes(product, product.n, tile_rows, in_row)
        + reread_bytes(product, product.n, 1 + down - tile_rows, in_tile)
    )


def basic_work(problem: QuantMatmulProblem, platform: Platform, tiling: BasicTiling) -> Work:
    """Each tensor is counted on the core that moves most of it."""
    product = geometry(problem, platform)
    runs = block_runs(problem, tiling._replace(cores=min(tiling.cores, platform.cube_cores)))
    rows = Cut(min(tiling.base_m, product.m), tiling.base_m)
    columns = Cut(min(tiling.base_n, product.n), tiling.base_n)
    # Each as the whole blocks that its bytes amount to, and the blocks that there are.
    of_a = max((run.rows / rows.extent, run.blocks) for run in runs)
    of_b = max((run.columns / columns.extent, run.blocks) for run in runs)
    of_c = max((run.outputs / (rows.extent * columns.extent), run.blocks) for run in runs)

    def reads(side: Side, width: Cut, share: tuple[float, int]) -> Traffic:
        depth = Cut(product.k, side.step_k * tiling.base_k)
        overlap = Overlap.FULL if side.doubled else Overlap.NONE
        traffic = operand_traffic(product, side.operand, width, depth, share[0], overlap)
        waited_for = cold_bytes(product, side.operand.width, len(runs))
        return _in_blocks(traffic, *share)._replace(cold_bytes=waited_for)

    (a, b), (whole_blocks, blocks) = sides(product, tiling), of_c
    constants = column_traffic(problem, product, columns, of_b[0])
    store = cube_store(problem, product, (rows, columns), whole_blocks, tiling.l0c_buffers)
    depth = Cut(product.k, tiling.base_k)
    work = Work(
        len(runs),
        (
            reads(a, rows, of_a),
            reads(b, columns, of_b),
            *(_in_blocks(each, *of_b) for each in constants),
        ),
        cube_steps(product, rows, columns, depth, whole_blocks, doubled=True),
        _in_blocks(store, *of_c),
        _missed_bytes(product, tiling),
    )
    work = through_the_api(work)
    if not problem.is_mixed:
        return work
    outputs = whole_blocks * rows.extent * columns.extent
    passes = blocks * vector_passes(rows, tiling.vector_rows)
    return with_vector_core(work, Dequantisation(problem, outputs, blocks, passes, late_blocks=1))
