"""The Matmul API's TCubeTiling in the header."""

from dataclasses import MISSING, Field, fields, replace
from typing import Any, Literal, get_args, get_origin, get_type_hints

from results_db.header import HeaderFormat, KeyField
from search_spaces.errors import ProblemError
from search_spaces.launch import TilingData, typed
from search_spaces.matmul import record
from search_spaces.matmul.problem import MatmulProblem, normalise
from search_spaces.matmul.tiling import MatmulTiling
from search_spaces.platforms import Platform

_ZERO_IS_A_SIZE = ("l1_size", "l0c_size", "ub_size", "bt_size")
_CPP_NAMES = {"template": "template_"}
_TYPES = get_type_hints(MatmulProblem)


def _type_of(spec: Field[Any]) -> Any:
    return get_args(_TYPES[spec.name])[0] if spec.default is None else _TYPES[spec.name]


def _key_field(spec: Field[Any]) -> KeyField:
    """A setter that is not called needs a value which no call passes."""
    name, kind = _CPP_NAMES.get(spec.name, spec.name), _type_of(spec)
    if spec.default not in (None, MISSING):
        return KeyField(name, {bool: "bool", int: "int64_t"}.get(kind, "const char*"), spec.default)
    if kind is bool or spec.name in _ZERO_IS_A_SIZE:
        return KeyField(name, "int64_t", -1, find_unsets_zero=spec.name in _ZERO_IS_A_SIZE)
    return KeyField(name, "int64_t", 0) if kind is int else KeyField(name, "const char*", "")


_KEY_FIELDS = {spec.name: _key_field(spec) for spec in fields(MatmulProblem)}
_OPTIONAL = [spec.name for spec in fields(MatmulProblem) if spec.default is None]
_idle_values: dict[tuple[MatmulProblem, Platform], dict[str, Any]] = {}


def _key(problem: MatmulProblem, instead: dict[str, Any]) -> list[Any]:
    values = {name: getattr(problem, name) for name in _KEY_FIELDS} | instead
    return [_KEY_FIELDS[name].default if value is None else value for name, value in values.items()]


def _stays_the_same(problem: MatmulProblem, platform: Platform, changes: dict[str, Any]) -> bool:
    try:
        return normalise(replace(problem, **changes), platform) == problem
    except ProblemError:
        return False


def _candidates(problem: MatmulProblem, spec: Field[Any]) -> tuple[Any, ...]:
    """What a caller might pass to a setter in the belief that it changes nothing."""
    kind = _type_of(spec)
    if get_origin(kind) is Literal:
        return get_args(kind)
    return {bool: (False, True), int: (0, -1, 1)}.get(kind, (problem.dtype,))


def _idle(problem: MatmulProblem, platform: Platform) -> dict[str, Any]:
    """A value for each setter that may as well be called with it, such as "GM" for a position."""
    # Finding them is slow, so all shapes share them.
    if (options := (replace(problem, m=1, n=1, k=1), platform)) not in _idle_values:
        _idle_values[options] = {
            spec.name: value
            for spec in fields(problem)
            if getattr(problem, spec.name) == spec.default
            for value in reversed(_candidates(problem, spec))  # The likeliest is set last.
            if value != _KEY_FIELDS[spec.name].default
            and _stays_the_same(problem, platform, {spec.name: value})
        }
    return _idle_values[options]


def keys(problem: MatmulProblem, platform: Platform) -> tuple[list[Any], list[Any]]:
    implied: dict[str, Any] = {}
    for name in _OPTIONAL:
        stated = getattr(problem, name) is not None
        if stated and _stays_the_same(problem, platform, implied | {name: None}):
            implied[name] = None
    return _key(problem, _idle(problem, platform)), _key(problem, implied)


def tiling_data(problem: MatmulProblem, platform: Platform, tiling: MatmulTiling) -> TilingData:
    members = tuple(typed("int32_t", record.tiling_data(problem, platform, tiling)))
    return TilingData("TCubeTiling", 0, tiling.cores, members, workspace_bytes=0)


FORMAT = HeaderFormat(
    advice="The fields of a `matmul` workload line. Leave a field alone if you do not call its "
    "setter. Apply fills either form of TCubeTiling. The kernel must use the MDL template, unless "
    "the problem names another.",
    key_fields=list(_KEY_FIELDS.values()),
    keys=keys,
    tiling_data=tiling_data,
    applied={name: [name] for name in record.LAYOUT} | {"mxTypePara": ["mxTypePara", "reserved"]},
)
