"""Chips: the bundled table, and CANN's own platform files."""

import configparser
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from search_spaces.errors import ProblemError, suggest
from search_spaces.fields import require_within

ARCH_310P = 2002
ARCH_910B = 2201  # Also the 910_93 series.
ARCH_950 = 3510
ARCH_MC62 = 5102
ARCHS_BUILT_IN = (3003, 3113)  # Known only as defaults of the Matmul API's tiler.
MAX_CORES = 255  # Bank records hold a core split in eight bits.
KIB = 1024


@dataclass(frozen=True, slots=True, kw_only=True)
class Platform:
    name: str
    arch: int
    cube_cores: int
    vector_cores: int
    fused: bool  # Cube and vector units share one core.
    clock_mhz: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    ub_bytes: int
    bias_table_bytes: int
    l2_bytes: int
    gm_gb_per_s: float

    def with_cores(self, cube_cores: int) -> "Platform":
        require_within("cores", cube_cores, 1, MAX_CORES)
        vector_cores = max(1, cube_cores * self.vector_cores // self.cube_cores)
        return replace(self, cube_cores=cube_cores, vector_cores=vector_cores)


def _from_row(name: str, row: dict[str, Any]) -> Platform:
    return Platform(
        name=name,
        arch=row["arch"],
        cube_cores=row["cores"],
        vector_cores=round(row["cores"] * row["vectors_per_cube"]),
        fused=row.get("fused", False),
        clock_mhz=row["clock_mhz"],
        l1_bytes=row["l1_kib"] * KIB,
        l0a_bytes=row["l0_kib"] * KIB,
        l0b_bytes=row["l0_kib"] * KIB,
        l0c_bytes=row["l0c_kib"] * KIB,
        ub_bytes=row["ub_kib"] * KIB,
        bias_table_bytes=row["bias_table_kib"] * KIB,
        l2_bytes=row["l2_mib"] * KIB * KIB,
        gm_gb_per_s=row["gm_gb_per_s"],
    )


@cache
def known_platforms() -> dict[str, Platform]:
    table = tomllib.loads((files("search_spaces") / "platforms.toml").read_text("utf-8"))
    return {
        name: _from_row(name, table["family"][row["family"]] | row)
        for name, row in table["soc"].items()
    }


def _from_ini(ini: configparser.ConfigParser) -> Platform:
    def positive(section: str, key: str) -> int:
        value = ini.get(section, key)
        if not value.isdecimal() or int(value) < 1:
            raise ValueError(f"{key} must be a positive whole number, got {value!r}")
        return int(value)

    name = ini.get("version", "SoC_version")
    cores_key = "cube_core_cnt" if ini.has_option("SoCInfo", "cube_core_cnt") else "ai_core_cnt"
    cores = positive("SoCInfo", cores_key)
    require_within(cores_key, cores, 1, MAX_CORES)
    fused = ini.get("SoCInfo", "cube_vector_combine", fallback="") == "fuse"
    clock_mhz = positive("AICoreSpec", "cube_freq")
    # The file gives only one core's share of GM, so a stated figure is better where there is one.
    known = known_platforms().get(name)
    gm_share = positive("AICoreMemoryRates", "ddr_rate")
    return Platform(
        name=name,
        arch=positive("version", "NpuArch"),
        cube_cores=cores,
        vector_cores=cores if fused else positive("SoCInfo", "vector_core_cnt"),
        fused=fused,
        clock_mhz=clock_mhz,
        l1_bytes=positive("AICoreSpec", "l1_size"),
        l0a_bytes=positive("AICoreSpec", "l0_a_size"),
        l0b_bytes=positive("AICoreSpec", "l0_b_size"),
        l0c_bytes=positive("AICoreSpec", "l0_c_size"),
        ub_bytes=positive("AICoreSpec", "ub_size"),
        bias_table_bytes=ini.getint("AICoreSpec", "bt_size", fallback=0),
        l2_bytes=positive("SoCInfo", "l2_size"),
        gm_gb_per_s=known.gm_gb_per_s if known else gm_share * cores * clock_mhz / 1000,
    )


def read_platform_file(path: Path) -> Platform:
    ini = configparser.ConfigParser(
        strict=False, interpolation=None, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    try:
        ini.read_string(path.read_text("utf-8-sig"))
        return _from_ini(ini)
    except (OSError, ValueError, configparser.Error) as error:
        raise ProblemError(f"cannot read the platform file {path}: {error}") from None


def load_platform(soc: str, cores: int | None = None) -> Platform:
    """A known SoC by name, in any letter case, or a CANN platform .ini by path."""
    known = known_platforms()
    if soc.lower().endswith(".ini"):
        platform = read_platform_file(Path(soc))
    elif matches := [row for name, row in known.items() if name.lower() == soc.strip().lower()]:
        platform = matches[0]
    else:
        raise ProblemError(f"unknown SoC {soc!r}; {suggest(soc, known, most=3)}")
    return platform if cores is None else platform.with_cores(cores)
