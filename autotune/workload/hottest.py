"""`--hottest`: the problems that took the most device time."""

from autotune.workload.entry import Entry, Rejection
from autotune.workload.options import ReadOptions
from search_spaces.errors import AutotuneError


def keep_hottest(entries: list[Entry | Rejection], options: ReadOptions) -> list[Entry | Rejection]:
    """Lines without a measured time cannot be ranked; they stay, after the others."""
    if options.hottest is None or options.hottest < 1:
        raise AutotuneError(f"--hottest must be at least 1, got {options.hottest}")
    timed = [each for each in entries if isinstance(each, Entry) and each.measured_us is not None]
    others = [each for each in entries if isinstance(each, Rejection) or each.measured_us is None]
    if not timed and any(isinstance(each, Entry) for each in others):
        raise AutotuneError("--hottest needs measured times: a profile, or lines with measured_us")
    kept = sorted(timed, key=_total_us, reverse=True)[: options.hottest]
    if len(kept) < len(timed):
        options.report(
            f"kept the hottest {len(kept)} of {len(timed)} problems: "
            f"{sum(map(_total_us, kept)):,.0f} of {sum(map(_total_us, timed)):,.0f} us measured"
        )
    return [*kept, *others]


def _total_us(entry: Entry) -> float:
    return entry.count * (entry.measured_us or 0.0)
