"""Served winners and ranges as one C++ header, for the operators that read no bank."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from autotune.exchange.vetting import Vetting
from autotune.serving.stock import Item, Winner, served_winner
from results_db.header import HEADER_FILE, HeaderEntry, HeaderRange, render_header
from results_db.text_files import write_atomically


def export_header(
    items: Iterable[Item], root: Path, vetting: Vetting, ranges: Sequence[HeaderRange] = ()
) -> list[tuple[Path, int]]:
    """Written even with no entry, so that code which includes it still builds."""
    winners = [winner for item in items if (winner := served_winner(item))]
    vetting.replay_all(winners)
    entries = list(_entries(winners, vetting))
    write_atomically(root / HEADER_FILE, [render_header(entries, ranges)])
    return [(root / HEADER_FILE, len(entries) + len(ranges))]


def _entries(winners: Iterable[Winner], vetting: Vetting) -> Iterator[HeaderEntry]:
    for item, tiling, _ in winners:
        case, release = item.docket.case, item.docket.policy.cann
        entry = HeaderEntry(case.op, item.name, case.problem, case.platform, tiling)
        needed = entry.needed_release
        if needed and release and release < needed:
            vetting.hold_back(item, f"CANN {release} lacks its kernel, which came with {needed}")
        elif vetting.passes(item):
            if needed and not release:
                advice = (
                    f"its kernel needs CANN {needed} or later; --cann leaves out what yours lacks"
                )
                vetting.warnings.append((item.label, advice))
            yield entry
