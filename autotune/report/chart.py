"""The chart of time saved per layer, as inline SVG."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from autotune.report.finding import Finding
from autotune.report.text import counted, printable

_MOST_BARS = 10
_LONGEST_NAME = 36
_WIDTH_INCHES = 4.8  # Still legible when a phone scales it down.
_BAR_INCHES, _AXIS_INCHES = 0.33, 0.8
_DEPLOYED_COLOUR, _MARGINAL_COLOUR = "#1a7f5a", "#c3cad3"
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",  # Text stays text, in the browser's fonts.
    "svg.hashsalt": "report",  # The same data gives the same file.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
}


class _Bar(NamedTuple):
    label: str
    saved_us: float
    deployed: bool


def _label(finding: Finding) -> str:
    entry = finding.outcome.task.entry
    name, half = printable(entry.name), _LONGEST_NAME // 2
    name = name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
    return name if entry.count == 1 else f"{name} (x{entry.count})"


def _bars(findings: Sequence[Finding]) -> list[_Bar]:
    """Deployed gains come first. The smallest of each kind share a bar."""
    bars: list[_Bar] = []
    for deployed in (True, False):
        gains = (
            _Bar(_label(each), each.saved_us if deployed else each.marginal_us, deployed)
            for each in findings
        )
        ranked = sorted((bar for bar in gains if bar.saved_us), key=lambda bar: -bar.saved_us)
        room = max(0, _MOST_BARS - len(bars))
        if len(rest := ranked[room:]) > 1:
            label = counted(len(rest), "other layer" if deployed else "other marginal layer")
            ranked[room:] = [_Bar(label, sum(bar.saved_us for bar in rest), deployed)]
        bars += ranked
    return bars


def savings_chart(findings: Sequence[Finding]) -> Markup | None:
    if not (bars := _bars(findings)):
        return None
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser has the glyphs that we lack.
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        _draw(bars).savefig(svg, format="svg", metadata=no_metadata, transparent=True)
    document = svg.getvalue()
    return Markup(document[document.index("<svg") :])


def _draw(bars: list[_Bar]) -> Figure:
    height = _AXIS_INCHES + _BAR_INCHES * len(bars)
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    axes = figure.subplots()
    for deployed, colour, meaning in (
        (True, _DEPLOYED_COLOUR, "deployed"),
        (False, _MARGINAL_COLOUR, "marginal, not deployed"),
    ):
        if rows := {row: bar.saved_us for row, bar in enumerate(bars) if bar.deployed == deployed}:
            drawn = axes.barh(list(rows), list(rows.values()), 0.36, color=colour, label=meaning)
            axes.bar_label(drawn, fmt="%.2f", padding=3)
    for row, bar in enumerate(bars):
        axes.text(0, row - 0.28, bar.label, transform=axes.get_yaxis_transform(), in_layout=False)
    axes.set(yticks=[], ylim=(len(bars) - 0.5, -0.8), xlabel="modelled µs saved, weighted by count")
    axes.margins(x=0.15)
    axes.locator_params(axis="x", nbins=5)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, borderpad=0)
    return figure
