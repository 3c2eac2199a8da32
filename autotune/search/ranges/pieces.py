"""What a piece's verdict rests on. A piece is as strong as its weakest size."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from autotune.core.verdicts import compare
from autotune.search.landscape import Times
from autotune.search.ranges.losses import LEAST_GAIN
from autotune.search.ranges.sizes import Stretch, heuristic_baseline
from autotune.search.ranges.survey import Findings
from results_db.facts import Baseline, Comparison, StoredPiece
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record

_NO_PROBLEM = Baseline(source="heuristic", tiling=None, time_us=None)


class Surveyed(NamedTuple):
    """A range, or a part of one. Each sequence has an item for each surveyed size."""

    stretch: Stretch
    sizes: Sequence[int]
    spans: Sequence[range]  # The sizes that it stands for.
    shares: Times  # Theirs, of the range's calls.
    own_plans: Sequence[int | None]  # For an aligned size, the place of its best plan.
    findings: Findings

    def part(self, places: slice) -> "Surveyed":
        findings = Findings(*(column[places] for column in self.findings))
        own = self.sizes[places], self.spans[places], self.shares[places], self.own_plans[places]
        return Surveyed(self.stretch, *own, findings)

    def as_piece(self, plans: Sequence[Record], chosen: int | None) -> StoredPiece:
        if chosen is None or (self.findings.times_us[:, chosen] == inf).all():
            return self._left_to_the_heuristic()
        return self._following(plans, chosen)

    def _left_to_the_heuristic(self) -> StoredPiece:
        size = self.sizes[int(self.findings.faulty.argmax())]
        baseline = heuristic_baseline(case)[0] if (case := self.stretch.at(size)) else _NO_PROBLEM
        return self._piece(None, self.findings.baseline_us, size, baseline, None)

    def _following(self, plans: Sequence[Record], column: int) -> StoredPiece:
        found, times_us = self.findings, self.findings.times_us[:, column]
        planned = times_us < inf
        own_plans = {
            str(size): plans[own]
            for size, own in zip(self.sizes, self.own_plans, strict=True)
            if own is not None and own != column
        }
        size = self.sizes[self._deciding_place(times_us)]
        plan = own_plans.get(str(size), plans[column])
        case = self.stretch.at(size)
        if case is None or (tiling := self.stretch.legal_tiling(case, plan)) is None:
            raise AutotuneError(f"the plan for {self.stretch.axis}={size} breaks a rule")
        baseline, baseline_tiling = heuristic_baseline(case)
        winner = compare(case, baseline, baseline_tiling, tiling)
        if winner.least_speedup is not None:
            least = np.nanmin(found.least_speedups[planned, column], initial=winner.least_speedup)
            winner = replace(winner, least_speedup=float(least))
        answered_us = np.where(planned, times_us, found.baseline_us)
        piece = self._piece(plans[column], answered_us, size, baseline, winner)
        return replace(piece, own_plans=own_plans)

    def _deciding_place(self, times_us: Times) -> int:
        """A size that needs a repair, else a doubtful one, else that with the least speed-up."""
        found = self.findings
        keys = found.baseline_us / times_us, ~found.doubtful, ~found.faulty, times_us == inf
        return int(np.lexsort(keys)[0])

    def _piece(
        self,
        plan: Record | None,
        times_us: Times,
        size: int,
        baseline: Baseline,
        winner: Comparison | None,
    ) -> StoredPiece:
        # Where CANN's tiling has no time, ours stands in for it, so that no gain is claimed.
        baseline_us = self.findings.baseline_us
        return StoredPiece(
            first=self.spans[0][0],
            last=self.spans[-1][-1],
            plan=plan,
            weakest_size=size,
            baseline=baseline,
            winner=winner,
            share=float(self.shares.sum()),
            baseline_us=self._mean(np.where(np.isnan(baseline_us), times_us, baseline_us)),
            time_us=self._mean(times_us),
        )

    def _mean(self, times_us: Times) -> float | None:
        if not (timed := np.isfinite(times_us)).any():
            return None
        shares = self.shares[timed]
        return float(np.average(times_us[timed], weights=shares if shares.any() else None))


def surveyed(
    stretch: Stretch, sizes: list[int], spans: list[range], shares: Times, findings: Findings
) -> Surveyed:
    """An aligned size keeps its own best plan, so in `findings` all plans become as good there.

    Such sizes lie scattered among ragged ones, and there are not pieces enough for each.
    """
    alignment = stretch.alignment
    own_plans: list[int | None] = [None] * len(sizes)
    for place, size in enumerate(sizes):
        if alignment and size % alignment == 0:
            times_us, least_speedups = findings.times_us[place], findings.least_speedups[place]
            own_plans[place] = best = int(times_us.argmin())
            gains = (
                findings.faulty[place] or times_us[best] * LEAST_GAIN < findings.baseline_us[place]
            )
            times_us[:] = times_us[best] if gains else inf
            least_speedups[:] = least_speedups[best]
    return Surveyed(stretch, sizes, spans, shares, own_plans, findings)
