"""The cheapest way to cut a row of sizes into a limited number of pieces."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from autotune.search.landscape import Times


class Cut(NamedTuple):
    places: slice  # In the row.
    option: int


def cheapest_cuts(
    losses: Iterable[Times], options: int, most_pieces: int, price_of_piece: float
) -> list[Cut]:
    """Each piece takes one option for all its sizes. `losses` has each size's, by option.

    This is dynamic programming: at each size, a piece either goes on, or begins after the
    cheapest way to end one piece fewer at the size before.
    """
    # By the number of earlier pieces, and by the option of the piece that is open.
    totals = np.full((most_pieces, options), inf)
    totals[0] = 0
    starts = np.zeros(totals.shape, np.intp)
    counts = np.arange(most_pieces)
    best_options, best_starts = [], []  # By place, and by the number of earlier pieces.
    for place, own_losses in enumerate(losses):
        totals += own_losses
        best_options.append(best := totals.argmin(axis=1))
        best_starts.append(starts[counts, best])
        ended = totals[counts, best]
        anew = ended[:-1, None] + price_of_piece
        starts[1:][anew < totals[1:]] = place + 1
        np.minimum(totals[1:], anew, out=totals[1:])
    cuts, stop = [], len(best_starts)
    for earlier in range(int(ended.argmin()), -1, -1):
        start = int(best_starts[stop - 1][earlier])
        cuts.append(Cut(slice(start, stop), int(best_options[stop - 1][earlier])))
        stop = start
    return cuts[::-1]
