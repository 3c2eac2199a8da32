"""Loops over numbers, which fold without a look at each iteration."""

from collections.abc import Iterable, Sequence

from cost.replay.loops import Loop


class CountedLoop(Loop[int]):
    """For each kind of iteration, the caller gives one that stands for it, and their count."""

    __slots__ = ()

    def __init__(self, numbers: Sequence[int], kinds: Iterable[tuple[int, int]]) -> None:
        self.items = numbers  # type: ignore[assignment]  # Only read, and too long for a tuple.
        self.folded = tuple((example, count) for example, count in kinds if count)
        self.outline = frozenset(self.folded)


def step_offsets(length: int, step: int) -> Loop[int]:
    """All steps are alike but a short last one."""
    full, rest = divmod(length, step)
    return CountedLoop(range(0, length, step), [(0, full), (length - rest, min(rest, 1))])
