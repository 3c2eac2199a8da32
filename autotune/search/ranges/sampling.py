"""The sizes of a range that are looked at closely. Each stands for those nearest to it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from search_spaces.arithmetic import CUBE_EDGE, round_up

_SEARCH_SPACING = 1.05
_HOTTEST_SEARCHED = 32
_HOTTEST_SURVEYED = 256
_SMALL = 128  # Up to here, one more row changes the time noticeably.


def _hottest(sizes: range, counts: Counter[int], most: int) -> list[int]:
    """None if all are called equally often."""
    is_even = len(counts) == len(sizes) and len(set(counts.values())) == 1
    return [] if is_even else [size for size, _ in counts.most_common(most)]


def sizes_to_search(sizes: range, counts: Counter[int]) -> list[int]:
    """A few per cent apart, and the most called ones."""
    chosen, size = {sizes[0], sizes[-1]}, sizes[0]
    while (size := round_up(int(size * _SEARCH_SPACING) + 1, CUBE_EDGE)) < sizes.stop:
        # Rows of a ragged length are copied differently, so every other size is ragged.
        chosen.add(size - len(chosen) % 2)
    return sorted(chosen.union(_hottest(sizes, counts, _HOTTEST_SEARCHED)))


def sizes_to_survey(sizes: range, counts: Counter[int]) -> list[int]:
    """Times jump at multiples of the cube's edge, so those are taken with both neighbours."""
    at_jumps = (size for size in sizes if size <= _SMALL or (size + 1) % CUBE_EDGE <= 2)
    return sorted({sizes[0], sizes[-1], *at_jumps, *_hottest(sizes, counts, _HOTTEST_SURVEYED)})


def neighbourhoods(chosen: Sequence[int]) -> list[range]:
    """For each chosen size, those that are nearest to it."""
    middles = [(before + after) // 2 + 1 for before, after in pairwise(chosen)]
    return [range(*ends) for ends in pairwise([chosen[0], *middles, chosen[-1] + 1])]
