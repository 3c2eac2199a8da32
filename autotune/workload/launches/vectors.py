"""Transpose and Range, whose arguments are inputs: known only where they are constants."""

from math import prod

from autotune.workload.launches.tensors import Launch
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

_RANGE_INPUTS = ("start", "limit", "delta")


def transpose(launch: Launch) -> Record:
    if not launch.inputs:
        raise ProblemError("the input's shape is missing")
    source, *others = launch.inputs
    fields = {"op": "transpose", "shape": list(source.shape), "dtype": source.dtype}
    perm = (launch.attributes or {}).get("perm", others[0].value if others else None)
    if perm is not None:
        return fields | {"perm": perm}
    lengths = [length for length in source.shape if length > 1]
    guessed = ["perm"] if len(set(lengths)) < len(lengths) else []
    return fields | {"perm": _perm(source.shape, launch.output.shape), "guessed": guessed}


def _perm(shape: tuple[int, ...], permuted: tuple[int, ...]) -> list[int]:
    """Axes of equal length keep their order, unless the operator would then do nothing."""
    if sorted(shape) != sorted(permuted):
        raise ProblemError("the output's shape is no permutation of the input's")
    axes_of = {size: [axis for axis, each in enumerate(shape) if each == size] for size in shape}
    twins = [axes[-2:] for size, axes in axes_of.items() if size > 1 and len(axes) > 1]
    perm = [axes_of[size].pop(0) for size in permuted]
    if twins and shape == permuted:
        first, second = max(twins)
        perm[first], perm[second] = second, first
    return perm


def sequence(launch: Launch) -> Record:
    fields: Record = {"op": "range", "dtype": launch.output.dtype}
    values = [each.value for each in launch.inputs]
    if len(values) == len(_RANGE_INPUTS) and None not in values:
        scalars = [each[0] if isinstance(each, list) and each else each for each in values]
        closed = (launch.attributes or {}).get("is_closed")
        return fields | dict(zip(_RANGE_INPUTS, scalars, strict=True)) | {"is_closed": closed}
    length = prod(launch.output.shape)
    return fields | {"start": 0, "limit": length, "delta": 1, "guessed": list(_RANGE_INPUTS)}
