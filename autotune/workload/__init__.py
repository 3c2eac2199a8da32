"""Inputs: files, standard input, bundled examples and problems typed inline."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from autotune.workload.census import Census, coverages
from autotune.workload.entry import Entry, Rejection
from autotune.workload.expansion import RawLine, expand
from autotune.workload.formats import CONFIG, is_config, is_model, read_text
from autotune.workload.hottest import keep_hottest
from autotune.workload.inline import read_inline
from autotune.workload.options import NO_OPTIONS, ReadOptions
from autotune.workload.streams import Source, plain_read_errors
from search_spaces.dtypes import canonical_dtype
from search_spaces.errors import AutotuneError, suggest
from search_spaces.fields import read_field

_EXAMPLES = Path(str(files("autotune") / "examples"))


def _examples() -> dict[str, Path]:
    return {path.stem: path for path in _EXAMPLES.glob("*.json*")}


def example_names() -> list[str]:
    return sorted(_examples())


def read_inputs(
    inputs: Iterable[str | Mapping[str, Any]], options: ReadOptions = NO_OPTIONS
) -> list[Entry | Rejection]:
    """An input is what the command line takes, or a workload line."""
    if options.dtype is not None:
        dtype = read_field("--dtype", options.dtype, lambda name: canonical_dtype(str(name)))
        options = replace(options, dtype=dtype)
    symbols: set[str] = set()
    censuses: list[tuple[str, Census]] = []

    def lines() -> Iterator[RawLine | Rejection]:
        for number, source in enumerate(inputs, start=1):
            if not isinstance(source, str):
                yield RawLine(source, f"problem {number}", f"problem {number}")
                continue
            censuses.append((source, census := Census()))
            for line in _lines(source, options, symbols, census):
                if isinstance(line, RawLine):
                    yield line._replace(source=source)
                else:
                    yield replace(line, source=source)

    entries = expand(lines(), options)
    for name in sorted(options.dims.keys() - symbols):
        hint = suggest(name, sorted(symbols)) if symbols else "every size in the input is fixed"
        raise AutotuneError(f"--dim: no model has a symbolic size {name!r}; {hint}")
    if (options.tp is not None or options.quant) and "sequences" not in symbols:
        flag = "--quant" if options.quant else "--tp"
        raise AutotuneError(f"{flag} needs a language model's config.json or folder as an input")
    kept = entries if options.hottest is None else keep_hottest(entries, options)
    for coverage in coverages(censuses, entries, kept):
        if options.covered:
            options.covered(coverage)
        elif coverage.left_out:
            options.report(coverage.summary())
    return kept


def _lines(
    name: str, options: ReadOptions, symbols: set[str], census: Census
) -> Iterator[RawLine | Rejection]:
    """Adds the names of a model's symbolic sizes to `symbols`."""
    path, piped = Path(name), name == "-"
    if not os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises on a long inline problem.
        if inline := read_inline(name):
            yield inline
            return
        path = _file_behind(name)
    with (
        plain_read_errors(name),
        nullcontext(sys.stdin.buffer) if piped else _open(path, name) as stream,
    ):
        source = Source(stream, "stdin") if piped else Source(stream, name, path.stat().st_size)
        if not is_model(source):
            for line in _at_least_one(source, options, census):
                if isinstance(line, RawLine) and is_config(line.fields, path.name, options):
                    from autotune.workload.language_models import SYMBOLS, read_config

                    symbols.update(SYMBOLS)
                    folder = path.parent if path.name == CONFIG else None
                    yield from read_config(line.fields, name, folder, options, census)
                else:
                    yield line
        elif find_spec("onnx") is None:
            raise AutotuneError(f"{name} needs onnx: pip install 'ascend-autotune[onnx]'")
        else:
            from autotune.workload.onnx_models import read_model

            yield from read_model(source, options, symbols, census)


def _file_behind(name: str) -> Path:
    """A model's folder stands for its config, and an example's name for its file."""
    if os.path.isfile(config := Path(name, CONFIG)) and name != "-":  # noqa: PTH113
        return config
    if name not in (examples := _examples()) and os.path.isdir(name):  # noqa: PTH112
        raise AutotuneError(f"{name} is a folder without a language model's {CONFIG}")
    return examples.get(name, Path(name))


def _open(path: Path, name: str) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        hint = suggest(name, example_names())
        raise AutotuneError(f"{name} is no file and no bundled example; {hint}") from None


def _at_least_one(
    source: Source, options: ReadOptions, census: Census
) -> Iterator[RawLine | Rejection]:
    """An input of which the user would hear nothing at all is an error."""
    remarks: list[str] = []
    line = None
    for line in read_text(source, replace(options, report=remarks.append), census):
        yield line
    if line is None and not remarks and not census.parts():
        raise AutotuneError(f"{source.name} holds no problems")
    for remark in remarks:
        options.report(remark)
