import re
from dataclasses import replace

import pytest

from search_spaces.errors import ProblemError
from search_spaces.platforms import known_platforms, load_platform, soc_name_in
from search_spaces.releases import Release

INI = """[version]
SoC_version=Prototype
NpuArch=3510
[SoCInfo]
ai_core_cnt=4
vector_core_cnt=8
l2_size=1048576
memory_size=
[AICoreSpec]
cube_freq=1000
l1_size=524288
l0_a_size=65536
l0_b_size=65536
l0_c_size=262144
ub_size=253952
[AICoreMemoryRates]
ddr_rate=25
[VectorCoreSpec]
ub_size=1
"""


def test_a_platform_file_is_read_by_section(tmp_path):
    path = tmp_path / "chip.ini"
    path.write_text("\ufeff" + INI.replace("Prototype", "Prototype  # checked"), newline="\r\n")
    chip = load_platform(str(path))
    assert (chip.name, chip.cube_cores, chip.ub_bytes) == ("Prototype", 4, 253952)
    assert chip.gm_gb_per_s == 100


@pytest.mark.parametrize("quote", ['"', "'"])
def test_values_may_be_quoted(tmp_path, quote):
    plain, quoted = tmp_path / "plain.ini", tmp_path / "quoted.ini"
    plain.write_text(INI)
    quoted.write_text(re.sub(r"=(.*)", rf" = {quote}\1{quote}", INI))
    assert load_platform(str(quoted)) == load_platform(str(plain))


def test_a_platform_file_without_a_size_names_it(tmp_path):
    path = tmp_path / "chip.ini"
    path.write_text(INI.replace("l1_size=524288\n", ""))
    with pytest.raises(ProblemError, match="l1_size"):
        load_platform(str(path))


def test_vector_cores_follow_the_core_count():
    assert load_platform("ascend910b2", cores=16).vector_cores == 32
    assert load_platform("MC62CM12AA", cores=8).vector_cores == 8


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(ProblemError, match="did you mean Ascend950PR_9589"):
        load_platform("Ascend950_9589")


def test_the_table_agrees_with_the_vendor_files(shared):
    paths = list((shared / "samples/platforms").glob("*.ini"))
    assert paths
    for path in paths:
        assert load_platform(str(path)) == known_platforms()[path.stem]


@pytest.mark.parametrize(
    ("family", "arch"),
    [("Ascend910B", 2201), ("Ascend910_93", 2201), ("Ascend310P", 2002), ("Ascend910_95", 3510)],
)
def test_without_an_architecture_the_family_gives_it(tmp_path, family, arch):
    path = tmp_path / "chip.ini"
    path.write_text(INI.replace("NpuArch=3510", f"Short_SoC_version={family}"))
    assert load_platform(str(path)).arch == arch


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("Short_SoC_version=Ascend910\nNpuArch=1001", "Ascend910 family, which is not supported"),
        ("Short_SoC_version=Ascend310B", "Ascend310B family, which is not supported"),
        ("NpuArch=3002", "NpuArch 3002 family, which is not supported"),
        ("", "neither NpuArch nor Short_SoC_version"),
    ],
)
def test_a_file_of_another_family_is_refused_as_that(tmp_path, version, cause):
    path = tmp_path / "chip.ini"
    path.write_text(INI.replace("NpuArch=3510", version).replace("core_cnt=8", "core_cnt=0"))
    with pytest.raises(ProblemError, match=cause):
        load_platform(str(path))


@pytest.mark.parametrize("name", ["Ascend910B", "ascend910proa", "Ascend310B4", "MC61AM21AA"])
def test_a_name_of_another_family_is_refused_as_that(name):
    with pytest.raises(ProblemError, match="family, which is not supported"):
        load_platform(name)


def test_every_ascend950_part_has_its_own_name_of_release_8_5():
    parts = [chip for name, chip in known_platforms().items() if name.startswith("Ascend950")]
    for chip in parts:
        early = f"Ascend910_{chip.name.partition('_')[2]}"
        assert load_platform(early) == replace(chip, name=early)
        assert soc_name_in(Release(8, 5), chip.name) == early
        assert soc_name_in(Release(9, 0), early) == chip.name
    assert len(parts) == 37
    assert soc_name_in(Release(9, 0), "Ascend910_9391") == "Ascend910_9391"


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("Ascend950DT_9581", (32, 64, 1650, 128, 4224)),
        ("Ascend950PR_957d", (28, 56, 1650, 96, 1062.6)),
        ("Ascend310P1", (10, 8, 1060, 16, 180.2)),
    ],
)
def test_a_part_has_the_figures_of_its_platform_file(name, figures):
    chip = load_platform(name)
    cores = chip.cube_cores, chip.vector_cores
    assert (*cores, chip.clock_mhz, chip.l2_bytes // 2**20, chip.gm_gb_per_s) == figures
