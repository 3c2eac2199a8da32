"""How much of a profile's time a bank can act on at all."""

from collections.abc import Iterable, Iterator, Sequence

from autotune.core.outcome import Outcome
from autotune.core.reach import counts_in_totals
from autotune.workload.coverage import TIME, Coverage
from autotune.workload.entry import Rejection


def bank_share(coverage: Coverage, outcomes: Iterable[Outcome]) -> float:
    """Of the input's whole weight: problems whose entry CANN is expected to read."""
    reachable = (
        each.task.entry.weight or 0
        for each in outcomes
        if each.task.entry.source == coverage.source
        and coverage.soc in (None, each.task.case.platform.name)
        and each.task.case.operator.route == "bank"
        and counts_in_totals(each.reach)
    )
    return sum(reachable) / coverage.total


def bank_share_notes(
    coverages: Iterable[Coverage], lines: Sequence[Outcome | Rejection]
) -> Iterator[str]:
    outcomes = [line for line in lines if isinstance(line, Outcome)]
    for each in coverages:
        if each.measure == TIME and each.total:
            chip = f" on {each.soc}" if each.soc else ""
            share = bank_share(each, outcomes)
            yield f"{each.source}: a bank can reach {share:.1%} of the profile's time{chip}"
