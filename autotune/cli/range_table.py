"""The pieces that `tune --dynamic` prints."""

from collections.abc import Iterator, Sequence

from rich.box import SIMPLE_HEAD
from rich.table import Table

from autotune.cli.output import console, finish, printable, warn_grouped, warn_once_each
from autotune.cli.tune_table import VERDICT_STYLES
from autotune.report.text import counted
from autotune.search.ranges.outcome import Piece, RangeOutcome
from autotune.tuner import Line

_HEADINGS = ("calls", "baseline\nus", "tuned\nus", "speed-\nup", "least\nspeed-up", "verdict")


def finish_ranges(lines: Sequence[Line], as_json: bool) -> None:
    outcomes = [line for line in lines if isinstance(line, RangeOutcome)]
    warn_once_each(each.stretch.case.operator.caution for each in outcomes)
    warn_grouped((each.name, note) for each in outcomes for note in each.notes)
    finish(lines, as_json, _show)


def _show(outcomes: list[RangeOutcome]) -> None:
    terminal = console()
    for outcome in outcomes:
        platform = outcome.stored.platform
        where = f"{outcome.name} on {platform.name}, {counted(platform.cube_cores, 'core')}"
        terminal.print(printable(f"{where}: modelled times"))
        terminal.print(_table(outcome))
        terminal.print("\n".join(["", *_summary(outcome), ""]))
    cached = sum(outcome.cached for outcome in outcomes)
    terminal.print(
        "A piece has the verdict of its weakest size, which the least speed-up is for.\n"
        f"{len(outcomes) - cached} searched, {cached} already in the repository."
    )


def _table(outcome: RangeOutcome) -> Table:
    table = Table(box=SIMPLE_HEAD, padding=0, show_edge=False)
    for heading in (outcome.stored.axis, *_HEADINGS):
        table.add_column(heading, justify="right", no_wrap=True)
    for piece in outcome.pieces:
        table.add_row(*_cells(piece), style=VERDICT_STYLES.get(piece.verdict))
    return table


def _cells(piece: Piece) -> list[str]:
    def shown(value: float | None, decimals: int) -> str:
        return "-" if value is None else f"{value:.{decimals}f}"

    return [
        f"{piece.stored.first}..{piece.stored.last}",
        f"{piece.stored.share:.1%}",
        *(shown(time_us, 1) for time_us in (piece.baseline_us, piece.best_us)),
        *(shown(speedup, 2) for speedup in (piece.speedup, piece.least_speedup)),
        piece.verdict,
    ]


def _summary(outcome: RangeOutcome) -> Iterator[str]:
    served = [piece.stored for piece in outcome.pieces if piece.served]
    sizes = sum(piece.last - piece.first + 1 for piece in served)
    yield (
        f"Modelled mean, weighted by count: baseline {outcome.baseline_us:.1f} us, "
        f"deployed {outcome.deployed_us:.1f} us"
    )
    yield f"  with marginal gains too, {outcome.best_us:.1f} us"
    yield (
        f"  served: {len(served)} of {counted(len(outcome.pieces), 'piece')}, "
        f"{counted(sizes, 'size')}; the heuristic answers elsewhere"
    )
