"""The report for people: HTML and Markdown, from templates that escape every value."""

import html
import re
from collections.abc import Callable, Sequence
from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined

from autotune.report import text
from autotune.report.anatomy import side_by_side
from autotune.report.contents import Report
from search_spaces.fields import problem_fields

# An underscore inside a word means nothing in Markdown.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_PLOT_SIDE = 100  # Of the small plots' view box.


def _markdown_text(value: object) -> str:
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text.printable(str(value)))
    return html.escape(escaped, quote=False)


def _html_text(value: object) -> object:
    return text.printable(value) if type(value) is str else value


def _core_bars(shares: Sequence[float], tallest: float) -> str:
    """An SVG path with one upright stroke per busy core."""
    return "".join(
        f"M{core} {_PLOT_SIDE}v-{_PLOT_SIDE * share / tallest:.0f}"
        for core, share in enumerate(shares)
        if share
    )


def _staircase(progress: Sequence[tuple[int, float]], trials: int) -> str:
    """An SVG path of the best time so far, from the first at the top to the last at the foot."""
    first_us, last_us = progress[0][1], progress[-1][1]
    steps = [
        (
            _PLOT_SIDE * trial / (trials + 1),
            _PLOT_SIDE * (first_us - us) / (first_us - last_us or 1),
        )
        for trial, us in progress
    ]
    return f"M{steps[0][0]:.0f} 0{''.join(f'H{x:.1f}V{y:.0f}' for x, y in steps)}H{_PLOT_SIDE}"


def _environment(*, autoescape: bool, finalize: Callable[[object], object]) -> Environment:
    environment = Environment(
        loader=PackageLoader("autotune.report"),
        autoescape=autoescape,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (text.figure, text.occupancy, text.counted, text.compact, text.core_loads):
        environment.filters[function.__name__] = function
    return environment


def as_markdown(report: Report) -> str:
    environment = _environment(autoescape=False, finalize=_markdown_text)
    return environment.get_template("report.md").render(report=report).rstrip()


def as_html(report: Report) -> str:
    from autotune.report.chart import savings_chart  # matplotlib is slow to import.

    environment = _environment(autoescape=True, finalize=_html_text)
    environment.globals.update(
        savings_chart=savings_chart,
        core_bars=_core_bars,
        staircase=_staircase,
        shape=lambda problem: text.assignments(problem_fields(problem, defaults=False)),
        side_by_side=lambda sides, aspect: side_by_side(sides, attrgetter(aspect)),
    )
    return environment.get_template("report.html").render(report=report)
