import pytest

from search_spaces.errors import ProblemError
from search_spaces.platforms import known_platforms, load_platform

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
