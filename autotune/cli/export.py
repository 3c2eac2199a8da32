"""`autotune export`."""

import shlex
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from autotune.cli import arguments
from autotune.cli.output import print_json, printable, warn, warn_grouped

if TYPE_CHECKING:
    from autotune.exchange.bank_export import WrittenBank
    from autotune.exchange.vetting import Vetting
    from autotune.serving.stock import Item


class Format(StrEnum):
    CANN = "cann"
    HEADER = "header"
    JSONL = "jsonl"


def export(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")],
    format_: Annotated[
        Format,
        Option("--format", help="Banks that CANN loads, a C++ header, or our lossless form."),
    ] = Format.CANN,
    soc: arguments.Socs = None,
    cores: arguments.Cores = None,
    rates: arguments.Rates = None,
    db: arguments.Db = arguments.DEFAULT_DB,
    as_json: arguments.Json = False,
    marginal: arguments.Marginal = False,
    min_speedup: arguments.MinSpeedup = arguments.DEFAULT_MIN_SPEEDUP,
    imported: Annotated[
        bool, Option("--imported", help="Also pass imported entries through, unchanged.")
    ] = False,
    allow_guessed: Annotated[
        bool, Option("--allow-guessed", help="Export problems with guessed fields too.")
    ] = False,
    allow_shared_keys: Annotated[
        bool,
        Option(
            "--allow-shared-keys",
            help="Export an entry even if it is wrong for another problem with its CANN key.",
        ),
    ] = False,
    replay: Annotated[bool, Option(help="Replay each winner first.")] = True,
) -> None:
    """Write the knowledge base. --soc and --cores narrow a bank or header to those chips."""
    from autotune.core.judging import Policy
    from autotune.exchange.bank_export import export_banks
    from autotune.exchange.header_export import export_header
    from autotune.exchange.vetting import Vetting
    from autotune.serving.stock import imported_by_address, stock
    from cost.rates_file import machines_with
    from results_db import Repository
    from results_db.interchange import write_export
    from search_spaces.platforms import load_platform

    names = {load_platform(name).name for name in soc or []}

    def wanted(name: str, count: int) -> bool:
        return (not names or name in names) and cores in (None, count)

    vetting = Vetting(
        allow_guessed=allow_guessed, allow_shared_keys=allow_shared_keys, replay=replay
    )
    banks: list[WrittenBank] = []
    with Repository(db) as repository:
        repository.require_existing()
        policy = Policy(min_speedup=min_speedup, marginal=marginal)
        items = stock(
            repository,
            policy,
            lambda chip: wanted(chip.name, chip.cube_cores),
            machines_with(rates),
        )
        if format_ is Format.JSONL:
            files = [write_export(repository, out)]
        elif format_ is Format.HEADER:
            files = export_header(_on_route("header", items, vetting), out, vetting)
        else:
            banks = export_banks(
                _on_route("bank", items, vetting),
                imported_by_address(repository),
                out,
                vetting,
                pass_through=lambda bank: imported and wanted(bank.soc, bank.cores),
            )
            files = [(bank.path, bank.ours + bank.imported + bank.kept) for bank in banks]
    warn_grouped(vetting.warnings)
    warn_grouped(vetting.held_back, "held back")
    for caveat in sorted({bank.caveat for bank in banks if bank.caveat}):
        warn(caveat)
    if not files:
        warn("nothing to export: no served winner takes this route (see --marginal, --imported)")
    if as_json:
        lines: list[dict[str, Any]] = [{"file": str(path), "entries": n} for path, n in files]
        print_json([*lines, *({"name": name, "held_back": why} for name, why in vetting.held_back)])
    elif banks:
        _show_installation(banks, out)
    else:
        for path, entries in files:
            print(f"Wrote {printable(str(path))}: {entries} entries")


def _on_route(route: str, items: "Iterable[Item]", vetting: "Vetting") -> "Iterator[Item]":
    elsewhere = set()
    for item in items:
        if item.docket.case.operator.route == route:
            yield item
        else:
            elsewhere.add(item.docket.case.op)
    advice = {
        "bank": "CANN reads no bank for this operator; use --format header",
        "header": "CANN reads a bank for this operator; use --format cann",
    }
    vetting.warnings += [(op, advice[route]) for op in sorted(elsewhere)]


def _show_installation(banks: "list[WrittenBank]", out: Path) -> None:
    for bank in banks:
        label = " (unverified)" if bank.caveat else ""
        print(f"Wrote {printable(str(bank.path))}{label}")
        print(f"  {bank.ours} ours, {bank.imported} imported, {bank.kept} already there")
    print(
        "\nTo install, keep the files writable by the user who runs the model, and set\n"
        f"  export TUNE_BANK_PATH={printable(shlex.quote(str(out.resolve())))}\n"
        "Then start a new process, or rerun atc. With ASCEND_GLOBAL_LOG_LEVEL=0, a hit logs\n"
        "  Found in custom repo. K: <the entry's id>\n"
        "and the operator adds"
    )
    for message in sorted({bank.hit_message for bank in banks}):
        print(f"  {message}")
    print("Check the numerical output before you rely on an entry.")
