"""How the formula paths grow tiles and blocks: along short lists, for as long as they fit."""

from collections.abc import Callable, Sequence

from search_spaces.arithmetic import ACCUMULATOR_BYTES, CUBE_EDGE, ceil_div, divisors, powers_of_two
from search_spaces.conv2d.geometry import MAX_L1_DEPTH, MAX_TILE_PIXELS, Geometry

# The tiler sets this much of L1 aside for an operand that it streams.
STREAM_RESERVE_BYTES = 65_536


def ladder(extent: int, cap: int, unit: int = 1) -> list[int]:
    """Tile sizes for an extent: its divisors and the powers of two, in whole units."""
    units = ceil_div(extent, unit)
    rungs = {*divisors(units), *powers_of_two(units)}
    return sorted(rung * unit for rung in rungs if rung * unit <= cap)


def cube_ladder(extent: int) -> list[int]:
    return ladder(extent, MAX_TILE_PIXELS, CUBE_EDGE)


def even_blocks(tile: int, extent: int) -> list[int]:
    """Block sizes that cut an extent into equal numbers of tiles."""
    return [tile * count for count in divisors(ceil_div(extent, tile))]


def depth_lists(conv: Geometry) -> tuple[list[int], list[int]]:
    """The L1 depths on offer for the input and for the weights."""
    depths = even_blocks(conv.slab_depth, conv.full_depth)
    return [depth for depth in depths if depth <= MAX_L1_DEPTH], depths


def weight_bias(conv: Geometry) -> int:
    """How much dearer the tiler rates a byte of weights than a byte of input."""
    return 4 if conv.problem.weight_format == "NCHW" else 1


def is_admissible(conv: Geometry, pixels: int, channels: int) -> bool:
    return (
        pixels <= MAX_TILE_PIXELS
        and ACCUMULATOR_BYTES * pixels * channels <= conv.platform.l0c_bytes
        and max(conv.bias_bytes, conv.scale_bytes) * channels <= conv.platform.bias_table_bytes
    )


def climb(
    ladders: Sequence[Sequence[int]],
    preference: Callable[..., Sequence[int]],
    allowed: Callable[..., bool],
) -> list[int]:
    """Advance the most preferred ladder that has a next rung, until a step is not allowed."""
    tile = [rungs[0] for rungs in ladders]
    while growable := [axis for axis in preference(*tile) if tile[axis] < ladders[axis][-1]]:
        axis, grown = growable[0], list(tile)
        grown[axis] = next(rung for rung in ladders[axis] if rung > tile[axis])
        if not allowed(*grown):
            break
        tile = grown
    return tile
