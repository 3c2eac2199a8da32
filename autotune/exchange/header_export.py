"""Served winners as one C++ header, for the operators that read no bank."""

from collections.abc import Iterable
from pathlib import Path

from autotune.exchange.vetting import Vetting
from autotune.serving.stock import Item, served_winner
from results_db.header import HEADER_FILE, HeaderEntry, render_header
from results_db.text_files import write_atomically


def export_header(items: Iterable[Item], root: Path, vetting: Vetting) -> list[tuple[Path, int]]:
    """Written even with no entry, so that code which includes it still builds."""
    winners = [winner for item in items if (winner := served_winner(item))]
    vetting.replay_all(winners)
    entries = []
    for item, tiling, _ in winners:
        if vetting.passes(item):
            case = item.docket.case
            entries.append(HeaderEntry(case.op, item.name, case.problem, case.platform, tiling))
    write_atomically(root / HEADER_FILE, [render_header(entries)])
    return [(root / HEADER_FILE, len(entries))]
