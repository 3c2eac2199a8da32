"""The Matmul API's TCubeTiling in the header."""

from contextlib import suppress
from dataclasses import MISSING, fields, replace
from typing import Any

from results_db.header import HeaderFormat, KeyField
from search_spaces.errors import ProblemError
from search_spaces.fields import field_readers, read_flag, read_integer
from search_spaces.launch import TilingData, typed
from search_spaces.matmul import record
from search_spaces.matmul.problem import MatmulProblem, normalise
from search_spaces.matmul.tiling import MatmulTiling
from search_spaces.platforms import Platform


def _key_field(name: str, default: Any) -> KeyField:
    reader, unset = field_readers(MatmulProblem)[name], default in (None, MISSING)
    if reader is read_integer:
        return KeyField(name, "int64_t", 0 if unset else default)
    if reader is read_flag:
        return KeyField(name, "bool", default)
    return KeyField(name, "const char*", "" if unset else default)


_KEY_FIELDS = [_key_field(spec.name, spec.default) for spec in fields(MatmulProblem)]


def _key(problem: MatmulProblem) -> list[Any]:
    values = ((getattr(problem, field.name), field.default) for field in _KEY_FIELDS)
    return [default if value is None else value for value, default in values]


def keys(problem: MatmulProblem, platform: Platform) -> tuple[list[Any], list[Any]]:
    usual = problem
    for spec in fields(problem):
        if spec.default is None and getattr(problem, spec.name) is not None:
            unset: dict[str, Any] = {spec.name: None}
            with suppress(ProblemError):
                if normalise(plainer := replace(usual, **unset), platform) == problem:
                    usual = plainer
    return _key(problem), _key(usual)


def tiling_data(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> TilingData:
    members = tuple(typed("int32_t", record.tiling_data(problem, platform, tiling)))
    return TilingData("TCubeTiling", 0, tiling.cores, members, workspace_bytes=0)


FORMAT = HeaderFormat(
    advice='The fields of a `matmul` workload line; 0 or "" is a setter that is not called. '
    "Copy the 200 bytes of a hit over the TCubeTiling. The kernel must use the MDL template.",
    key_fields=_KEY_FIELDS,
    keys=keys,
    tiling_data=tiling_data,
)
