"""The sizes of a range that are looked at closely. Each stands for those nearest to it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from search_spaces.arithmetic import CUBE_EDGE, round_up

_SEARCH_SPACING = 1.05
_ALIGNED_SEARCHED = 24
_HOTTEST_SEARCHED = 32
_HOTTEST_SURVEYED = 256
_SMALL = 128  # Up to here, one more row changes the time noticeably.


def _hottest(sizes: range, counts: Counter[int], most: int) -> list[int]:
    """Empty if all are called equally often."""
    is_even = len(counts) == len(sizes) and len(set(counts.values())) == 1
    return [] if is_even else [size for size, _ in counts.most_common(most)]


def _aligned(sizes: range, alignment: int | None) -> set[int]:
    """The first multiples of the alignment, of twice the alignment, and so on."""
    steps = (
        [alignment << doubling for doubling in range(sizes.stop.bit_length())] if alignment else []
    )
    runs = (range(round_up(sizes.start, step), sizes.stop, step) for step in steps)
    return {size for run in runs for size in run[:_ALIGNED_SEARCHED]}


def sizes_to_search(sizes: range, counts: Counter[int], alignment: int | None) -> list[int]:
    """A few per cent apart, the best aligned ones, and the most called ones."""
    chosen, size = {sizes[0], sizes[-1]}, sizes[0]
    while (size := round_up(int(size * _SEARCH_SPACING) + 1, CUBE_EDGE)) < sizes.stop:
        chosen.add(size - 1 if alignment else size)
    hottest = _hottest(sizes, counts, _HOTTEST_SEARCHED)
    return sorted(chosen.union(hottest, _aligned(sizes, alignment)))


def sizes_to_survey(sizes: range, counts: Counter[int]) -> list[int]:
    """Times jump at multiples of the cube's edge, so those are taken with both neighbours."""
    at_jumps = (size for size in sizes if size <= _SMALL or (size + 1) % CUBE_EDGE <= 2)
    return sorted({sizes[0], sizes[-1], *at_jumps, *_hottest(sizes, counts, _HOTTEST_SURVEYED)})


def neighbourhoods(chosen: Sequence[int]) -> list[range]:
    """For each chosen size, those that are nearest to it."""
    middles = [(before + after) // 2 + 1 for before, after in pairwise(chosen)]
    return [range(*ends) for ends in pairwise([chosen[0], *middles, chosen[-1] + 1])]
