"""How a grid of pieces loads the cores."""

from itertools import product
from math import prod


def grid_shares(axes: list[tuple[int, int]], cores: int) -> list[float]:
    """Each core's fraction of the work, given (length, piece) for each axis, slowest first.

    Pieces are cut at the end of their axis and dealt to the cores in turn.
    """
    fractions = [
        [min(piece, length - start) / length for start in range(0, length, piece)]
        for length, piece in axes
    ]
    shares = [0.0] * cores
    for index, piece_fractions in enumerate(product(*fractions)):
        shares[index % cores] += prod(piece_fractions)
    return shares
