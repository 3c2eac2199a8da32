"""CANN's MatMulV3 tiler for the 910B and 910_93: a draft, then the first template that applies."""

from search_spaces.matmul_v3.heuristic.base import draft, shorten_steps
from search_spaces.matmul_v3.heuristic.deterministic import (
    deterministic_split_k,
    suits_deterministic_split_k,
)
from search_spaces.matmul_v3.heuristic.l2_tiles import cut_for_l2
from search_spaces.matmul_v3.heuristic.resident import a_resident, b_resident, narrow_output
from search_spaces.matmul_v3.heuristic.serial import serial_split_k, suits_serial_split_k
from search_spaces.matmul_v3.heuristic.wide_decode import wide_decode
from search_spaces.matmul_v3.problem import MatmulV3Problem
from search_spaces.matmul_v3.repacking import repacking
from search_spaces.matmul_v3.tiling import DETERMINISTIC_TEMPLATES, MatmulV3Tiling, Template
from search_spaces.operator import HeuristicChoice
from search_spaces.platforms import Platform

_WIDEST_BIAS = 256


def _is_closed_source(problem: MatmulV3Problem, platform: Platform) -> bool:
    """Ordinary LLM decode, for which a legacy library chooses the block and the steps."""
    plain = problem.b_format == "ND" and not problem.bias and problem.output_bytes == 2
    decode = problem.layout == "NT" and problem.m <= 128
    return plain and decode and not repacking(problem, platform).either


def _choose_template(
    problem: MatmulV3Problem, platform: Platform, tiling: MatmulV3Tiling
) -> MatmulV3Tiling:
    for template in (narrow_output, a_resident, wide_decode, b_resident):
        tiling = template(problem, platform, tiling)
        if tiling.template != Template.BASE:
            return tiling
    tiling, fits_l2 = cut_for_l2(problem, platform, tiling)
    if suits_serial_split_k(problem, platform, fits_l2=fits_l2) and (
        serial := serial_split_k(problem, platform, tiling)
    ):
        return serial
    if suits_deterministic_split_k(problem, platform):
        return deterministic_split_k(problem, platform, tiling)
    return tiling


def _fit_bias_table(tiling: MatmulV3Tiling) -> MatmulV3Tiling:
    tiling = tiling._replace(base_n=min(tiling.base_n, _WIDEST_BIAS))
    if tiling.template in (Template.BASE, Template.A_RESIDENT):
        return tiling._replace(core_n=tiling.base_n)
    return tiling


def heuristic(problem: MatmulV3Problem, platform: Platform) -> HeuristicChoice[MatmulV3Tiling]:
    first = draft(problem, platform)
    closed = _is_closed_source(problem, platform)
    if closed:
        first = first._replace(l2_blocks_m=1, l2_blocks_n=1)
    tiling = _choose_template(problem, platform, first)
    if problem.bias:
        tiling = _fit_bias_table(tiling)
    if tiling.template == Template.BASE:
        tiling = shorten_steps(problem, platform, tiling)
    steps = (
        f"draft block {first.base_m} x {first.base_n} x {first.base_k}",
        f"template {Template(tiling.template).name.lower().replace('_', ' ')}",
    )
    replaced = tiling.template in (Template.WIDE_DECODE, *DETERMINISTIC_TEMPLATES)
    return HeuristicChoice(tiling, approximate=closed and not replaced, steps=steps)
