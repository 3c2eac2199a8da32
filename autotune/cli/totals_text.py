"""The totals that `tune` and `report` print."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

from autotune.cli.output import printable
from autotune.report.totals import Total, selected_steps

_STEP_COLUMNS = ("tokens", "CANN us", "deployed us", "speed-up", "memory limit")


def totals_text(totals: Sequence[Total], width: int) -> str:
    """Of one chip."""
    blocks = [_total(total, width) for total in totals if total.tokens is None]
    for route in dict.fromkeys(total.route for total in totals if total.tokens):
        blocks.append(
            _steps([each for each in totals if each.tokens and each.route == route], width)
        )
    return "\n\n".join(blocks)


def _indented(lines: Iterable[str], width: int) -> list[str]:
    return [fill(line, width, initial_indent="  ", subsequent_indent="    ") for line in lines]


def _verdicts(totals: Sequence[Total]) -> str:
    counts = sum((total.verdicts for total in totals), Counter[str]())
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def _accuracy(totals: Sequence[Total]) -> Iterator[str]:
    statements = {op: statement for total in totals for op, statement in total.accuracy.items()}
    return (f"{op} model: {printable(statement)}" for op, statement in statements.items())


def _qualifications(total: Total) -> Iterator[str]:
    if saved := total.measured_saving_us:
        yield f"{saved:.1f} us of the saving is measured on the device"
    if saved := total.doubtful_saving_us:
        yield f"{saved:.1f} us of the saving has a reach that is unknown"
    if saved := total.unreached_saving_us:
        yield f"left out: {saved:.1f} us of gains whose reach is unlikely or no"


def _total(total: Total, width: int) -> str:
    approximate = " (approximate)" if total.approximate_baselines else ""
    lines = [
        f"baseline {total.baseline_us:.1f} us{approximate}, deployed {total.deployed_us:.1f} us, "
        f"speed-up {total.speedup:.2f}",
        *(
            f"CANN's {name} tiling {us:.1f} us, speed-up over it {us / total.deployed_us:.2f}"
            for name, us in total.alternatives_us.items()
        ),
        *_qualifications(total),
        f"{_verdicts([total])}; with marginal gains too, {total.best_us:.1f} us",
        *_accuracy([total]),
    ]
    heading = f"{total.basis.capitalize()} total, weighted by count: route {total.route}"
    return "\n".join([heading, *_indented(lines, width)])


def _step_row(total: Total) -> tuple[str, ...]:
    times = (f"{us:.1f}" for us in (total.baseline_us, total.deployed_us))
    limited = total.memory_limit_us / total.baseline_us
    return str(total.tokens), *times, f"{total.speedup:.2f}", f"{limited:.0%}"


def _steps(totals: Sequence[Total], width: int) -> str:
    shown = selected_steps(totals)
    rows = (_STEP_COLUMNS, *map(_step_row, shown))
    table = ["".join(cell.rjust(len(_STEP_COLUMNS[-1]) + 2) for cell in row) for row in rows]
    notes = [
        "Memory limit: the share of CANN's time that memory-bound layers need to move each tensor "
        "once. No tiling can save any of it.",
        _verdicts(totals),
        *_accuracy(shown),
    ]
    if any(total.unreached_saving_us for total in totals):
        notes.insert(1, "Gains whose reach is unlikely or no are left out.")
    if len(shown) < len(totals):
        notes.insert(0, f"{len(shown)} of {len(totals)} token counts; `autotune report` has all.")
    measured = any(total.measured_saving_us for total in totals)
    basis = "Measured and modelled" if measured else "Modelled"
    heading = f"{basis} time of one step's linear layers: route {totals[0].route}"
    return "\n".join([heading, *table, *_indented(notes, width)])
