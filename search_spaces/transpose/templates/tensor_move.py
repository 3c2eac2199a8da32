"""`tensor_move`: a plain copy through two buffers."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import Column, ceil_div
from search_spaces.fields import require_tiling_fields
from search_spaces.launch import Misstated
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, buffer_rule, range_rule
from search_spaces.space import Limits, distinct_splits
from search_spaces.transpose.factors import COARSE, factor_ladder, pinned_cores
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import Template, nonzero_rule
from search_spaces.transpose.templates.boxes import even_boundaries, even_split_fields, given_cores


class MoveTiling(NamedTuple):
    step: Column
    cores: Column
    template: str = "tensor_move"
    misstated: Misstated = ()


def choose(problem: TransposeProblem, platform: Platform) -> MoveTiling:
    cores = platform.vector_cores if problem.elements >= platform.vector_cores else 1
    return MoveTiling(platform.ub_bytes // 2 // problem.element_bytes, cores)


def _rules(problem: TransposeProblem, platform: Platform, tiling: MoveTiling) -> Iterator[Rule]:
    yield nonzero_rule("inUbFactor", tiling.step)
    yield range_rule("share", "realCoreNum", tiling.cores, 1, problem.elements)
    yield buffer_rule("ub", "UB", 2 * tiling.step * problem.element_bytes, platform.ub_bytes)


def _candidates(
    problem: TransposeProblem, platform: Platform, limits: Limits
) -> Iterator[MoveTiling]:
    longest, unit = choose(problem, platform).step, problem.block_elements

    def steps(cores: int) -> list[int]:
        ladder = factor_ladder(ceil_div(problem.elements, cores), longest, unit, 1, rungs=COARSE)
        return limits.candidates("inUbFactor", ladder)

    splits = pinned_cores(limits) or distinct_splits(problem.elements, platform.vector_cores)
    pairs = [(step, cores) for cores in splits if cores for step in steps(cores)]
    yield MoveTiling(*np.array(pairs, np.int64).reshape(-1, 2).T)


def _shares(problem: TransposeProblem, tiling: MoveTiling) -> list[float]:
    boundaries = even_boundaries(problem.elements, tiling.cores)
    return [(end - start) / problem.elements for start, end in pairwise(boundaries)]


def _read(problem: TransposeProblem, platform: Platform, values: Mapping[str, int]) -> MoveTiling:
    require_tiling_fields(values, ["inUbFactor"])
    cores = given_cores(values)
    return MoveTiling(
        values["inUbFactor"], choose(problem, platform).cores if cores is None else cores
    )


TENSOR_MOVE: Template[MoveTiling] = Template(
    name="tensor_move",
    key=10000,
    needs="one axis",
    suits=lambda problem: problem.rank == 1,
    rules=_rules,
    candidates=_candidates,
    blocks=lambda _, tiling: tiling.cores,
    shares=_shares,
    decisions=lambda _, tiling: {"realCoreNum": tiling.cores, "inUbFactor": tiling.step},
    derived=lambda problem, tiling: even_split_fields(problem.elements, tiling.cores),
    read=_read,
)
