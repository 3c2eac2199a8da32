"""One problem as one in-memory Optuna study."""

from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial

from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.landscape import Landscape
from autotune.search.options import SearchOptions
from autotune.search.positions import Positions

Chooser = Callable[[Trial], int]  # From a trial's parameters to the number of a choice.


class BoundSampler(BaseSampler):
    """Branch and bound: proposes choices in order of their lower bound."""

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


def _chooser(frontier: Frontier, sampler: BaseSampler, use_bounds: bool) -> Chooser:
    landscape = frontier.landscape
    if isinstance(sampler, BoundSampler):
        return lambda trial: trial.suggest_int("choice", 0, landscape.choice_count - 1)
    positions = Positions(landscape)
    return lambda trial: positions.choose(trial, frontier.contenders() if use_bounds else None)


def _labelling(choose: Chooser, landscape: Landscape) -> Chooser:
    """Parameters are only numbers and positions, so note what each stands for in CANN's names."""
    families = list(landscape.axes())

    def choose_and_label(trial: Trial) -> int:
        row = choose(trial)
        rows, axes = next(family for family in families if row <= family[0][-1])
        for name, column in axes.items():
            trial.set_user_attr(name, column.item(row - rows[0]))
        return row

    return choose_and_label


def optimise(
    frontier: Frontier, sampler: BaseSampler, trials: int, *, use_bounds: bool, label: bool = False
) -> optuna.Study:
    """With `use_bounds`, only choices that could still gain are tried, until none is left."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(study_name="tiling", sampler=sampler)
    choose = _chooser(frontier, sampler, use_bounds)
    if label:
        choose = _labelling(choose, frontier.landscape)

    def is_settled() -> bool:
        return frontier.gap() <= PROVED_GAP if use_bounds else not frontier.landscape.choice_count

    def objective(trial: Trial) -> float:
        time_us = frontier.attempt(choose(trial))
        if is_settled():
            study.stop()
        return time_us

    if not is_settled():
        study.optimize(objective, n_trials=trials)
    return study


def run_study(frontier: Frontier, options: SearchOptions, *, label: bool = False) -> optuna.Study:
    sampler: BaseSampler = BoundSampler(frontier)
    if options.sampler != "bound":
        sampler = {"tpe": TPESampler, "random": RandomSampler}[options.sampler](seed=options.seed)
    use_bounds = options.sampler != "random"
    return optimise(frontier, sampler, options.trials, use_bounds=use_bounds, label=label)
