"""What `n_last`, `cut_once`, `cut_twice` and `big_dim` share: boxes dealt evenly to the cores."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from search_spaces.arithmetic import Column, ceil_div, minimum
from search_spaces.fields import Record, require_tiling_fields, require_within
from search_spaces.launch import Misstated
from search_spaces.platforms import Platform
from search_spaces.rules import Rule, all_hold, range_rule
from search_spaces.space import Limits, take
from search_spaces.transpose.factors import core_budgets, pinned_cores, spread, worthwhile
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.templates.base import Template
from search_spaces.transpose.walk import Walk

NDDMA_LEVELS = 5  # Of the strided load that permutes as it copies.
IN_CUT = {"inCutIndex": "in_axis", "inUbFactor": "in_factor"}
OUT_CUT = {"outCutIndex": "out_position", "outUbFactor": "out_factor"}


class BoxTiling(NamedTuple):
    template: str
    in_axis: int = 0
    out_position: int = 0
    in_factor: Column = 0
    out_factor: Column = 0
    cores: Column = 1
    misstated: Misstated = ()


def walk_of(problem: TransposeProblem, tiling: BoxTiling) -> Walk:
    """A tile is whole inside each of its cuts, and 1 on the axes outside them."""
    axes, out_axis = tuple(range(problem.rank)), problem.perm[tiling.out_position]
    inside_input = axes[tiling.in_axis + 1 :]
    inside_output = problem.perm[tiling.out_position + 1 :]
    in_cut, out_cut = {tiling.in_axis: tiling.in_factor}, {out_axis: tiling.out_factor}
    whole, cuts, order = {
        "n_last": (inside_input, in_cut, axes),
        "cut_once": (inside_input + inside_output, out_cut, problem.perm),
        "cut_twice": (inside_input + inside_output, in_cut | out_cut, axes),
        "big_dim": (inside_output, out_cut, problem.perm),
    }[tiling.template]
    extents = tuple(
        minimum(cuts[axis], length) if axis in cuts else length if axis in whole else 1
        for axis, length in enumerate(problem.shape)
    )
    return Walk(problem.shape, extents, tuple(cuts), order, tiling.template == "cut_twice")


def on_all_cores(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> BoxTiling:
    return tiling._replace(cores=min(walk_of(problem, tiling).tiles, platform.vector_cores))


def even_split_fields(units: int, cores: int) -> Record:
    return {"blkFactor": units // cores, "blkTailFactor": units % cores}


def even_boundaries(units: int, cores: int) -> list[int]:
    """The first cores take one unit more."""
    return [core * (units // cores) + min(core, units % cores) for core in range(cores + 1)]


def given_cores(values: Mapping[str, int]) -> int | None:
    return values.get("realCoreNum", values.get("blockDim"))


def _shares(problem: TransposeProblem, tiling: BoxTiling) -> list[float]:
    walk = walk_of(problem, tiling)
    return walk.shares(even_boundaries(walk.tiles, tiling.cores))


def _decisions(fields: Mapping[str, str], problem: TransposeProblem, tiling: BoxTiling) -> Record:
    cuts = {name: getattr(tiling, field) for name, field in fields.items()}
    return cuts | {"realCoreNum": tiling.cores}


def _derived(fields: Mapping[str, str], problem: TransposeProblem, tiling: BoxTiling) -> Record:
    tails = {}
    if "inUbFactor" in fields:
        tails["inTailFactor"] = problem.shape[tiling.in_axis] % tiling.in_factor
    if "outUbFactor" in fields:
        tails["outTailFactor"] = problem.out_shape[tiling.out_position] % tiling.out_factor
    return tails | even_split_fields(walk_of(problem, tiling).tiles, tiling.cores)


def _read(
    name: str,
    fields: Mapping[str, str],
    problem: TransposeProblem,
    platform: Platform,
    values: Mapping[str, int],
) -> BoxTiling:
    if name == "cut_once":
        values = {"inUbFactor": 1, **values}  # The kernel ignores it.
    require_tiling_fields(values, fields)
    for index in ("inCutIndex", "outCutIndex"):
        require_within(f"tiling field {index}", values.get(index, 0), 0, problem.rank - 1)
    cuts: Record = {field: values[cann_name] for cann_name, field in fields.items()}
    tiling = BoxTiling(name, **cuts)
    if (cores := given_cores(values)) is not None:
        return tiling._replace(cores=cores)
    has_empty_tile = 0 in (
        values.get(name) for name in ("inUbFactor", "outUbFactor") if name in fields
    )
    return tiling if has_empty_tile else on_all_cores(problem, platform, tiling)


def box_template(
    *,
    name: str,
    key: int,
    needs: str,
    suits: Callable[[TransposeProblem], bool],
    fields: Mapping[str, str],
    tile_rules: Callable[[TransposeProblem, Platform, BoxTiling], Iterable[Rule]],
    tiles: Callable[[TransposeProblem, Platform, Limits], Iterable[BoxTiling]],
) -> Template[BoxTiling]:
    """Adds the split over cores to a template's own rules and candidate tiles."""

    def rules(problem: TransposeProblem, platform: Platform, tiling: BoxTiling) -> Iterator[Rule]:
        yield from tile_rules(problem, platform, tiling)
        yield range_rule("share", "realCoreNum", tiling.cores, 1, walk_of(problem, tiling).tiles)

    def candidates(
        problem: TransposeProblem, platform: Platform, limits: Limits
    ) -> Iterator[BoxTiling]:
        for tilings in tiles(problem, platform, limits):
            legal = all_hold(rule.holds for rule in tile_rules(problem, platform, tilings))
            volume = prod(walk_of(problem, tilings).extents)
            kept = take(tilings, worthwhile(problem, platform, volume, legal))
            budgets = core_budgets(problem, platform, limits)
            kept, per_core = spread(kept, walk_of(problem, kept).tiles, budgets)
            fewest = ceil_div(walk_of(problem, kept).tiles, per_core)
            cores = np.full_like(fewest, budgets[0]) if pinned_cores(limits) else fewest
            yield kept._replace(cores=cores)

    return Template(
        name=name,
        key=key,
        needs=needs,
        suits=suits,
        rules=rules,
        candidates=candidates,
        blocks=lambda _, tiling: tiling.cores,
        shares=_shares,
        decisions=partial(_decisions, fields),
        derived=partial(_derived, fields),
        read=partial(_read, name, fields),
    )
