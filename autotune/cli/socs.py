"""`autotune socs`."""

from dataclasses import asdict

from autotune.cli.options import Common, with_groups
from autotune.cli.output import console, print_json, printable


@with_groups
def socs(common: Common) -> None:
    """List the known chips, or show what is read from the ones given."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    from search_spaces.platforms import KIB, known_platforms, load_platform

    platforms = [load_platform(name, common.cores) for name in common.soc or known_platforms()]
    if common.as_json:
        print_json({"soc": platform.name} | asdict(platform) for platform in platforms)
        return
    table = Table("SoC", box=SIMPLE_HEAD, show_edge=False, padding=0)
    headings = ("arch", "cube", "vector", "MHz", "L1 KiB", "L0C KiB", "UB KiB", "L2 MiB", "GM GB/s")
    for heading in headings:
        table.add_column(heading, justify="right")
    for chip in platforms:
        sizes = (chip.l1_bytes, chip.l0c_bytes, chip.ub_bytes, chip.l2_bytes // KIB)
        figures = (chip.arch, chip.cube_cores, chip.vector_cores, chip.clock_mhz)
        figures_text = map(str, (*figures, *(size // KIB for size in sizes), int(chip.gm_gb_per_s)))
        table.add_row(printable(chip.name), *figures_text)
    console().print(table)
    if not common.soc:
        print("CANN 8.5's names for the Ascend950 parts, such as Ascend910_9589, are accepted too.")
