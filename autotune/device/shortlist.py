"""What is worth timing: the model's best tilings, chosen to differ from each other."""

import re
from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from autotune.core.case import Case
from autotune.search.frontier import PROVED_GAP, Frontier
from autotune.search.landscape import Completion, Landscape, Times
from search_spaces.fields import Record
from search_spaces.space import Limits

# CANN's names for how work is split among cores: hoDim, m_dim, singleCoreM, usedCoreNum.
_CORE_SPLIT = re.compile(r"core|dim$", re.IGNORECASE)
# The model misorders close tilings, but seldom one that it finds this much slower than the best.
_HOPELESS = 2.0
_TRIALS_PER_PLACE = 100


class _Pick(NamedTuple):
    completion: Completion
    row: int
    template: str
    core_split: tuple[object, ...]


class _Templates(Landscape):
    """A landscape that can be narrowed to one template."""

    only: str | None = None

    @cached_property
    def _all_rough_bounds(self) -> Times:
        return super().rough_bounds()

    @cached_property
    def _families(self) -> list[tuple[str, range, list[Any]]]:
        """Each family's template, its rows, and its columns that split the work among cores."""
        return [
            (
                part.family.name,
                range(rows[0], rows[-1] + 1),
                [column for name, column in columns.items() if _CORE_SPLIT.search(name)],
            )
            for part, (rows, columns) in zip(self._parts, self.axes(), strict=True)
        ]

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self._families))

    def rough_bounds(self) -> Times:
        bounds = self._all_rough_bounds.copy()
        for name, rows, _ in self._families:
            if self.only not in (None, name):
                bounds[rows.start : rows.stop] = np.inf
        return bounds

    def pick(self, row: int, completion: Completion) -> _Pick:
        name, rows, columns = next(family for family in self._families if row in family[1])
        return _Pick(completion, row, name, tuple(column[row - rows.start] for column in columns))


class _Contest(Frontier):
    """A frontier whose time to beat is that of the last place. Each core split takes one place."""

    def __init__(self, templates: _Templates, places: int, slowest_us: float) -> None:
        super().__init__(templates, slowest_us)
        self._templates, self._places = templates, places
        self.picks: list[_Pick] = []
        self._best_of_split: dict[object, float] = {}
        while self.gap() > PROVED_GAP and self.trials < _TRIALS_PER_PLACE * places:
            self.attempt(self.most_promising())

    def record(self, row: int, completion: Completion) -> None:
        self.trials += 1
        if (time_us := completion.time_us) < self.best_us:
            self.picks.append(pick := self._templates.pick(row, completion))
            split = pick.template, pick.core_split
            self._best_of_split[split] = min(time_us, self._best_of_split.get(split, inf))
            if len(self._best_of_split) >= self._places:
                self.best_us = sorted(self._best_of_split.values())[self._places - 1]


def _first_of_each(picks: list[_Pick], kind: Callable[[_Pick], object]) -> list[_Pick]:
    return sorted({kind(pick): pick for pick in reversed(picks)}.values())


def shortlist(
    case: Case, baseline: Any, winner: Record | None, limits: Limits, places: int
) -> list[Record]:
    """The search's winner, the best of each template, the best of each core split, then twins.

    A shorter list need not be the start of a longer one, since templates get half of the places.
    """
    templates = _Templates(case, baseline, limits)
    picks = _Contest(templates, places + 1, inf).picks  # The baseline may take one place.
    slowest_us = _HOPELESS * min((pick.completion.time_us for pick in picks), default=0.0)
    for name in set(templates.names()) - {pick.template for pick in picks}:
        templates.only = name
        picks = picks + _Contest(templates, 1, slowest_us).picks
    picks.sort()
    hopeful = [pick for pick in picks if pick.completion.time_us <= slowest_us]
    in_order = (
        *_first_of_each(hopeful, lambda pick: pick.template)[: (places + 1) // 2],
        *_first_of_each(hopeful, lambda pick: (pick.template, pick.core_split)),
        # Twins with one time differ in nothing that the model sees.
        *_first_of_each(picks, lambda pick: pick.completion.time_us),
        *picks,
    )
    baseline_record = baseline and case.write(baseline)
    records = [winner] if winner else []
    for pick in in_order:
        if len(records) == places:
            break
        tiling = templates.tiling(pick.row, pick.completion)
        record = case.write(tiling)
        if record not in (*records, baseline_record) and case.judge(tiling).may_win:
            records.append(record)
    return records
