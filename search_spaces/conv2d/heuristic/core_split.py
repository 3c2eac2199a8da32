"""The core split of the formula paths: the cheapest under the vendor's own cost formula."""

from itertools import product
from math import prod

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, round_up
from search_spaces.conv2d.geometry import Geometry
from search_spaces.conv2d.tiling import Conv2dTiling, core_images, unsplit, with_core_extents

_ELEMENTS_PER_CYCLE = 128


def cheapest_split(conv: Geometry, *, m_mode: bool) -> tuple[Conv2dTiling, int]:
    """The split with its per-core extents, and the cost that CANN logs as minCost."""
    cores, batch = conv.platform.cube_cores, conv.problem.batch
    row_dims = _dims(ceil_div(conv.pixels, CUBE_EDGE) if m_mode else conv.out_h, cores)
    splits_width = conv.one_dimensional and not m_mode
    few_rows = (
        not m_mode
        and not conv.one_dimensional
        and conv.out_h < _ELEMENTS_PER_CYCLE // conv.element_bytes // conv.out_w
    )
    candidates = product(
        divisors(cores) if batch >= 2 * cores else _dims(batch, cores),
        [1] if few_rows else row_dims,
        _dims(conv.out_w, cores) if splits_width else [1],
        divisors(conv.channel_tiles) if conv.c04 else _dims(conv.channel_tiles, cores),
        _dims(conv.groups, cores),
    )
    whole = unsplit(conv, m_mode=m_mode)

    def with_dims(dims: tuple[int, ...]) -> Conv2dTiling:
        batch_dim, ho_dim, wo_dim, n_dim, group_dim = dims
        return whole._replace(
            batch_dim=batch_dim, ho_dim=ho_dim, wo_dim=wo_dim, n_dim=n_dim, group_dim=group_dim
        )

    def rank(dims: tuple[int, ...]) -> tuple[int, bool, int, tuple[int, ...]]:
        return _cost(conv, with_dims(dims)), prod(dims) != cores, -dims[0], dims[1:]

    split = with_dims(min((dims for dims in candidates if prod(dims) <= cores), key=rank))
    cost = _cost(conv, split)
    if few_rows:
        spare = cores // split.launched_cores
        split = split._replace(ho_dim=max(dim for dim in row_dims if dim <= spare))
    return with_core_extents(conv, split), cost


def _dims(extent: int, cores: int) -> list[int]:
    shared = {*divisors(extent), *divisors(cores)}
    return sorted(dim for dim in shared if dim <= min(extent, cores))


def _weight_penalty(conv: Geometry) -> int:
    if conv.problem.weight_format == "FRACTAL_Z":
        return 1
    if conv.problem.layout == "NCHW":
        return 1 if conv.packed else 4
    return 10 if conv.c04 else 1


def _cost(conv: Geometry, split: Conv2dTiling) -> int:
    """Cycles to move one core's elements, plus its cube blocks."""
    problem, depth = conv.problem, conv.plain_depth
    if split.m_mode:
        inputs = conv.padded_cin * ceil_div(round_up(conv.input_pixels, CUBE_EDGE), split.ho_dim)
        outputs = ceil_div(round_up(conv.pixels, CUBE_EDGE), split.ho_dim)
    else:
        window = ceil_div(problem.hin, split.ho_dim) * ceil_div(problem.win, split.wo_dim)
        inputs = conv.full_channels * window
        outputs = ceil_div(conv.out_h, split.ho_dim) * ceil_div(conv.out_w, split.wo_dim)
        if conv.c04:
            depth = round_up(conv.taps, conv.channel_block)
    products = core_images(conv, split) * ceil_div(conv.groups, split.group_dim)
    channels = ceil_div(CUBE_EDGE * conv.channel_tiles, split.n_dim)
    weights = _weight_penalty(conv) * depth * (1 if conv.packed else channels)
    moving = products * (inputs + weights + channels * outputs) // _ELEMENTS_PER_CYCLE
    tiles = ceil_div(conv.channel_tiles, split.n_dim) * ceil_div(outputs, CUBE_EDGE)
    return int(moving + products * tiles * (conv.plain_depth // conv.channel_block))
