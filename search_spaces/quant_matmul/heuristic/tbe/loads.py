"""How much of K the TBE heuristic loads at a time."""

from search_spaces.arithmetic import ceil_div, divisors, round_down, round_up
from search_spaces.platforms import Platform
from search_spaces.quant_matmul.heuristic.tbe.grid import (
    AIMED_LOAD_BYTES,
    LINE_BYTES,
    Block,
    Grid,
    column_extras,
    passing_load,
)
from search_spaces.quant_matmul.problem import K_UNIT, QuantMatmulProblem


def _dividing_lengths(length: int) -> list[int]:
    """In whole fractals, shortest first."""
    return [K_UNIT * count for count in divisors(length // K_UNIT)]


def _longest_divisor(length: int, most: int) -> int:
    return max((each for each in _dividing_lengths(length) if each <= most), default=K_UNIT)


def _beside_resident(problem: QuantMatmulProblem, width: int, room: int, k_contiguous: bool) -> int:
    load = passing_load(problem, width)
    whole_lines = (
        length
        for length in _dividing_lengths(round_up(problem.k, K_UNIT))
        if k_contiguous and length % LINE_BYTES == 0 and load <= length <= room // (2 * width)
    )
    return next(whole_lines, load)


def _grown(
    loads: tuple[int, int], widths: tuple[int, int], room: int, whole_k: int
) -> tuple[int, int]:
    """The first operand takes as many of its loads as fit, and the second a divisor of that."""
    (load, other_load), (width, other_width) = loads, widths
    most = min(whole_k, (room - other_load * other_width) // width)
    if most < load:
        return loads
    load = round_down(most, load)
    return load, _longest_divisor(load, (room - load * width) // other_width)


def _both_passing(problem: QuantMatmulProblem, platform: Platform, block: Block) -> tuple[int, int]:
    rows, columns, depth = block
    whole_k = round_up(problem.k, K_UNIT)
    room = platform.l1_bytes // 2 - column_extras(problem) * columns  # For one load of each.
    aimed = ceil_div(AIMED_LOAD_BYTES, max(rows, columns))
    plain = next((length for length in _dividing_lengths(depth) if length >= aimed), depth)
    lined = min(round_up(plain, LINE_BYTES), depth)
    load_a, load_b = plain if problem.trans_a else lined, lined if problem.trans_b else plain
    if problem.trans_b and not problem.trans_a:
        load_a = load_b = round_down(min(whole_k, room // (rows + columns)), lined)
    elif whole_k % (LINE_BYTES // 2) == 0:
        return load_a, load_b
    if not problem.trans_a:
        load_a, load_b = _grown((load_a, load_b), (rows, columns), room, whole_k)
    elif problem.trans_b:
        load_b, load_a = _grown((load_b, load_a), (columns, rows), room, whole_k)
    return load_a, load_b


def k_loads(problem: QuantMatmulProblem, platform: Platform, grid: Grid) -> tuple[int, int]:
    """Of A and of B."""
    (rows, columns, depth), whole_k = grid.block, round_up(problem.k, K_UNIT)
    bias_bytes = problem.integer_bias * columns
    if depth >= whole_k:
        return whole_k, whole_k
    if grid.stays == "A":
        room = platform.l1_bytes - whole_k * rows - 2 * bias_bytes
        return whole_k, _beside_resident(problem, columns, room, problem.trans_b)
    if grid.stays == "B":
        room = platform.l1_bytes - whole_k * columns - bias_bytes
        return _beside_resident(problem, rows, room, not problem.trans_a), whole_k
    return _both_passing(problem, platform, grid.block)


def base_depth(platform: Platform, block: Block, shorter_load: int) -> int:
    deepest = min(platform.l0a_bytes // block.rows, platform.l0b_bytes // block.columns) // 2
    return _longest_divisor(shorter_load, deepest)
