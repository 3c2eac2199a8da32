"""One problem as one in-memory Optuna study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, TrialState

from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.options import SearchOptions


class BoundSampler(BaseSampler):
    """Proposes choices in order of their lower bound, and stops once none can gain."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> int:
        return self._frontier.most_promising()

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        if state == TrialState.COMPLETE and self._frontier.gap() <= PROVED_GAP:
            study.stop()


class _PositionObjective:
    """Optuna refuses choices that change between trials, so each axis is a position in [0, 1]
    among the values that the earlier axes leave legal."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._families = list(frontier.landscape.axes())

    def __call__(self, trial: Trial) -> float:
        rows, axes = self._families[_position(trial, "family", len(self._families))]
        left = np.arange(len(rows))
        for name, column in axes.items():
            if np.any(column != column[0]):
                values = np.unique(column[left])
                left = left[column[left] == values[_position(trial, name, len(values))]]
        return self._frontier.attempt(int(rows[left[_position(trial, "variant", len(left))]]))


def _position(trial: Trial, name: str, count: int) -> int:
    if count == 1 and name in ("family", "variant"):
        return 0
    return min(count - 1, int(trial.suggest_float(name, 0, 1) * count))


def run_study(frontier: Frontier, options: SearchOptions) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    choices = frontier.landscape.choice_count
    if options.sampler == "bound":
        study = optuna.create_study(sampler=BoundSampler(frontier))
        if frontier.gap() > PROVED_GAP:
            study.optimize(
                lambda trial: frontier.attempt(trial.suggest_int("choice", 0, choices - 1)),
                n_trials=options.trials,
            )
        return study
    sampler_type = TPESampler if options.sampler == "tpe" else RandomSampler
    study = optuna.create_study(sampler=sampler_type(seed=options.seed))
    if choices:
        study.optimize(_PositionObjective(frontier), n_trials=options.trials)
    return study
