"""Loops over numbers, which fold without a look at each iteration."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class _Pieces:
    span: range
    step: int

    def __len__(self) -> int:
        return len(self.span[:: self.step])

    def __iter__(self) -> Iterator[range]:
        return map(self.at, range(0, len(self.span), self.step))

    def at(self, offset: int) -> range:
        return self.span[offset : offset + self.step]


class EvenPieces(Loop[range]):
    """Consecutive pieces of a span, of which the last may be short."""

    __slots__ = ()

    def __init__(self, span: range, step: int) -> None:
        pieces, offsets = _Pieces(span, step), step_offsets(len(span), step)
        self.items = pieces  # type: ignore[assignment]  # Listed only by a run that computes.
        self.folded = tuple((pieces.at(offset), count) for offset, count in offsets.folded)
        self.outline = offsets.outline
