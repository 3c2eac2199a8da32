"""The work of a Conv2D tiling on its busiest core."""

from math import prod

import numpy as np

from cost.cube import CubeSteps, precision_of
from cost.models import Model
from cost.models.conv2d.core import BusiestCore
from cost.models.conv2d.windows import fewest_lines_read
from cost.work import Essentials, Traffic, Work, pieces, unavoidable_gm_bytes
from search_spaces.arithmetic import Column, negate, where
from search_spaces.conv2d.geometry import Geometry, geometry
from search_spaces.conv2d.kernel import select_kernel
from search_spaces.conv2d.problem import Conv2dProblem
from search_spaces.conv2d.sweep import deepest_step
from search_spaces.conv2d.tiling import HOLD_INPUT, Conv2dTiling, core_channels, geometry_of
from search_spaces.platforms import Platform
from search_spaces.space import PLAN_A, PLAN_B, least_along


def _input_runs(blocks: Column, rows: Column, whole_rows: Column) -> Column:
    """Contiguous pieces of one channel: a window of whole rows is a single one."""
    return where(whole_rows, np.minimum(blocks, rows), rows)


def _assemble(core: BusiestCore, inputs: Traffic, weights: Traffic, steps: CubeSteps) -> Work:
    loads = (inputs, weights, core.table_traffic())
    return Work(core.busy_cores, loads, steps, core.store(), _gm_bytes(core.conv))


def _work(conv: Geometry, tiling: Conv2dTiling, apart: bool) -> Work:
    core = BusiestCore(conv, tiling)
    holds_input = tiling.order == HOLD_INPUT
    down, across, copied, rows, columns = core.input_blocks()
    pixel_blocks, channel_blocks = down * across, pieces(core.channels, tiling.l1_n)
    # How often an operand is loaded again depends on the other operand's blocks.
    pixel_sweeps = least_along(PLAN_A, pixel_blocks) if apart else pixel_blocks
    channel_sweeps = least_along(PLAN_B, channel_blocks) if apart else channel_blocks

    # An operand held at part of the depth is fetched again for every tile.
    input_chunks = pieces(conv.full_depth, tiling.l1_depth_a)
    input_passes = where(
        input_chunks > 1,
        core.channel_tiles * np.maximum(core.pixel_tiles / pixel_blocks, 1),
        where(holds_input, 1.0, channel_sweeps),
    )
    runs = _input_runs(down, rows * across, tiling.m_mode or (across == 1) & (tiling.wo_dim == 1))
    inputs = core.input_traffic(input_passes, input_chunks, copied, rows * columns, runs)

    weight_chunks = pieces(conv.full_depth, tiling.l1_depth_b)
    whole_weights = (conv.problem.groups == 1) & (tiling.l1_n == core_channels(conv, tiling))
    weight_passes = where(
        weight_chunks > 1,
        core.tiles / channel_blocks,
        where(holds_input, core.stacks * where(whole_weights, 1.0, pixel_sweeps), core.groups),
    )
    weights = core.weight_traffic(weight_passes, weight_chunks, channel_blocks)

    # In a one-step reduction the held operand stays in L0 for a block, if it has one buffer.
    steps = pieces(conv.full_depth, tiling.l0_depth)
    keeps_input = (steps == 1) & holds_input & (tiling.l0a_buffers == 1)
    keeps_weights = (steps == 1) & negate(holds_input) & (tiling.l0b_buffers == 1)
    doubled = (tiling.l0a_buffers == 2) & (tiling.l0b_buffers == 2)
    cube_steps = core.cube_steps(
        steps,
        where(keeps_input, channel_sweeps / core.channel_tiles, 1.0),
        where(keeps_weights, np.minimum(pixel_sweeps / core.pixel_tiles, 1), 1.0),
        # Every tile starts in the first half of L0, so after an odd step nothing overlaps.
        doubled * (1 - steps % 2 / steps),
    )
    return _assemble(core, inputs, weights, cube_steps)


def work(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Work:
    return _work(geometry_of(problem, platform, tiling), tiling, apart=False)


def work_apart(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> Work:
    return _work(geometry_of(problem, platform, tiling), tiling, apart=True)


def least_work(problem: Conv2dProblem, platform: Platform, choices: Conv2dTiling) -> Work:
    """Each operand is loaded once, in one piece, and L0 takes the deepest step that fits."""
    conv = geometry_of(problem, platform, choices)
    core = BusiestCore(conv, choices)
    columns = problem.win if choices.m_mode else fewest_lines_read(conv.width, core.columns)
    pixels = fewest_lines_read(conv.height, core.rows) * columns
    inputs = core.input_traffic(1.0, 1.0, 1.0, pixels, runs=np.minimum(pixels, 1))
    weights = core.weight_traffic(core.groups, 1.0, 1.0)
    steps = pieces(conv.full_depth, deepest_step(conv, choices))
    cube_steps = core.cube_steps(
        steps,
        where(steps == 1, 1 / core.channel_tiles, 1.0),
        where(steps == 1, 1 / core.pixel_tiles, 1.0),
        overlapped=1.0,
    )
    return _assemble(core, inputs, weights, cube_steps)


def _gm_bytes(conv: Geometry) -> float:
    problem = conv.problem
    touched = prod(min(axis.size, axis.outputs * axis.kernel) for axis in (conv.height, conv.width))
    weights = problem.cout * problem.cin // problem.groups * conv.taps
    read = (problem.batch * problem.cin * touched + weights) * conv.element_bytes
    written = problem.batch * problem.cout * conv.pixels * conv.output_bytes
    return float(unavoidable_gm_bytes(conv.platform.l2_bytes, float(read), float(written)))


def essentials(problem: Conv2dProblem, platform: Platform) -> Essentials:
    conv = geometry(problem, platform)
    macs = problem.batch * conv.pixels * problem.cout * problem.cin // problem.groups * conv.taps
    return Essentials(_gm_bytes(conv), macs, precision_of(problem.dtype, problem.hf32))


def blind_spot(problem: Conv2dProblem, platform: Platform, tiling: Conv2dTiling) -> str | None:
    conv = geometry_of(problem, platform, tiling)
    selection = select_kernel(conv, tiling)
    if selection.small:
        return "the small kernel"
    return "the depthwise kernel" if selection.depthwise else None


MODEL = Model(
    work=work,
    work_apart=work_apart,
    least_work=least_work,
    essentials=essentials,
    blind_spot=blind_spot,
)
