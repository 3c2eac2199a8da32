"""A matrix product, with the setters of the Matmul API's tiler as options."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, CUBE_EDGE, round_down
from search_spaces.dtypes import DTYPE_BYTES
from search_spaces.errors import ProblemError
from search_spaces.fields import require_within
from search_spaces.matmul.geometry import Geometry, is_like_910b
from search_spaces.platforms import ARCH_910B, MAX_CORES, Platform

MAX_FIELD = 2**31 - 1  # TCubeTiling holds int32 values.
_RESERVED_BYTES_910B = 256  # Of L1 and of UB.
_KEEP_SIZE = -1
_INPUT_DTYPES = ("float16", "bfloat16", "float32", "int8")
_RESULT_DTYPES = (*_INPUT_DTYPES, "int32")
_BUFFER_OPTIONS = ("l1_size", "l0c_size", "ub_size", "bt_size")


@dataclass(frozen=True, slots=True, kw_only=True)
class MatmulProblem:
    """C[m, n] = A[m, k] @ B[k, n] + bias[n]. None stands for a setter that is not called."""

    m: int
    n: int
    k: int
    dtype: str = "float16"
    out_dtype: str | None = None
    trans_a: bool = False
    trans_b: bool = False
    bias: bool = False
    bias_dtype: str | None = None
    a_format: Literal["ND", "NZ"] = "ND"
    b_format: Literal["ND", "NZ"] = "ND"
    out_format: Literal["ND", "NZ"] = "ND"
    hf32: bool = False
    set_dim: int | None = None
    split_k: bool = False
    org_only: bool = False
    fix_base_m: int | None = None
    fix_base_n: int | None = None
    fix_base_k: int | None = None
    min_base_m: int | None = None
    min_base_n: int | None = None
    min_base_k: int | None = None
    max_base_m: int | None = None
    max_base_n: int | None = None
    max_base_k: int | None = None
    l1_size: int | None = None
    l0c_size: int | None = None
    ub_size: int | None = None
    bt_size: int | None = None
    traverse: Literal["FIRSTM", "FIRSTN"] | None = None
    batch_a: int = 1
    batch_b: int = 1

    def __post_init__(self) -> None:
        for name in ("m", "n", "k", "batch_a", "batch_b"):
            require_within(name, getattr(self, name), 1, MAX_FIELD)
        if self.set_dim is not None:
            require_within("set_dim", self.set_dim, 1, MAX_CORES)
        types = {"dtype": _INPUT_DTYPES, "out_dtype": _RESULT_DTYPES, "bias_dtype": _RESULT_DTYPES}
        for name, allowed in types.items():
            if (dtype := getattr(self, name)) not in (None, *allowed):
                raise ProblemError(f"{name} must be one of {', '.join(allowed)}, got {dtype}")
        units = {"m": CUBE_EDGE, "n": CUBE_EDGE, "k": BLOCK_BYTES // DTYPE_BYTES[self.dtype]}
        for axis, unit in units.items():
            pinned = getattr(self, f"fix_base_{axis}")
            if pinned not in (None, _KEEP_SIZE) and (pinned < 1 or pinned % unit):
                raise ProblemError(f"fix_base_{axis}={pinned} is not a positive multiple of {unit}")

    @property
    def batch(self) -> int:
        return max(self.batch_a, self.batch_b)

    def base_range(self, axis: str) -> tuple[int, int]:
        """The least and the greatest base size that the user allows along "m", "n" or "k"."""
        if pinned := getattr(self, f"fix_base_{axis}"):
            return pinned, pinned
        least, most = getattr(self, f"min_base_{axis}"), getattr(self, f"max_base_{axis}")
        return least or 1, most or MAX_FIELD


def _offered_bytes(platform: Platform) -> dict[str, int]:
    """The sizes that the tiler starts from, by the option that can lower each."""
    reserved = _RESERVED_BYTES_910B if platform.arch == ARCH_910B else 0
    return {
        "l1_size": platform.l1_bytes - reserved,
        "l0c_size": platform.l0c_bytes,
        "ub_size": platform.ub_bytes - reserved,
        "bt_size": platform.bias_table_bytes if is_like_910b(platform) else 0,
    }


def _buffer_limits(problem: MatmulProblem, platform: Platform) -> dict[str, Any]:
    limits: dict[str, Any] = dict.fromkeys(_BUFFER_OPTIONS)
    for name, offered in _offered_bytes(platform).items():
        if (size := getattr(problem, name)) in (None, _KEEP_SIZE, offered):
            continue
        if not 0 <= size <= offered:
            raise ProblemError(
                f"{name} must be from 0 to the {offered} bytes that the tiler sees on "
                f"{platform.name}, got {size}"
            )
        limits[name] = round_down(size, BLOCK_BYTES)
    return limits


def _base_limits(problem: MatmulProblem) -> dict[str, Any]:
    """A range is floored to 16, and a pinned axis has none."""
    limits: dict[str, Any] = {}
    for axis in "mnk":
        pinned = max(0, getattr(problem, f"fix_base_{axis}") or 0)
        limits[f"fix_base_{axis}"] = pinned or None
        for name in (f"min_base_{axis}", f"max_base_{axis}"):
            size = round_down(getattr(problem, name) or 0, CUBE_EDGE)
            limits[name] = size if size > 0 and not pinned else None
    return limits


def _check_pinned_block(problem: MatmulProblem, product: Geometry) -> None:
    rows, columns, platform = problem.fix_base_m, problem.fix_base_n, product.platform
    depth_bytes = max(BLOCK_BYTES, (problem.fix_base_k or 0) * product.element_bytes)
    outputs = (rows or CUBE_EDGE) * (columns or CUBE_EDGE) if rows or columns else 0
    needs = [
        ("fix_base_m by fix_base_k", (rows or 0) * depth_bytes, "L0A", platform.l0a_bytes),
        ("fix_base_n by fix_base_k", (columns or 0) * depth_bytes, "L0B", platform.l0b_bytes),
        ("fix_base_m by fix_base_n", ACCUMULATOR_BYTES * outputs, "L0C", product.l0c_bytes),
    ]
    if problem.bias and product.like_910b:
        table_bytes = ACCUMULATOR_BYTES * (columns or 0)
        needs.append(("fix_base_n", table_bytes, "the bias table", product.bias_table_bytes))
    for block, needed, buffer, capacity in needs:
        if needed > capacity:
            raise ProblemError(f"{block} needs {needed} bytes of {buffer}, which has {capacity}")


def normalise(problem: MatmulProblem, platform: Platform) -> MatmulProblem:
    integer = problem.dtype == "int8"
    bias_dtype = problem.bias_dtype or ("int32" if integer else "float32")
    normalised = replace(
        problem,
        out_dtype=problem.out_dtype or ("int32" if integer else problem.dtype),
        bias_dtype=bias_dtype if problem.bias else None,
        hf32=problem.hf32 and problem.dtype == "float32",
        set_dim=problem.set_dim or platform.cube_cores,
        **_buffer_limits(problem, platform),
        **_base_limits(problem),
    )
    _check_pinned_block(normalised, geometry(normalised, platform))
    return normalised


@lru_cache(maxsize=64)
def geometry(problem: MatmulProblem, platform: Platform) -> Geometry:
    """Of a normalised problem."""
    # The tiler's belief about the bias table limits only the option; the kernel has the real one.
    sizes = _offered_bytes(platform) | {"bt_size": platform.bias_table_bytes}
    sizes |= {name: size for name in sizes if (size := getattr(problem, name)) is not None}
    return Geometry(
        platform=platform,
        m=problem.m,
        n=problem.n,
        k=problem.k,
        dtype=problem.dtype,
        output_bytes=DTYPE_BYTES[problem.out_dtype or problem.dtype],
        bias_bytes=DTYPE_BYTES[problem.bias_dtype] if problem.bias_dtype else 0,
        trans_a=problem.trans_a,
        trans_b=problem.trans_b,
        a_nz=problem.a_format == "NZ",
        b_nz=problem.b_format == "NZ",
        c_nz=problem.out_format == "NZ",
        hf32=problem.hf32,
        cores=problem.set_dim or platform.cube_cores,
        l1_bytes=sizes["l1_size"],
        l0c_bytes=sizes["l0c_size"],
        ub_bytes=sizes["ub_size"],
        bias_table_bytes=sizes["bt_size"],
    )
