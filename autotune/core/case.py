"""One normalised problem on one machine: the handle that all operator-neutral code works with."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from cost import pipeline
from cost.machine import Machine
from cost.models import Model, load_model
from cost.work import Work
from results_db.facts import problem_key
from search_spaces.fields import Record
from search_spaces.operator import HeuristicChoice, Operator
from search_spaces.platforms import Platform
from search_spaces.registry import load_operator
from search_spaces.rules import Judgement


@cache
def model_version() -> str:
    """A hash of the code that decides legality, baselines and times; it needs no bumping."""
    sources = hashlib.blake2b(digest_size=6)
    for package in ("search_spaces", "cost"):
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            sources.update(path.read_bytes())
    return sources.hexdigest()


@dataclass(frozen=True)
class Case:
    op: str
    problem: Any
    machine: Machine

    @property
    def platform(self) -> Platform:
        return self.machine.platform

    @property
    def operator(self) -> Operator[Any, Any]:
        return load_operator(self.op)

    @property
    def model(self) -> Model[Any, Any]:
        return load_model(self.op)

    @cached_property
    def key(self) -> str:
        return problem_key(self.op, self.platform, self.problem)

    @property
    def model_fingerprint(self) -> str:
        return self.machine.fingerprint + "-" + model_version()

    def heuristic(self) -> HeuristicChoice[Any]:
        return self.operator.heuristic(self.problem, self.platform)

    def read(self, record: Mapping[str, object]) -> Any:
        return self.operator.from_record(self.problem, self.platform, record)

    def write(self, tiling: Any) -> Record:
        return self.operator.to_record(self.problem, self.platform, tiling)

    def judge(self, tiling: Any) -> Judgement:
        return self.operator.judge(self.problem, self.platform, tiling)

    def work(self, tiling: Any) -> Work:
        return self.model.work(self.problem, self.platform, tiling)

    def breakdown(self, tiling: Any) -> pipeline.Breakdown | None:
        """None for a tiling so broken that it has no time, such as one with an empty tile."""
        try:
            with np.errstate(divide="raise", invalid="raise", over="raise"):
                breakdown = pipeline.breakdown(self.machine, self.work(tiling))
        except ArithmeticError:
            return None
        return breakdown if 0 < breakdown.time_us < math.inf else None

    def time_us(self, tiling: Any) -> float | None:
        breakdown = self.breakdown(tiling)
        return breakdown.time_us if breakdown else None

    def roofline_us(self) -> float:
        essentials = self.model.essentials(self.problem, self.platform)
        return pipeline.roofline_us(self.machine, essentials)
