"""Inputs: files, standard input, bundled examples and problems typed inline."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from autotune.workload.entry import Entry, Rejection
from autotune.workload.expansion import RawLine, expand
from autotune.workload.streams import with_head
from search_spaces.errors import AutotuneError, suggest

_INLINE = re.compile(r"(\w+):(.*=.*)", re.DOTALL)
_EXAMPLES = Path(str(files("autotune") / "examples"))


def example_names() -> list[str]:
    return sorted(path.stem for path in _EXAMPLES.glob("*.jsonl"))


def read_inputs(inputs: Iterable[str]) -> list[Entry | Rejection]:
    return expand(line for source in inputs for line in raw_lines(source))


def raw_lines(source: str) -> list[RawLine | Rejection]:
    if inline := _INLINE.fullmatch(source):
        return [_read_inline(inline[1], inline[2], source)]
    path = Path(source)
    if source in example_names() and not path.is_file():
        path = _EXAMPLES / f"{source}.jsonl"
    try:
        with sys.stdin.buffer if source == "-" else path.open("rb") as stream:
            entries = list(_read_stream(stream, "stdin" if source == "-" else source))
    except FileNotFoundError:
        hint = suggest(source, example_names())
        raise AutotuneError(f"{source} is no file and no bundled example; {hint}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise AutotuneError(f"cannot read {source}: {error}") from None
    if not entries:
        raise AutotuneError(f"{source} holds no problems")
    return entries


def _read_stream(stream: BinaryIO, source: str) -> Iterator[RawLine | Rejection]:
    head, stream = with_head(stream)
    is_json = head.decode("utf-8-sig", "replace").lstrip()[:1] in ("{", "")
    if is_json and not source.lower().endswith(".log"):
        return _read_json_lines(io.TextIOWrapper(stream, encoding="utf-8-sig"), source)
    from autotune.workload.logs import read_log

    return read_log(stream, source)


def _read_json_lines(lines: Iterable[str], source: str) -> Iterator[RawLine | Rejection]:
    for number, text in enumerate(lines, start=1):
        if not text.strip():
            continue
        origin, name = f"{source}, line {number}", f"{Path(source).stem}:{number}"
        try:
            yield RawLine(json.loads(text), origin, name)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            yield Rejection(name=name, message=f"{origin}: not valid JSON: {cause}")


def _read_inline(op: str, text: str, source: str) -> RawLine:
    # A comma separates fields only before a name; otherwise it separates one field's values.
    fields: dict[str, object] = {"op": op}
    for part in re.split(r",(?=\s*[A-Za-z_]\w*\s*=)", text):
        name, _, value = (piece.strip() for piece in part.partition("="))
        is_list = ("," in value or value.startswith("[")) and name != "name"
        fields[name] = (
            [item.strip() for item in value.strip("[](),").split(",")] if is_list else value
        )
    return RawLine(fields, source, source)
