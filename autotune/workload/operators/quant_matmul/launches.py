"""A launch of QuantBatchMatmulV3, whose inputs are A, B, scale, offset, bias and token scale."""

from math import prod

from autotune.workload.launch import Launch, Tensor
from autotune.workload.products.launches import fractal_formats, product
from autotune.workload.ways_in import UntunableError
from search_spaces.dtypes import canonical_dtype
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

_SCALE, _OFFSET, _BIAS, _TOKEN_SCALE = range(2, 6)


def _refuse_other_products(launch: Launch, formats: Record) -> None:
    a, b, _ = launch.operands()
    if not all(each.dtype.lower().removeprefix("dt_") == "int8" for each in (a, b)):
        raise UntunableError(f"only int8 inputs are tuned, and these are {a.dtype} and {b.dtype}")
    matrix_axes = 4 if "b_format" in formats and len(b.shape) >= 4 else 2
    if prod(b.shape[:-matrix_axes]) > 1:
        raise UntunableError("a batched product")
    if "out_format" in formats:
        raise UntunableError("the output is FRACTAL_NZ")


def _bias_and_token_scale(launch: Launch, rows: int) -> tuple[Tensor | None, Tensor | None, bool]:
    """And whether it is certain which is which: some profilers close up the absent inputs."""
    optional = launch.inputs[_OFFSET:]
    if len(launch.inputs) > _TOKEN_SCALE or not all(each.shape for each in optional):
        return launch.optional_input(_BIAS), launch.optional_input(_TOKEN_SCALE), True
    if not optional:
        return None, None, True
    *earlier, last = optional
    if canonical_dtype(last.dtype) != "float32":
        return last, None, True
    if canonical_dtype(launch.output.dtype) == "int8":
        return None, None, True  # An offset, which changes no tiling.
    if prod(last.shape) != rows:
        return last, None, True
    return (earlier[-1], last, True) if earlier else (None, last, rows != launch.output.shape[-1])


def from_launch(launch: Launch) -> Record:
    formats = fractal_formats(launch)
    _refuse_other_products(launch, formats)
    if (scale := launch.optional_input(_SCALE)) is None:
        raise ProblemError("the third input, the weights' scale, is missing")
    launch.stated.ignore("dtype")  # The output has it too.
    launch.stated.allow("group_size", 0)
    # Where a square weight hides its layout, a third input makes a linear layer's the guess.
    # That suits an ND weight, but serving engines store an NZ weight as [K, N].
    fields = product(launch._replace(inputs=launch.inputs[: _SCALE + ("b_format" not in formats)]))
    del fields["dtype"]
    bias, token_scale, is_certain = _bias_and_token_scale(launch, fields["m"])
    fields |= {
        "out_dtype": launch.output.dtype,
        "scale_dtype": scale.dtype,
        "per_channel": prod(scale.shape) > 1,
        "per_token": token_scale is not None,
        "bias": bias is not None,
        "a_format": formats.get("a_format", "ND"),
        "b_format": formats.get("b_format", "ND"),
    }
    if not is_certain:
        fields["guessed"] += ["per_token", "bias"]
    return fields | {"bias_dtype": bias.dtype} if bias else fields
