"""What the user adds to an input, for all readers."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    settings: Mapping[str, object] = field(default_factory=dict)  # For guessed or omitted fields.
    dims: Mapping[str, object] = field(default_factory=dict)  # A model's symbolic sizes.
    dtype: str | None = None
    matmul_api: bool = False
    hottest: int | None = None
    # Takes remarks about a whole input, such as the nodes that cannot be tuned.
    report: Callable[[str], None] = warnings.warn


NO_OPTIONS = ReadOptions()
