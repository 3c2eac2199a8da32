"""CANN's versions, on which some of its behaviour depends."""

import re
from typing import NamedTuple

from search_spaces.errors import ProblemError

_VERSION = re.compile(r"(?:cann[- ]?|v)?(\d{1,3})\.(\d{1,3})(?:[.-][\w.-]+)?", re.IGNORECASE)


class Release(NamedTuple):
    """Patches and release candidates of one release behave alike in all that we know of."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


# The open source that our heuristics follow, which is ahead of 9.1.
LATEST = Release(9, 2)


def read_release(text: object) -> Release:
    if not (match := _VERSION.fullmatch(str(text).strip())):
        raise ProblemError(f"expected a CANN version such as 8.5.0 or 8.3.RC1, got {text!r}")
    return Release(int(match[1]), int(match[2]))
