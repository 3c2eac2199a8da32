"""The combinations of options for which no kernel can be built. CANN's tiler checks almost none.

Each check takes a problem with its defaults filled in, and yields its reasons to refuse it.
"""

from collections.abc import Collection, Iterator, Mapping

from search_spaces.errors import ProblemError
from search_spaces.matmul.setters import (
    FLOAT4_DTYPES,
    FLOAT8_DTYPES,
    NARROW_FLOAT_DTYPES,
    WIDE_FLOAT_DTYPES,
    MatmulProblem,
)
from search_spaces.platforms import ARCH_310P, ARCH_950, Platform

_ON_910B, _ON_950, _WITH_FIXPIPE = ("910B",), ("950",), ("910B", "950")
# The families of chips that have a value of a field; all have those that are not listed.
_CHIPS: dict[str, dict[object, tuple[str, ...]]] = {
    "dtype": {"int4": _ON_910B, **dict.fromkeys(NARROW_FLOAT_DTYPES, _ON_950)},
    "a_pos": {"TSCM": _WITH_FIXPIPE},
    "b_pos": {"TSCM": _WITH_FIXPIPE},
    "bias_pos": {"TSCM": _ON_950},
    "out_pos": {"CO1": _ON_910B, "VECCALC": ("310P",)},
    "a_format": {"VECTOR": _WITH_FIXPIPE, "COLUMN_MAJOR": _ON_950},
    "b_format": {"COLUMN_MAJOR": _ON_950},
    "out_format": {"COLUMN_MAJOR": _ON_950},
    "mx": {True: _ON_950},
    "layout": dict.fromkeys(("BSNGD", "SBNGD", "BNGS1S2"), _WITH_FIXPIPE),
    "schedule": dict.fromkeys(("OUTER_PRODUCT", "N_BUFFER_33"), _WITH_FIXPIPE),
    "sparse": {True: _ON_910B},
}
_SCALE_FIELDS = [f"scale_{operand}_{of}" for operand in "ab" for of in ("pos", "format", "trans")]
_LAYOUT_FIELDS = ("out_layout", "layout_b", "layout_n", "layout_g_a", "layout_g_b")
_INTERLEAVED_LAYOUTS = ("BSNGD", "SBNGD")


def refuse_unbuildable(problem: MatmulProblem, platform: Platform) -> None:
    chip = {ARCH_310P: "310P", ARCH_950: "950"}.get(platform.arch, "910B")
    for name, families in _CHIPS.items():
        if chip not in (having := families.get(value := getattr(problem, name), (chip,))):
            raise ProblemError(
                f"{name}={str(value).lower() if value is True else value} needs a chip of the "
                f"{' or '.join(having)} family, which {platform.name} is not"
            )
    checks = _shapes, _storage, _types, _dequantisation, _scales, _batches, _schedules, _sparsity
    for check in checks:
        for reason in check(problem, chip):
            raise ProblemError(reason)


def _needs(option: str, conditions: Mapping[str, bool]) -> Iterator[str]:
    return (f"{option} needs {what}" for what, holds in conditions.items() if not holds)


def _one_of(option: str, name: str, value: str | None, allowed: Collection[str]) -> Iterator[str]:
    if value is not None and value not in allowed:
        yield f"with {option}, {name} must be {' or '.join(allowed)}, got {value}"


def _shapes(problem: MatmulProblem, chip: str) -> Iterator[str]:
    for name, axis in {"org_m": "m", "org_n": "n", "org_ka": "k", "org_kb": "k"}.items():
        original, size = getattr(problem, name), getattr(problem, axis)
        if original is not None and original < size:
            yield f"{name}={original} is below {axis}={size}, which is a part of it"
    if not problem.org_only:
        return
    if problem.org_m or problem.org_n:
        yield "with org_only, m and n are the original sizes, so leave out org_m and org_n"
    if problem.single_shape and not (problem.single_m and problem.single_n and problem.single_k):
        yield "with org_only, give all of single_m, single_n and single_k, or none"


def _storage(problem: MatmulProblem, chip: str) -> Iterator[str]:
    for tensor in ("a", "b", "out"):
        position, format_ = getattr(problem, f"{tensor}_pos"), getattr(problem, f"{tensor}_format")
        if format_ != "NZ" and (position == "CO1" or (position == "TSCM" and chip == "950")):
            yield f"{tensor}_pos={position} needs {tensor}_format=NZ on the {chip}"
        if format_ == "COLUMN_MAJOR":
            conditions = {f"{tensor}_pos=GM": position is None, "mx=false": not problem.mx}
            yield from _needs(f"{tensor}_format=COLUMN_MAJOR", conditions)
    if problem.out_pos == "CO1":
        yield from _one_of("out_pos=CO1", "out_dtype", problem.out_dtype, ("float32", "int32"))
    if problem.a_format == "VECTOR":
        one_row = {"m=1": problem.m == 1, "trans_a=false": not problem.trans_a}
        yield from _needs("a_format=VECTOR", one_row)


