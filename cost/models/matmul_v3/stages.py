"""What MatMulV3 does besides multiplying."""

from dataclasses import replace
from typing import NamedTuple

from cost.machine import Machine
from cost.models.matmul.cache import miss_share
from cost.models.matmul.terms import VectorPass
from cost.work import Compute, ComputeTime
from search_spaces.arithmetic import Column
from search_spaces.matmul.geometry import Geometry
from search_spaces.matmul_v3.problem import MatmulV3Problem, geometry
from search_spaces.matmul_v3.repacking import repacking
from search_spaces.platforms import Platform


class Calls(NamedTuple):
    """Each call of the Matmul API sets up the pipeline again."""

    calls: Column

    def time(self, machine: Machine) -> ComputeTime:
        elapsed = self.calls * machine.rates["matmul_call_us"]
        return ComputeTime(elapsed, {"scalar": elapsed})


class Barrier(NamedTuple):
    """All cores meet, and a vector core then fetches these partial sums one after another."""

    partial_sums: Column = 0

    def time(self, machine: Machine) -> ComputeTime:
        fetching = machine.microseconds(self.partial_sums * machine.rates["transfer_cycles"])
        elapsed = machine.rates["core_barrier_us"] + fetching
        return ComputeTime(elapsed, {"vector": elapsed})


def after_repacking(
    problem: MatmulV3Problem, platform: Platform, cores: Column
) -> tuple[Geometry, tuple[Compute, ...]]:
    """The product as the cubes find it, and the stage that rewrites its operands first."""
    product, repacked = geometry(problem, platform), repacking(problem, platform)
    if not repacked.either:
        return product, ()
    elements = problem.k * (repacked.a * problem.m + repacked.b * problem.n)
    moved = 2.0 * problem.element_bytes * elements
    rewriting = VectorPass(moved, cores, moved * miss_share(product, moved), reorders=True)
    return replace(product, a_nz=repacked.a, b_nz=product.b_nz or repacked.b), (rewriting,)
