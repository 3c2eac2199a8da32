import pytest

from cost.replay.loops import Loop
from cost.replay.numbered import EvenPieces


@pytest.mark.parametrize(
    ("span", "step", "pieces"),
    [
        (range(3, 9), 3, [range(3, 6), range(6, 9)]),
        (range(3, 10), 3, [range(3, 6), range(6, 9), range(9, 10)]),
        (range(3, 5), 4, [range(3, 5)]),
    ],
)
def test_even_pieces_fold_as_the_listed_ones_do(span, step, pieces):
    loop = EvenPieces(span, step)
    assert (list(loop.items), len(loop.items)) == (pieces, len(pieces))
    assert loop.folded == Loop(pieces).folded
