from typing import Any, NamedTuple

HEADER_FILE = "autotune_tilings.h"


class HeaderEntry(NamedTuple):
    op: str
    name: str
    problem: Any
    platform: Any
    tiling: Any


def render_header(entries: Any) -> str:
    raise NotImplementedError
