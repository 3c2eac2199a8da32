"""Element types: their sizes and the ways people spell them."""

from search_spaces.errors import ProblemError, suggest

DTYPE_BYTES = {
    "bool": 1,
    "int8": 1,
    "uint8": 1,
    "hifloat8": 1,
    "float8_e5m2": 1,
    "float8_e4m3fn": 1,
    "int16": 2,
    "uint16": 2,
    "float16": 2,
    "bfloat16": 2,
    "int32": 4,
    "uint32": 4,
    "float32": 4,
    "int64": 8,
    "uint64": 8,
    "float64": 8,
}
_SPELLINGS = {
    "fp16": "float16",
    "f16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "f32": "float32",
    "float": "float32",
    "fp64": "float64",
    "double": "float64",
    "long": "int64",
}


def canonical_dtype(spelling: str) -> str:
    name = spelling.strip().lower().removeprefix("dt_").removeprefix("torch.")
    name = _SPELLINGS.get(name, name)
    if name not in DTYPE_BYTES:
        raise ProblemError(f"unknown dtype {spelling!r}; {suggest(name, DTYPE_BYTES)}")
    return name
