"""The comparison that `tune` prints."""

import heapq
from math import inf
from textwrap import fill

from rich.box import SIMPLE_HEAD
from rich.table import Table

from autotune.cli.output import console, printable
from autotune.core.outcome import Outcome
from autotune.report.totals import Total, totals
from search_spaces.platforms import Platform

_MOST_ROWS = 200  # Of one chip's table; nobody reads more in a terminal.
_VERDICT_STYLES = {"measured": "bold green", "clear": "green", "repair": "yellow", "kept": "dim"}


def show_outcomes(outcomes: list[Outcome]) -> None:
    terminal = console()
    by_chip: dict[Platform, list[Outcome]] = {}
    for outcome in outcomes:
        by_chip.setdefault(outcome.task.case.platform, []).append(outcome)
    for platform, on_chip in by_chip.items():
        terminal.print(_table(platform, _costliest(on_chip)))
        if len(on_chip) > _MOST_ROWS:
            terminal.print(
                f"These are the {_MOST_ROWS} costliest of {len(on_chip):,} problems; "
                "--json and `autotune report` give all."
            )
        for total in totals(on_chip):
            terminal.print(f"\n{total_text(total, terminal.width)}")
        terminal.print()
    for outcome in outcomes:
        if gain := outcome.standing.measured:
            terminal.print(
                f"Measured on the device, {printable(outcome.task.entry.name)}: baseline "
                f"{gain.baseline_us:.1f} us, tuned {gain.time_us:.1f} us, "
                f"speed-up {gain.speedup:.2f}"
            )
    if any(outcome.baseline.approximate for outcome in outcomes):
        terminal.print("~ marks an approximate baseline.")
    for name in sorted({name for outcome in outcomes for name in outcome.alternative_speedups}):
        terminal.print(f"After the slash: the speed-up over CANN's {name} tiling.")
    gap = max(outcome.result.gap for outcome in outcomes)
    cached = sum(outcome.cached for outcome in outcomes)
    terminal.print(
        f"Proved within {gap:.2%} of the best, for this model and the pruned space.\n"
        f"{len(outcomes) - cached} searched, {cached} already in the repository."
    )


def _costliest(outcomes: list[Outcome]) -> list[Outcome]:
    """In their given order."""
    costs = [each.task.entry.count * (each.baseline.time_us or inf) for each in outcomes]
    places = heapq.nlargest(_MOST_ROWS, range(len(outcomes)), key=costs.__getitem__)
    return [outcomes[place] for place in sorted(places)]


def _table(platform: Platform, outcomes: list[Outcome]) -> Table:
    table = Table(
        title=f"{printable(platform.name)}, {platform.cube_cores} cores: modelled times",
        box=SIMPLE_HEAD,
        padding=0,
        show_edge=False,
    )
    table.add_column("layer", overflow="fold")
    for heading in ("count", "baseline\nus", "tuned\nus", "speed-\nup", "verdict", "cores"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("bottle-\nneck", no_wrap=True)
    for outcome in outcomes:
        table.add_row(*_cells(outcome), style=_VERDICT_STYLES.get(outcome.verdict))
    return table


def _cells(outcome: Outcome) -> list[str]:
    case, entry, baseline = outcome.task.case, outcome.task.entry, outcome.baseline
    breakdown = outcome.best_tiling and case.breakdown(case.read(outcome.best_tiling))
    speedups = (outcome.speedup, *outcome.alternative_speedups.values())
    mark = "~" if baseline.approximate else ""
    return [
        printable(entry.name),
        str(entry.count),
        "-" if baseline.time_us is None else f"{mark}{baseline.time_us:.1f}",
        f"{outcome.best_us:.1f}",
        "/".join("-" if speedup is None else f"{speedup:.2f}" for speedup in speedups),
        outcome.verdict,
        str(breakdown.cores) if breakdown else "-",
        breakdown.bottleneck if breakdown else "-",
    ]


def total_text(total: Total, width: int) -> str:
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in total.verdicts.most_common())
    approximate = " (approximate)" if total.approximate_baselines else ""
    lines = [
        f"baseline {total.baseline_us:.1f} us{approximate}, deployed {total.deployed_us:.1f} us, "
        f"speed-up {total.speedup:.2f}",
        *(
            f"CANN's {name} tiling {us:.1f} us, speed-up over it {us / total.deployed_us:.2f}"
            for name, us in total.alternatives_us.items()
        ),
        f"{verdicts}; with marginal gains too, {total.best_us:.1f} us",
        *(f"{op} model: {printable(statement)}" for op, statement in total.accuracy.items()),
    ]
    indented = (fill(line, width, initial_indent="  ", subsequent_indent="    ") for line in lines)
    return "\n".join([f"Modelled total, weighted by count: route {total.route}", *indented])
