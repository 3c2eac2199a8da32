"""The grid of cores that the TBE heuristic gives a block."""

from functools import reduce
from math import gcd, isqrt, sqrt
from typing import Literal, NamedTuple

from search_spaces.arithmetic import CUBE_EDGE, ceil_div, divisors, round_up
from search_spaces.platforms import KIB, Platform
from search_spaces.quant_matmul.problem import K_UNIT, QuantMatmulProblem

LINE_BYTES = 512
AIMED_LOAD_BYTES = 64 * KIB
FULL_L2_BYTES = 192 * KIB * KIB  # CANN takes any other size for the slower 910B4.
_FULL_CHIP = 24
_RAGGED_ROW_COST, _SHORT_ROW_COST = 2.0, 2.5
_UNSHARED_COST, _MISS_COST = 1.2, 2.9
_MERIT_OF_WHOLE_K, _MERIT_OF_STAYING = 3, 1
_SCALE_DEPTH = 4  # CANN counts a column's scale as this much more of K, and its bias as 1.


class Block(NamedTuple):
    rows: int
    columns: int
    depth: int


class Grid(NamedTuple):
    parts_m: int
    parts_n: int
    block: Block
    stays: Literal["A", "B"] | None  # In L1 for the whole run.
    merit: float
    busy_cores: int
    untidiness: tuple[int, int]  # How far from square it is, and its rounds.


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


def _row_cost(row_bytes: int) -> float:
    if row_bytes % LINE_BYTES == 0:
        return 1.0
    return _RAGGED_ROW_COST if row_bytes > LINE_BYTES else _SHORT_ROW_COST


def column_extras(problem: QuantMatmulProblem) -> int:
    return problem.integer_bias + _SCALE_DEPTH * (problem.per_channel and not problem.is_mixed)


def passing_load(problem: QuantMatmulProblem, width: int) -> int:
    """Beside an operand that stays: the shortest load of the aimed size that divides K."""
    fractals, aimed = ceil_div(problem.k, K_UNIT), ceil_div(AIMED_LOAD_BYTES, width * K_UNIT)
    shortest = next((count for count in divisors(fractals) if count >= aimed), fractals)
    # CANN searches only the side of the square root on which it starts.
    return int(K_UNIT * (fractals if aimed < isqrt(fractals) <= shortest else shortest))


def _busy_cores(blocks: int, parts: int) -> int:
    return int(ceil_div(blocks, ceil_div(blocks, parts)))


def _evened(length: int, side: int, parts: int) -> int:
    """The side that fills all rounds equally, unless it idles a core."""
    blocks = ceil_div(length, side)
    even: int = round_up(ceil_div(length, round_up(blocks, parts)), CUBE_EDGE)
    keeps_cores = _busy_cores(ceil_div(length, even), parts) >= _busy_cores(blocks, parts)
    return even if keeps_cores else side


def _nearest_factors(cores: int, ideal: float) -> tuple[int, int]:
    if ideal >= cores:
        return cores, cores
    factors = divisors(cores)
    above = next(index for index, factor in enumerate(factors) if factor >= ideal)
    return factors[max(above - 1, 0)], factors[above]


