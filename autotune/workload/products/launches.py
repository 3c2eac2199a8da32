"""Matrix products: sizes and transposes, by matching both inputs to the output."""

from math import prod
from typing import NamedTuple

from autotune.workload.attributes import Attributes
from autotune.workload.launch import Launch, Tensor
from autotune.workload.precision import hf32_field
from search_spaces.errors import ProblemError
from search_spaces.fields import Record

KINDS = r"matmul(v[23])?|gemm"
_NZ = "FRACTAL_NZ"
_TRANSPOSES = {
    "trans_a": ("transpose_x1", "transpose_a"),
    "trans_b": ("transpose_x2", "transpose_b"),
}


class _Size(NamedTuple):
    length: int
    unit: int = 1  # A fractal format pads the true length up to this.

    def fits(self, other: "_Size") -> bool:
        unit = max(self.unit, other.unit)
        return -(-self.length // unit) == -(-other.length // unit)


def _matrix(tensor: Tensor) -> tuple[_Size, _Size]:
    if tensor.format == _NZ and len(tensor.shape) >= 4:
        *leading, column_blocks, row_blocks, rows, columns = tensor.shape
        all_rows = prod(leading) * row_blocks * rows
        return _Size(all_rows, rows), _Size(column_blocks * columns, columns)
    if not tensor.shape:
        raise ProblemError("the output's shape is missing")
    return _Size(prod(tensor.shape[:-1])), _Size(tensor.shape[-1])


def product(launch: Launch) -> Record:
    a, b, bias = launch.operands()
    output = _output(launch)
    if launch.attributes is not None:
        candidates = [_stated_transposes(launch.attributes)]
    else:
        # A product with a bias is a linear layer, whose weight is stored transposed.
        usual = bias is not None
        candidates = [
            {"trans_a": x, "trans_b": y} for x in (False, True) for y in (usual, not usual)
        ]
    fitting = [(flags, sizes) for flags in candidates if (sizes := _sizes(a, b, output, **flags))]
    if not fitting:
        raise ProblemError("the shapes and transposes contradict each other")
    flags, sizes = fitting[0]
    guessed = [name for name, size in sizes.items() if size.unit > 1]
    guessed += [name for name in flags if any(other[name] != flags[name] for other, _ in fitting)]
    fields: Record = {"dtype": a.dtype, "out_dtype": output and output.dtype, **flags}
    fields |= {name: size.length for name, size in sizes.items()}
    # GEMM's third input is a whole matrix, which is added by a kernel of its own.
    fields |= {"bias": bias is not None and prod(bias.shape[:-1]) == 1, "guessed": guessed}
    return fields | hf32_field(launch)


def fractal_formats(launch: Launch) -> Record:
    """The format fields of the matrices that are in FRACTAL_NZ."""
    a, b, _ = launch.operands()
    matrices = {"a_format": a, "b_format": b, "out_format": _output(launch)}
    return {name: "NZ" for name, each in matrices.items() if each and each.format == _NZ}


def _output(launch: Launch) -> Tensor | None:
    """Stated transposes settle the sizes without it."""
    return launch.output if launch.was_profiled or launch.outputs else None


def _stated_transposes(attributes: Attributes) -> dict[str, bool]:
    attributes.allow("offset_x", 0)
    return {flag: any(list(map(attributes.flag, names))) for flag, names in _TRANSPOSES.items()}


def _sizes(
    a: Tensor, b: Tensor, output: Tensor | None, *, trans_a: bool, trans_b: bool
) -> dict[str, _Size] | None:
    """Each size is seen twice; the less padded sighting is the better."""
    rows, a_depth = _matrix(a)[:: -1 if trans_a else 1]
    b_depth, columns = _matrix(b)[:: -1 if trans_b else 1]
    out_rows, out_columns = _matrix(output) if output else (rows, columns)
    pairs = {"m": (rows, out_rows), "n": (columns, out_columns), "k": (a_depth, b_depth)}
    if not all(one.fits(other) for one, other in pairs.values()):
        return None
    return {name: min(pair, key=lambda size: size.unit) for name, pair in pairs.items()}
