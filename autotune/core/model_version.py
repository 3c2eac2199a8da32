"""What an operator's stored times depend on: its code, less the prose, and its rates.

Both are found by following imports, so the version needs no bumping and no list of files. Replay
and calibration are left out because no model imports them.
"""

import hashlib
import re
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from cost.machine import Machine

# Text is matched rather than parsed: parsing would add a tenth of a second to every command, and
# its result differs between versions of Python that share a repository.
_LONG_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"""'''
_SHORT_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_STRING_OR_COMMENT = re.compile(rf"({_LONG_STRING}|{_SHORT_STRING})|#[^\n]*", re.DOTALL)
_DOCSTRING = re.compile(rf"(\A|:\n) *+r?{_LONG_STRING}\n", re.DOTALL)
_IMPORT = re.compile(r"from ((?:cost|search_spaces)[\w.]*) import (\([^)]*\)|.*)")
_BUILT_NAME_END = re.compile(r'\}(_\w+)"')  # As in f"{precision}_macs_per_cycle".

_fingerprints: dict[tuple[str, str], str] = {}


def without_prose(source: str) -> str:
    uncommented = _STRING_OR_COMMENT.sub(r"\1", source)
    lines = "".join(f"{line}\n" for line in map(str.rstrip, uncommented.splitlines()) if line)
    return _DOCSTRING.sub(r"\1", lines)


def _source_file(module: str) -> Path | None:
    """Looks where an import would, without running the module."""
    parent, _, name = module.rpartition(".")
    if loaded := sys.modules.get(parent):
        folders = list(map(Path, getattr(loaded, "__path__", ())))
    else:
        package = _source_file(parent)
        folders = [package.parent] if package and package.stem == "__init__" else []
    files = (folder / file for folder in folders for file in (f"{name}.py", f"{name}/__init__.py"))
    return next((file for file in files if file.is_file()), None)


@cache
def _module_code(module: str) -> str | None:
    """None for a name that is no module."""
    file = _source_file(module) if "." in module else None
    return None if file is None else without_prose(file.read_text("utf-8"))


@cache
def _operator_code(op: str) -> str:
    found: dict[str, str] = {}
    waiting = [f"search_spaces.{op}", f"cost.models.{op}", "cost.pipeline"]
    while waiting:
        module = waiting.pop()
        if module not in found and (code := _module_code(module)) is not None:
            found[module] = code
            for package, names in _IMPORT.findall(code):
                submodules = re.findall(r"\b[a-z_]+[a-z0-9_]*\b", names)
                waiting += [package, *(f"{package}.{name}" for name in submodules)]
    return "".join(found[module] for module in sorted(found))


@cache
def model_version(op: str) -> str:
    """A hash of the code that decides this operator's legality, baselines and times."""
    return hashlib.blake2b(_operator_code(op).encode(), digest_size=6).hexdigest()


def rates_used(op: str, machine: Machine) -> list[str]:
    code = _operator_code(op)
    endings = tuple(_BUILT_NAME_END.findall(code))
    return [name for name in machine.rates if f'"{name}"' in code or name.endswith(endings)]


def model_fingerprint(op: str, machine: Machine) -> str:
    """Of the rates that the operator uses, then of its code."""
    if (key := (op, machine.fingerprint)) not in _fingerprints:
        own = {name: machine.rates[name] for name in rates_used(op, machine)}
        _fingerprints[key] = f"{replace(machine, rates=own).fingerprint}-{model_version(op)}"
    return _fingerprints[key]
