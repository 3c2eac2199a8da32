"""One problem as one in-memory Optuna study."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, TrialState

from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.landscape import Landscape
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


class _PositionChooser:
    """Optuna refuses choices that change between trials, so each axis is a position in [0, 1]
    among the values that the earlier axes leave legal."""

    def __init__(self, landscape: Landscape) -> None:
        self._families = list(landscape.axes())

    def __call__(self, trial: Trial) -> int:
        rows, axes = self._families[_position(trial, "family", len(self._families))]
        left = np.arange(len(rows))
        for name, column in axes.items():
            if np.any(column != column[0]):
                values = np.unique(column[left])
                left = left[column[left] == values[_position(trial, name, len(values))]]
        return int(rows[left[_position(trial, "variant", len(left))]])


def _position(trial: Trial, name: str, count: int) -> int:
    if count == 1 and name in ("family", "variant"):
        return 0
    return min(count - 1, int(trial.suggest_float(name, 0, 1) * count))


def _labelling(choose: Callable[[Trial], int], landscape: Landscape) -> Callable[[Trial], int]:
    """Parameters are only numbers and positions, so note what each stands for in CANN's names."""
    families = list(landscape.axes())

    def choose_and_label(trial: Trial) -> int:
        row = choose(trial)
        rows, axes = next(family for family in families if row <= family[0][-1])
        for name, column in axes.items():
            trial.set_user_attr(name, column.item(row - rows[0]))
        return row

    return choose_and_label


def run_study(frontier: Frontier, options: SearchOptions, *, label: bool = False) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    landscape = frontier.landscape

    def choose_by_number(trial: Trial) -> int:
        return trial.suggest_int("choice", 0, landscape.choice_count - 1)

    choose: Callable[[Trial], int]
    if options.sampler == "bound":
        study = optuna.create_study(sampler=BoundSampler(frontier))
        choose, worth_trying = choose_by_number, frontier.gap() > PROVED_GAP
    else:
        sampler_type = TPESampler if options.sampler == "tpe" else RandomSampler
        study = optuna.create_study(sampler=sampler_type(seed=options.seed))
        choose, worth_trying = _PositionChooser(landscape), landscape.choice_count > 0
    if label:
        choose = _labelling(choose, landscape)
    if worth_trying:
        study.optimize(lambda trial: frontier.attempt(choose(trial)), n_trials=options.trials)
    return study
