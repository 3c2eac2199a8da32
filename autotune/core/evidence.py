"""What a problem's measurements show."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from results_db.facts import Measurement, digest
from search_spaces.fields import Record

# Published repeats of one kernel differ by about 2% at the median.
NOISE_FLOOR = 0.03
_FAILURES = {"timeout": "timed out", "crash": "crashed", "wrong": "gave a wrong result"}


class MeasuredGain(NamedTuple):
    tiling: Record
    baseline_us: float
    time_us: float

    @property
    def speedup(self) -> float:
        return self.baseline_us / self.time_us


class Evidence:
    """Times compare only within one method, and a gain must hold under every method tried."""

    def __init__(self, measurements: Sequence[Measurement], todays_baseline: Record | None) -> None:
        self._failures: dict[str, str] = {}
        self._tilings: dict[str, Record] = {}
        self._samples: dict[str, dict[str, list[float]]] = {}  # By method, then by tiling.
        self._baselines = {digest(todays_baseline)} if measurements else set()
        for each in measurements:
            name = digest(each.tiling)
            self._tilings[name] = each.tiling
            if each.is_baseline:
                self._baselines.add(name)
            if each.status in _FAILURES:
                self._failures[name] = _FAILURES[each.status]
            elif each.samples_us:
                self._samples.setdefault(each.method, {}).setdefault(name, []).extend(
                    each.samples_us
                )

    def failure(self, tiling: Record) -> str | None:
        return self._failures.get(digest(tiling)) if self._failures else None

    def _contests(self, name: str) -> list[tuple[list[float], list[float]]]:
        """For each method that timed both: the fastest baseline's samples, and this tiling's."""
        contests = []
        for timed in self._samples.values():
            baselines = [
                timed[other] for other in sorted(self._baselines - {name}) if other in timed
            ]
            if baselines and name in timed:
                contests.append((min(baselines, key=median), timed[name]))
        return contests

    def is_no_gain(self, tiling: Record) -> bool:
        contests = self._contests(digest(tiling)) if self._samples else []
        return not all(_beyond_noise(*contest) for contest in contests)

    def gains(self) -> list[MeasuredGain]:
        """The largest first."""
        gains = []
        for name in sorted(self._tilings.keys() - self._baselines - self._failures.keys()):
            contests = self._contests(name)
            if contests and all(_beyond_noise(*contest) for contest in contests):
                each = [MeasuredGain(self._tilings[name], *map(median, pair)) for pair in contests]
                gains.append(min(each, key=lambda gain: gain.speedup))
        return sorted(gains, key=lambda gain: -gain.speedup)


def _beyond_noise(baseline: list[float], candidate: list[float]) -> bool:
    """The medians differ by more than the floor, and by more than either's own scatter."""
    scatter = sum(_scatter(samples) for samples in (baseline, candidate))
    saved = median(baseline) - median(candidate)
    return saved > max(NOISE_FLOOR * median(candidate), scatter)


def _scatter(samples: list[float]) -> float:
    """The range, less the outer tenth at each end."""
    ordered, outer = sorted(samples), len(samples) // 10
    return ordered[-1 - outer] - ordered[outer]
