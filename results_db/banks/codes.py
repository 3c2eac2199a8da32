"""The numbers by which CANN's graph engine names types and layouts."""

from collections.abc import Mapping

from results_db.banks import UnsupportedEntryError

DTYPE_CODES = {"float32": 0, "float16": 1, "int8": 2, "int32": 3, "bfloat16": 27}
NO_DTYPE = 28
FORMAT_CODES = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
}


def name_of(codes: Mapping[str, int], key: Mapping[str, object], field: str) -> str:
    for name, code in codes.items():
        if code == key[field]:
            return name
    raise UnsupportedEntryError(f"{field} {key[field]} is a type or layout that is not tuned")