def _types(problem: MatmulProblem, chip: str) -> Iterator[str]:
    dtype, option = problem.dtype, f"dtype={problem.dtype}"
    partners = next((kind for kind in (FLOAT8_DTYPES, FLOAT4_DTYPES) if dtype in kind), (dtype,))
    yield from _one_of(option, "b_dtype", problem.b_dtype, partners)
    if dtype in FLOAT4_DTYPES and not problem.mx:
        yield f"{option} needs mx=true"
    if dtype == "int4":
        plain = {"trans_a=false": not problem.trans_a, "no batch": not problem.is_batched}
        yield from _needs(option, plain)
    if dtype in (*NARROW_FLOAT_DTYPES, "int4"):
        sums = ("int32",) if dtype == "int4" else WIDE_FLOAT_DTYPES
        yield from _one_of(option, "bias_dtype", problem.bias_dtype, sums)
        if not problem.dequant:
            yield from _one_of(f"{option} and no dequant", "out_dtype", problem.out_dtype, sums)
    elif problem.out_dtype in NARROW_FLOAT_DTYPES:
        yield f"out_dtype={problem.out_dtype} needs 8-bit float inputs and dequant"


def _dequantisation(problem: MatmulProblem, chip: str) -> Iterator[str]:
    if not problem.dequant:
        return
    yield from _needs("dequant", {"mx=false": not problem.mx, "no batch": not problem.is_batched})
    outputs = {
        "int8": ("float16", "int8", "bfloat16") if chip == "950" else ("float16", "int8"),
        "int4": ("float16",),
        "hifloat8": (*WIDE_FLOAT_DTYPES, "hifloat8"),
        **dict.fromkeys(FLOAT8_DTYPES, (*WIDE_FLOAT_DTYPES, "float8_e4m3fn")),
        **dict.fromkeys(("float16", "bfloat16") if chip in _WITH_FIXPIPE else (), ("int8",)),
    }
    if problem.dtype not in outputs:
        yield f"the {chip} has no dequant for dtype={problem.dtype}"
        return
    option = f"dequant and dtype={problem.dtype} on the {chip}"
    yield from _one_of(option, "out_dtype", problem.out_dtype, outputs[problem.dtype])
    int8_rows = problem.out_dtype == "int8" and problem.out_format == "ND"
    if chip == "310P" and int8_rows and not problem.vec_nd2nz:
        yield "an int8 output in ND needs vec_nd2nz=true on the 310P"


def _scales(problem: MatmulProblem, chip: str) -> Iterator[str]:
    if not problem.mx:
        stated = (name for name in _SCALE_FIELDS if getattr(problem, name) is not None)
        yield from (f"{name} needs mx=true" for name in stated)
        return
    yield from _one_of("mx", "dtype", problem.dtype, (*FLOAT8_DTYPES, *FLOAT4_DTYPES))
    for operand in "ab":
        position, format_ = (
            getattr(problem, f"scale_{operand}_{of}") or getattr(problem, f"{operand}_{of}")
            for of in ("pos", "format")
        )
        if position == "TSCM" and format_ != "NZ":
            yield f"a scale in TSCM needs scale_{operand}_format=NZ"
    if problem.a_format == "VECTOR":
        in_gm = not problem.a_pos and not problem.scale_a_pos
        alike = {"A and its scale in GM": in_gm, "a VECTOR scale": not problem.scale_a_format}
        yield from _needs("a_format=VECTOR with mx", alike)
    elif problem.scale_a_format == "VECTOR":
        yield "scale_a_format=VECTOR needs a_format=VECTOR"


def _batches(problem: MatmulProblem, chip: str) -> Iterator[str]:
    if not problem.layout:
        stated = (name for name in _LAYOUT_FIELDS if getattr(problem, name) is not None)
        yield from (f"{name} needs a layout other than NORMAL" for name in stated)
        return
    (groups_a, groups_b), batch_a = problem.groups, problem.batch_a
    nd_inputs = problem.a_format == problem.b_format == "ND"
    interleaves_c = (problem.out_layout or problem.layout) in _INTERLEAVED_LAYOUTS
    conditions = {
        "template=NORM": problem.template == "NORM",
        "an out_layout other than NORMAL": problem.out_layout != "NORMAL",
        "A and B in ND": nd_inputs or problem.layout not in _INTERLEAVED_LAYOUTS,
        "C in ND, or out_layout=BNGS1S2": problem.out_format == "ND" or not interleaves_c,
        "A and B in GM on the 950": chip != "950" or not (problem.a_pos or problem.b_pos),
        "one of layout_g_a and layout_g_b to divide the other": _nest(groups_a, groups_b),
        "batch_a and batch_b to be the same multiple, or the same fraction, of their groups": (
            batch_a * groups_b == problem.batch_b * groups_a and _nest(batch_a, groups_a)
        ),
    }
    yield from _needs(f"layout={problem.layout}", conditions)


def _nest(first: int, second: int) -> bool:
    return first % second == 0 or second % first == 0


def _schedules(problem: MatmulProblem, chip: str) -> Iterator[str]:
    option, mdl = f"schedule={problem.schedule}", problem.template is None
    if problem.schedule == "OUTER_PRODUCT":
        conditions = {"C in GM": not problem.out_pos, "template=MDL with mx": mdl or not problem.mx}
        yield from _needs(option, conditions)
    if problem.schedule == "N_BUFFER_33":
        in_gm = not (problem.a_pos or problem.b_pos)
        yield from _needs(option, {"template=MDL": mdl, "A and B in GM": in_gm})
        if problem.sparse or problem.dtype not in (*WIDE_FLOAT_DTYPES, "int8"):
            yield f"{option} is known only for dense float16, bfloat16, float32 and int8 inputs"


def _sparsity(problem: MatmulProblem, chip: str) -> Iterator[str]:
    if problem.sparse:
        conditions = {
            "dtype=int8": problem.dtype == "int8",
            "trans_b=true": problem.trans_b,
            "template=MDL": problem.template is None,
            "B in GM": not problem.b_pos,
            "no batch": not problem.is_batched,
        }
        yield from _needs("sparse", conditions)
