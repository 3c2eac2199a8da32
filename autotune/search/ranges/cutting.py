"""The cheapest way to cut a row of cells into a limited number of pieces."""

from math import inf
from typing import NamedTuple

import numpy as np

from autotune.search.landscape import Times


class Cut(NamedTuple):
    first_cell: int
    last_cell: int
    option: int


def cheapest_cuts(losses: Times, most_pieces: int, price_of_piece: float) -> list[Cut]:
    """Each piece takes one option for all its cells. `losses` is by cell and option.

    This is dynamic programming: at each cell, a piece either goes on, or begins after the
    cheapest way to end one piece fewer at the cell before.
    """
    cells, options = losses.shape
    # By the number of earlier pieces, and by the option of the piece that is open.
    totals = np.full((most_pieces, options), inf)
    totals[0] = 0
    starts = np.zeros(totals.shape, np.intp)
    counts = np.arange(most_pieces)
    best_options = np.empty((cells, most_pieces), np.intp)
    best_starts = np.empty_like(best_options)
    for cell, cell_losses in enumerate(losses):
        totals += cell_losses
        best_options[cell] = best = totals.argmin(axis=1)
        best_starts[cell] = starts[counts, best]
        ended = totals[counts, best]
        anew = ended[:-1, None] + price_of_piece
        starts[1:][anew < totals[1:]] = cell + 1
        np.minimum(totals[1:], anew, out=totals[1:])
    cuts, last = [], cells - 1
    for earlier in range(int(ended.argmin()), -1, -1):
        cuts.append(Cut(int(best_starts[last, earlier]), last, int(best_options[last, earlier])))
        last = cuts[-1].first_cell - 1
    return cuts[::-1]
