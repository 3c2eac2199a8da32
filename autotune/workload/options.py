"""What the user adds to an input, for all readers."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from autotune.workload.coverage import Coverage


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    settings: Mapping[str, object] = field(default_factory=dict)  # For guessed or omitted fields.
    dims: Mapping[str, object] = field(default_factory=dict)  # A model's symbolic sizes.
    dtype: str | None = None
    matmul_api: bool = False
    hottest: int | None = None
    tp: int | None = None  # The ranks that a language model is sharded over.
    quant: str | None = None
    copies: int = 1  # The chips that a line without a `soc` will be tuned on, for the limit.
    report: Callable[[str], None] = warnings.warn  # Takes remarks about a whole input.
    # Takes the coverage of each model, profile and atc file. Without it, `report` gets a summary
    # of each one that has something left out.
    covered: Callable[[Coverage], None] | None = None


NO_OPTIONS = ReadOptions()