class GridChooser:
    def __init__(self, problem: QuantMatmulProblem, platform: Platform) -> None:
        self.problem, self.platform = problem, platform
        a_cost, b_cost = _row_cost(problem.a_row), _row_cost(problem.b_row)
        self._cost_ratio = a_cost / b_cost
        self._a_cost, self._b_cost = a_cost * problem.m, b_cost * problem.n  # Of one read.
        cached_width = platform.l2_bytes / problem.k
        self._cached = min(problem.m, problem.n) <= cached_width
        one_loads_well = (a_cost == 1 and problem.m <= cached_width) or (
            b_cost == 1 and problem.n <= cached_width
        )
        lenient, strict = _load_bounds(platform)
        self._bound = lenient if one_loads_well else strict
        self._evening_intensity = lenient.intensity
        self._whole_k, self._extras = round_up(problem.k, K_UNIT), column_extras(problem)

    def _splits(self, block: Block, down: int, across: int) -> list[tuple[int, int]]:
        cores = self.platform.cube_cores
        even_m, even_n = gcd(down, cores), gcd(across, cores)
        splits = {(even_m, min(across, cores // even_m)), (min(down, cores // even_n), even_n)}
        if even_m == 1:
            splits.add((min(down, cores), cores // min(down, cores)))
        if even_n == 1:
            splits.add((cores // min(across, cores), min(across, cores)))
        ideals = [
            sqrt(self._cost_ratio * cores * block.columns / block.rows),
            sqrt(cores * down * block.rows / (across * block.columns) / self._cost_ratio),
        ]
        if cores in (even_m, even_n):
            ideals.append(sqrt(cores))
        for ideal in ideals:
            for factor in _nearest_factors(cores, ideal):
                splits.add((min(factor, down), min(cores // factor, across)))
        return sorted(splits)

    def _staying(self, block: Block, rounds_m: int, rounds_n: int) -> Literal["A", "B"] | None:
        rows, columns, _ = block
        room, extras = self.platform.l1_bytes, self._extras
        if rounds_m == 1 and (
            self._whole_k * rows + 2 * (passing_load(self.problem, columns) + extras) * columns
            <= room
        ):
            return "A"
        if rounds_n == 1 and (
            (self._whole_k + extras) * columns + 2 * passing_load(self.problem, rows) * rows <= room
        ):
            return "B"
        return None

    def _rated(self, block: Block, parts_m: int, parts_n: int) -> Grid:
        problem, (rows, columns, depth) = self.problem, block
        down, across = ceil_div(problem.m, rows), ceil_div(problem.n, columns)
        rounds_m, rounds_n = ceil_div(down, parts_m), ceil_div(across, parts_n)
        doubled_bytes = 2 * (rows * depth + columns * (depth + self._extras))
        stays, merit = None, 0
        if depth >= self._whole_k and doubled_bytes <= self.platform.l1_bytes:
            merit = _MERIT_OF_WHOLE_K
            reads_a, reads_b = parts_n, parts_m if 1 in (rounds_m, rounds_n) else down
        elif stays := self._staying(block, rounds_m, rounds_n):
            merit, reads_a, reads_b = _MERIT_OF_STAYING, parts_n, parts_m
        else:
            reads_a, reads_b = rounds_n * parts_n, rounds_m * parts_m
        misses_a, misses_b = (1, 1) if self._cached else (rounds_n, rounds_m)
        traffic = (
            self._a_cost * (_UNSHARED_COST if parts_n == 1 else 1) * (reads_a - misses_a)
            + self._b_cost * (_UNSHARED_COST if parts_m == 1 else 1) * (reads_b - misses_b)
            + _MISS_COST * (problem.m * misses_a + problem.n * misses_b)
        )
        busy_m, busy_n = ceil_div(down, rounds_m), ceil_div(across, rounds_n)
        return Grid(
            parts_m=min(parts_m, down),
            parts_n=min(parts_n, across),
            block=block,
            stays=stays,
            merit=merit + 1 / traffic,
            busy_cores=busy_m * busy_n,
            untidiness=(abs(busy_m - busy_n), rounds_m * rounds_n),
        )

    def _evened_block(self, block: Block, parts_m: int, parts_n: int) -> Block:
        problem, (rows, columns, depth) = self.problem, block
        return Block(
            rows if problem.trans_a else _evened(problem.m, rows, parts_m),
            _evened(problem.n, columns, parts_n) if problem.trans_b else columns,
            depth,
        )

    def best_grid(self, block: Block) -> Grid:
        problem, bound = self.problem, self._bound
        down, across = ceil_div(problem.m, block.rows), ceil_div(problem.n, block.columns)
        intensity = 2 * problem.m * problem.n / (self._a_cost * across + self._b_cost * down)

        def better(best: Grid, other: Grid) -> Grid:
            busy = min(best.busy_cores, other.busy_cores) / self.platform.cube_cores
            if busy >= bound.busy_share and intensity < bound.intensity * busy * busy:
                return min(best, other, key=lambda g: (-g.merit, g.busy_cores, g.untidiness))
            return min(best, other, key=lambda g: (-g.busy_cores, -g.merit, g.untidiness))

        evens = intensity >= self._evening_intensity
        grids = (
            self._rated(self._evened_block(block, *split) if evens else block, *split)
            for split in self._splits(block, down, across)
        )
        return reduce(better, grids)
