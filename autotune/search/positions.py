"""Choices as parameters that Optuna's own samplers can draw.

Optuna refuses a list of values that changes between trials. So each axis is a position from 0 to 1
among the values that the earlier axes leave.
"""

import numpy as np
from optuna.trial import Trial

from autotune.search.landscape import Landscape, Rows


class Positions:
    def __init__(self, landscape: Landscape) -> None:
        self._everything = np.arange(landscape.choice_count)
        self._families = [
            (rows, {name: column for name, column in axes.items() if np.any(column != column[0])})
            for rows, axes in landscape.axes()
        ]
        self._starts = [rows[0] for rows, _ in self._families]

    def choose(self, trial: Trial, among: Rows | None = None) -> int:
        """One of `among`, which is in ascending order; by default, one of all the choices."""
        offered = self._everything if among is None else among
        by_family = np.split(offered, np.searchsorted(offered, self._starts[1:]))
        on_offer = [index for index, rows in enumerate(by_family) if len(rows)]
        family = on_offer[_position(trial, "family", len(on_offer)) if len(by_family) > 1 else 0]
        rows, axes = self._families[family]
        left = by_family[family] - rows[0]
        for name, column in axes.items():
            values = np.unique(column[left])
            value = values[_position(trial, name, len(values))]
            left = left[column[left] == value]
        variant = _position(trial, "variant", len(left)) if len(left) > 1 else 0
        return int(rows[left[variant]])


def _position(trial: Trial, name: str, count: int) -> int:
    return min(count - 1, int(trial.suggest_float(name, 0, 1) * count))
