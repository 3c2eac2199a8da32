"""One export: what was written, and what was held back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autotune.core.judging import Policy
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.exchange.bank_export import WrittenBank, export_banks
from autotune.exchange.header_export import export_header
from autotune.exchange.range_export import header_ranges
from autotune.exchange.vetting import Remark, Vetting
from autotune.serving.ranges import recall_ranges
from autotune.serving.stock import Item, imported_by_address, stock, stock_of
from results_db import Repository
from results_db.interchange import write_export
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record, read_choice, read_field

FORMATS = ("cann", "header", "jsonl")
FORMAT_OF_ROUTE = {"bank": "cann", "header": "header"}
_OTHER_ROUTE = {
    "bank": "CANN reads no bank for this operator; use --format header",
    "header": "CANN reads a bank for this operator; use --format cann",
}


class WrittenFile(NamedTuple):
    path: Path
    entries: int

    def to_json(self) -> Record:
        return {"file": str(self.path), "entries": self.entries}


@dataclass(frozen=True, slots=True)
class Export:
    files: Sequence[WrittenFile]
    banks: Sequence[WrittenBank]
    remarks: Sequence[Remark]

    def __iter__(self) -> Iterator[WrittenFile | Remark]:
        return iter((*self.files, *self.remarks))

    @property
    def caveats(self) -> list[str]:
        if not self.files:
            return [
                "nothing to export: no served winner takes this route (see --marginal, --imported)"
            ]
        return sorted({bank.caveat for bank in self.banks if bank.caveat})


def export(
    format_: str,
    repository: Repository,
    out: Path,
    policy: Policy,
    scope: Scope,
    vetting: Vetting,
    pass_imported: bool,
    tasks: Sequence[Task] | None,
) -> Export:
    """Without `tasks`, everything in the scope is exported."""
    format_ = read_field("format", format_, lambda name: read_choice(name, FORMATS))
    repository.require_existing()
    if format_ == "jsonl":
        if tasks is not None:
            raise AutotuneError("--format jsonl writes the whole repository, and takes no INPUT")
        return Export([WrittenFile(*write_export(repository, out))], [], vetting.remarks)
    items = (
        stock(repository, policy, scope)
        if tasks is None
        else stock_of(tasks, repository, policy, scope)
    )
    ranges = recall_ranges(repository, policy, scope, tasks)
    banks: list[WrittenBank] = []
    if format_ == "header":
        entries = header_ranges(ranges, repository, vetting)
        files = export_header(_on_route("header", items, vetting), out, vetting, entries)
    else:
        banks = export_banks(
            _on_route("bank", items, vetting, {each.stored.op for each in ranges}),
            imported_by_address(repository),
            out,
            vetting,
            pass_through=lambda bank: pass_imported and scope.covers(bank.soc, bank.cores),
            release=policy.cann,
        )
        files = [(bank.path, bank.ours + bank.imported + bank.kept) for bank in banks]
    return Export([WrittenFile(*file) for file in files], banks, vetting.remarks)


def _on_route(
    route: str, items: Iterable[Item], vetting: Vetting, other_ops: Iterable[str] = ()
) -> Iterator[Item]:
    """Warns of each operator that takes the other route, and of `other_ops`."""
    elsewhere = set(other_ops)
    for item in items:
        if item.docket.case.operator.route == route:
            if item.views and (broken := item.docket.outlawed()):
                vetting.remove(item, f"a stored winner breaks today's rules ({broken}); tune again")
            yield item
        else:
            elsewhere.add(item.docket.case.op)
    vetting.warnings += [(op, _OTHER_ROUTE[route]) for op in sorted(elsewhere)]
