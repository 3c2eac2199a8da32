"""CANN's order of templates: the first that applies and does not decline is taken."""

from collections.abc import Callable, Iterator
from typing import Any

from search_spaces.arithmetic import round_up
from search_spaces.errors import HeuristicError
from search_spaces.operator import HeuristicChoice
from search_spaces.platforms import ARCH_MC62, Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates import (
    big_dim,
    cut_choice,
    gather_choice,
    n_last,
    small_shape,
    tensor_move,
    vconv,
    vconv_021,
)
from search_spaces.transpose.templates.base import SQUARE_EDGE
from search_spaces.transpose.templates.boxes import NDDMA_LEVELS

_LONG_ROW = 32  # Elements, whatever their size.
_SMALL_BYTES = 4_000_000
_SMALL_BYTES_ON_MC62 = 1_000_000
_SMALL_BYTES_OF_LONG_ROWS_ON_MC62 = 400_000
_VCONV_LEAST_ROWS = 6
_BATCH_LEAST_EDGE = 9
_BATCH_LEAST_MATRIX = 448
_BATCH_LEAST_BYTES = 70_000


def _passes_batch_gate(problem: TransposeProblem) -> bool:
    """Keeps out matrices that are tiny, or at least half padding."""
    _, height, width = problem.shape
    return bool(
        min(height, width) >= _BATCH_LEAST_EDGE
        and problem.elements * problem.element_bytes >= _BATCH_LEAST_BYTES
        and height * width >= _BATCH_LEAST_MATRIX
        and 2 * height * width > round_up(height, SQUARE_EDGE) * round_up(width, SQUARE_EDGE)
    )


def _attempts(
    problem: TransposeProblem, platform: Platform
) -> Iterator[tuple[str, Callable[[TransposeProblem, Platform], Any]]]:
    long_rows = problem.keeps_rows and problem.shape[-1] >= _LONG_ROW
    small_bytes = _SMALL_BYTES
    if platform.arch == ARCH_MC62:
        small_bytes = _SMALL_BYTES_OF_LONG_ROWS_ON_MC62 if long_rows else _SMALL_BYTES_ON_MC62
        if vconv.VCONV.suits(problem) and problem.shape[0] >= _VCONV_LEAST_ROWS:
            yield "a 16-bit matrix tries vconv", vconv.choose
        if vconv_021.VCONV_021.suits(problem) and _passes_batch_gate(problem):
            yield "a batch of well-filled matrices tries vconv_021", vconv_021.choose
    if not problem.keeps_rows:
        yield "a moved last axis tries gather", gather_choice.choose
    if problem.rank == 1:
        yield "a plain copy takes tensor_move", tensor_move.choose
    elif problem.elements * problem.element_bytes < small_bytes:
        yield f"fewer than {small_bytes} bytes take small_shape", small_shape.choose
    elif long_rows:
        yield f"kept rows of {_LONG_ROW} elements or more take n_last", n_last.choose
    elif problem.rank <= NDDMA_LEVELS:
        yield f"up to {NDDMA_LEVELS} axes take cut_once or cut_twice", cut_choice.choose
    else:
        yield f"more than {NDDMA_LEVELS} axes take big_dim", big_dim.choose


def heuristic(problem: TransposeProblem, platform: Platform) -> HeuristicChoice[Any]:
    steps = [f"the axes reduce to shape {list(problem.shape)} and perm {list(problem.perm)}"]
    for step, choose in _attempts(problem, platform):
        if (tiling := choose(problem, platform)) is not None:
            return HeuristicChoice(tiling, steps=(*steps, step))
        steps.append(f"{step}, which declines")
    raise HeuristicError("every template declines")
