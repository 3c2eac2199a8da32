"""The grid of cores that the TBE heuristic gives a block."""

from typing import NamedTuple

from search_spaces.arithmetic import ceil_div
from search_spaces.platforms import KIB, Platform
from search_spaces.quant_matmul.heuristic.tbe.layouts import Block, Layout, layouts, outline_of
from search_spaces.quant_matmul.problem import QuantMatmulProblem

FULL_L2_BYTES = 192 * KIB * KIB  # CANN takes any other size for the slower 910B4.
_FULL_CHIP = 24
_UNSHARED_COST, _MISS_COST = 1.2, 2.9


class _LoadBound(NamedTuple):
    """Loading bounds a block that computes less than this for each byte, on enough cores."""

    intensity: int
    busy_share: float


def _load_bounds(platform: Platform) -> tuple[_LoadBound, _LoadBound]:
    """With an operand that loads well, and with none."""
    if platform.cube_cores == _FULL_CHIP:
        return _LoadBound(146, 0.8), _LoadBound(280, 0.7)
    if platform.l2_bytes == FULL_L2_BYTES:
        return _LoadBound(122, 1.0), _LoadBound(234, 0.85)
    return _LoadBound(202, 0.75), _LoadBound(390, 0.5)


class GridChooser:
    def __init__(self, problem: QuantMatmulProblem, platform: Platform) -> None:
        self.problem, self.outline = problem, outline_of(problem, platform)
        a_cost, b_cost = self.outline.a_row_cost, self.outline.b_row_cost
        self._a_cost, self._b_cost = a_cost * problem.m, b_cost * problem.n  # Of one read.
        cached_width = platform.l2_bytes / problem.k
        self._cached = min(problem.m, problem.n) <= cached_width
        one_loads_well = (a_cost == 1 and problem.m <= cached_width) or (
            b_cost == 1 and problem.n <= cached_width
        )
        lenient, strict = _load_bounds(platform)
        self._bound = lenient if one_loads_well else strict
        self._evening_intensity = lenient.intensity

    def _merit(self, layout: Layout) -> float:
        """Less traffic decides among layouts of one kind."""
        (reads_a, reads_b), (lone_a, lone_b) = layout.reads, layout.unshared
        misses_b, misses_a = (1, 1) if self._cached else layout.rounds
        traffic = (
            self._a_cost * (_UNSHARED_COST if lone_a else 1) * (reads_a - misses_a)
            + self._b_cost * (_UNSHARED_COST if lone_b else 1) * (reads_b - misses_b)
            + _MISS_COST * (self.problem.m * misses_a + self.problem.n * misses_b)
        )
        return layout.merit + 1 / traffic

    def _beats(self, other: Layout, best: Layout, intensity: float) -> bool:
        busy = min(best.busy_cores, other.busy_cores) / self.outline.cores
        load_bound = (
            busy >= self._bound.busy_share and intensity < self._bound.intensity * busy * busy
        )
        if not load_bound and other.busy_cores != best.busy_cores:
            return other.busy_cores > best.busy_cores
        ours = -self._merit(other), other.busy_cores, other.untidiness
        return ours < (-self._merit(best), best.busy_cores, best.untidiness)

    def best_layout(self, block: Block) -> Layout:
        problem = self.problem
        down, across = ceil_div(problem.m, block.rows), ceil_div(problem.n, block.columns)
        intensity = 2 * problem.m * problem.n / (self._a_cost * across + self._b_cost * down)
        best, *others = layouts(self.outline, block, intensity >= self._evening_intensity)
        for other in others:
            if self._beats(other, best, intensity):
                best = other
        return best
