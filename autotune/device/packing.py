"""From tuned problems to a kit, and from a kit to a folder."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from autotune.core.baselines import Incumbent, bank_address, find_incumbent
from autotune.core.evidence import Evidence, cache_state
from autotune.core.outcome import Outcome
from autotune.device.kit.runner.manifest import (
    MANIFEST_FILE,
    Kit,
    Problem,
    Result,
    Trial,
    measurement_fields,
    write_banks,
)
from autotune.device.shortlist import shortlist
from autotune.search.campaign import Campaign
from results_db import Repository
from results_db.banks import bank_format
from results_db.banks.entry import entry_id, entry_line
from results_db.banks.files import bank_path
from results_db.facts import digest, now
from results_db.kit_results import CANDIDATES_FILE
from results_db.rows import to_row
from results_db.text_files import write_atomically
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record
from search_spaces.platforms import soc_name_in

_KIT_SOURCE = Path(__file__).with_name("kit")


@dataclass(frozen=True, slots=True, kw_only=True)
class Packer:
    """Chooses what to time, leaving out what `method` has timed unless the campaign retunes."""

    campaign: Campaign
    repository: Repository
    top: int
    method: str | None  # None stands for any, and then further candidates fill the places.

    def problems(self, outcomes: Sequence[Outcome]) -> list[Problem]:
        """Each once and the costliest first, without those that have nothing left to time."""
        first: dict[object, Outcome] = {}
        calls: Counter[object] = Counter()
        for outcome in outcomes:
            entry = outcome.task.entry
            run = outcome.task.case.key, cache_state(entry.weight_sets), digest(entry.tiling)
            first.setdefault(run, outcome)
            calls[run] += entry.count

        def cost_us(run: object) -> float:
            return calls[run] * (first[run].baseline.time_us or first[run].best_us)

        problems = []
        for outcome in (first[run] for run in sorted(first, key=cost_us, reverse=True)):
            incumbent = find_incumbent(
                outcome.task.case, outcome.task.entry.tiling, self.repository
            )
            if candidates := self._candidates(outcome, incumbent):
                problems.append(self._problem(outcome, incumbent, candidates))
        return problems

    def _candidates(self, outcome: Outcome, incumbent: Incumbent) -> list[Record]:
        case, result, cann = outcome.task.case, outcome.result, self.campaign.policy.cann
        earlier = [] if self.campaign.retune else self.repository.knowledge(case.key).measurements
        evidence = Evidence(earlier, incumbent.record, cann, case.weight_sets)
        timed = {digest(each.tiling) for each in earlier if not each.is_baseline}
        format_, is_repair = bank_format(case.op), result.baseline.fault is not None
        records = shortlist(
            case,
            result.baseline.tiling and case.read(result.baseline.tiling),
            result.winner.tiling if result.winner else None,
            self.campaign.options.for_operator(case.operator).limits,
            self.top + (len(timed) if self.method is None else 0),
        )
        if format_ and cann:
            fault, where = format_.release_fault, (case.problem, case.platform)
            records = [each for each in records if not fault(*where, case.read(each), cann)]
        left = [each for each in records if not evidence.is_settled(each, is_repair, self.method)]
        return left[: self.top]

    def _problem(self, outcome: Outcome, incumbent: Incumbent, candidates: list[Record]) -> Problem:
        task, case, baseline = outcome.task, outcome.task.case, outcome.result.baseline
        platform, cann, format_ = case.platform, self.campaign.policy.cann, bank_format(case.op)

        def bank_line(record: Record) -> str | None:
            if format_ is None:
                return None
            return entry_line(format_, case.problem, platform, case.read(record), cann)

        tilings, bank_lines = list(candidates), [bank_line(record) for record in candidates]
        if has_baseline := not baseline.fault and baseline.tiling is not None:
            tilings.insert(0, case.write(case.read(baseline.tiling or {})))
            given_line = bank_line(tilings[0]) if incumbent.record else None
            bank_lines.insert(0, incumbent.bank_line or given_line)
        line = task.entry.to_line() | {"soc": platform.name, "cores": platform.cube_cores}
        bank_file = bank_hash = first_release = None
        if format_:
            bank = format_.bank_of(platform)
            bank_file = bank_path(Path(), bank.in_release(cann)).as_posix()
            bank_hash = entry_id(format_.key_layout, format_.key(case.problem, platform))
            first_release = format_.read_since(bank)
        return Problem(
            name=task.entry.name,
            op=case.op,
            soc=soc_name_in(cann, platform.name) if cann else platform.name,
            cores=platform.cube_cores,
            l2_bytes=platform.l2_bytes,
            cache=cache_state(task.entry.weight_sets),
            fields=asdict(case.problem),
            line={name: value for name, value in line.items() if name != "tiling"},
            stored=to_row(task.stored_problem()),
            bank_file=bank_file,
            bank_hash=bank_hash,
            read_since=first_release and str(first_release),
            has_baseline=has_baseline,
            tilings=tilings,
            bank_lines=bank_lines,
        )


def worth_timing(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Of a language model's token counts that get one bank entry, the fewest and the most."""
    entries: dict[object, list[Outcome]] = defaultdict(list)
    for place, outcome in enumerate(outcomes):
        entry, case = outcome.task.entry, outcome.task.case
        address = entry.tokens and bank_address(case)
        shared = address, case.platform, case.weight_sets, outcome.reach, entry.source
        entries[shared if address else place].append(outcome)
    ends = {
        id(end(sharers, key=lambda each: each.task.entry.tokens or 0))
        for sharers in entries.values()
        for end in (min, max)
    }
    return [each for each in outcomes if id(each) in ends]


def require_room(folder: Path) -> None:
    """Asked before the search, so that a wrong folder costs no time."""
    if (listing := folder / CANDIDATES_FILE).exists():
        raise AutotuneError(f"{listing} exists and may hold times; choose an empty folder")
    for name in (MANIFEST_FILE, "run.py", "runner", "README.md"):
        if (folder / name).exists():
            raise AutotuneError(f"a kit would overwrite {folder / name}; choose an empty folder")


def write_runner(kit: Kit, folder: Path) -> None:
    write_atomically(folder / MANIFEST_FILE, [kit.to_json()])
    sources = [_KIT_SOURCE / "run.py", _KIT_SOURCE / "README.md", *_KIT_SOURCE.glob("*/**/*.py")]
    for source in sources:
        copy = folder / source.relative_to(_KIT_SOURCE)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, copy)


def write_listing(kit: Kit, folder: Path) -> Path:
    """For timing by hand: a bank folder per candidate, and lines to fill in and import."""
    written_at = now()
    trials = [
        Trial(place, tiling)
        for place, problem in enumerate(kit.problems)
        for tiling in range(len(problem.tilings))
    ]

    def lines() -> Iterator[str]:
        for number, trial in enumerate(trials, start=1):
            write_banks(kit, [trial], folder / str(number))
            problem = kit.problems[trial.problem]
            yield json.dumps(
                kit.mark
                | {"kind": "measurement", "problem": problem.stored, "tune_bank_path": str(number)}
                | measurement_fields(kit, Result(trial, "ok", taken_at=written_at))
                | {"method": f"written out {written_at}", "cann": kit.cann}
                | {"cache": problem.command_cache}
            )

    write_atomically(folder / CANDIDATES_FILE, lines())
    return folder / CANDIDATES_FILE
