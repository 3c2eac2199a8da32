"""The steps of a reduction whose operands pass through L1 in chunks."""

from collections.abc import Iterator
from typing import NamedTuple

from cost.replay.errors import require
from cost.replay.loops import clip
from cost.replay.run import Run


class Step(NamedTuple):
    """One product in L0, and the stretches of the reduction that are fetched just before it."""

    depths: range
    input_fetch: range | None
    weight_fetch: range | None


def reduction_steps(
    run: Run, depth: int, step: int, input_chunk: int | None, weight_chunk: int | None
) -> Iterator[Step]:
    """An operand without a chunk is in L1 already."""

    def fetch(depths: range, chunk: int | None, operand: str) -> range | None:
        if chunk is None:
            return None
        start = depths.start // chunk * chunk
        require(depths.stop <= start + chunk, f"a step reads past the {operand} held in L1")
        return clip(start, start + chunk, depth) if depths.start == start else None

    for depths in run.cut(range(depth), step):
        yield Step(
            depths, fetch(depths, input_chunk, "input"), fetch(depths, weight_chunk, "weights")
        )
