"""Timing a campaign's candidates here, or writing them out for a device elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from autotune.core.baselines import find_incumbent
from autotune.core.judging import Docket
from autotune.core.outcome import Outcome, outcome_of
from autotune.device.candidates import Candidate, candidates
from autotune.device.command import TimingCommand
from autotune.search.campaign import Campaign
from results_db import Repository
from results_db.interchange import fact_line
from results_db.rows import to_row
from results_db.text_files import write_atomically
from search_spaces.errors import AutotuneError

CANDIDATES_FILE = "candidates.jsonl"


def measure(
    outcome: Outcome, campaign: Campaign, repository: Repository, command: TimingCommand, top: int
) -> Outcome:
    """Stores each measurement as it arrives, and skips what this command has already timed."""
    task, case = outcome.task, outcome.task.case
    incumbent = find_incumbent(case, task.entry.tiling, repository)
    earlier = [] if campaign.retune else repository.knowledge(case.key).measurements
    done = [
        each.tiling for each in earlier if each.method == command.text and each.status != "unread"
    ]
    notes = []
    for candidate in candidates(outcome, incumbent, campaign.options, top):
        if candidate.tiling not in done:
            measurement = command.measure(candidate)
            repository.store([measurement])
            if measurement.status != "ok":
                subject = "the baseline" if candidate.is_baseline else "a candidate"
                notes.append(f"measuring {subject}: {measurement.status} ({measurement.detail})")
    docket = Docket(case, incumbent, repository.knowledge(case.key), campaign.policy)
    noted = replace(
        task, entry=replace(task.entry, notes=(*task.entry.notes, *dict.fromkeys(notes)))
    )
    return outcome_of(noted, outcome.result, docket, cached=outcome.cached)


def write_candidates(
    outcomes: Sequence[Outcome], campaign: Campaign, repository: Repository, root: Path, top: int
) -> Path:
    """A bank folder per candidate, and one file of lines to fill in and import."""
    listing = root / CANDIDATES_FILE
    if listing.exists():
        raise AutotuneError(f"{listing} exists and may hold times; choose an empty folder")
    written_at = datetime.now(UTC).isoformat()

    def every_candidate() -> Iterator[Candidate]:
        for outcome in {outcome.task.case.key: outcome for outcome in outcomes}.values():
            incumbent = find_incumbent(outcome.task.case, outcome.task.entry.tiling, repository)
            yield from candidates(outcome, incumbent, campaign.options, top)

    def line(number: int, candidate: Candidate) -> str:
        candidate.write_bank(root / str(number))
        blank = candidate.measurement("ok", [], f"written out {written_at}", written_at, "")
        body = {"tune_bank_path": str(number)} | to_row(blank)
        return fact_line("measurement", candidate.task.stored_problem(), body)

    write_atomically(listing, [line(*each) for each in enumerate(every_candidate(), start=1)])
    return listing
