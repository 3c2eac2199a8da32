"""`autotune export`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from autotune.cli import arguments
from autotune.cli.inputs import Selection
from autotune.cli.options import Judging, with_groups
from autotune.cli.output import print_json, printable, warn, warn_grouped

if TYPE_CHECKING:
    from autotune.exchange.bank_export import WrittenBank


class Format(StrEnum):
    CANN = "cann"
    HEADER = "header"
    JSONL = "jsonl"


@dataclass(frozen=True, kw_only=True)
class Checks:
    """What a winner must pass to be exported. `report` takes them too, to show that export."""

    allow_guessed: Annotated[
        bool, Option("--allow-guessed", help="Export problems with guessed fields too.")
    ] = False
    allow_shared_keys: Annotated[
        bool,
        Option(
            "--allow-shared-keys",
            help="Export an entry even if it is wrong for another problem with its CANN key.",
        ),
    ] = False
    replay: Annotated[bool, Option(help="Replay each winner before it is exported.")] = True


@with_groups
def export(
    common: Judging,
    selection: Selection,
    checks: Checks,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")],
    inputs: arguments.OptionalInputs = None,
    format_: Annotated[
        Format,
        Option("--format", help="Banks that CANN loads, a C++ header, or our lossless form."),
    ] = Format.CANN,
    imported: Annotated[
        bool, Option("--imported", help="Also pass imported entries through, unchanged.")
    ] = False,
) -> None:
    """Write the knowledge base. INPUTs, --soc and --cores narrow a bank or header."""
    with common.tuner() as tuner:
        done = tuner.written_export(
            format_.value,
            inputs or None,
            out=out,
            imported=imported,
            **vars(checks),
            **selection.keywords(),
        )
    of_winners = [each for each in done.remarks if not each.is_error]
    for fate in ("removed", "held_back"):
        remarks = ((each.name, each.reason) for each in of_winners if each.fate == fate)
        warn_grouped(remarks, fate.replace("_", " "))
    if common.as_json:
        print_json(line.to_json() for line in done)
    elif done.banks:
        _show_installation(done.banks, out)
    else:
        for path, entries in done.files:
            print(f"Wrote {printable(str(path))}: {entries} entries")
    if errors := [each.reason for each in done.remarks if each.is_error]:
        for message in () if common.as_json else errors:
            warn(message, "error")
        raise Exit(1)


def _show_installation(banks: "Sequence[WrittenBank]", out: Path) -> None:
    for bank in banks:
        label = " (unverified)" if bank.caveat else ""
        print(f"Wrote {printable(str(bank.path))}{label}")
        print(f"  {bank.ours} ours, {bank.imported} imported, {bank.kept} already there")
    print(
        "\nTo install, keep the files writable by the user who runs the model, and set\n"
        f"  export TUNE_BANK_PATH={printable(shlex.quote(str(out.resolve())))}\n"
        "Then start a new process, or rerun atc. With ASCEND_GLOBAL_LOG_LEVEL=0, a hit logs\n"
        "  Found in custom repo. K: <the entry's id>"
    )
    if messages := sorted({bank.hit_message for bank in banks} - {""}):
        print("and the operator adds", *messages, sep="\n  ")
    print("Check the numerical output before you rely on an entry.")
