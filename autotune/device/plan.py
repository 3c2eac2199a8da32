"""What `tune` does with a device once the search is over."""

import os
from dataclasses import dataclass
from pathlib import Path

from autotune.core.listener import Listener
from autotune.core.outcome import Outcome
from autotune.device import rounds
from autotune.device.command import TimingCommand
from autotune.search.campaign import Campaign
from autotune.workload.entry import Rejection
from results_db import Repository

DEFAULT_TOP = 3
DEFAULT_REPEATS = 3
DEFAULT_TIMEOUT_SECONDS = 600


@dataclass(frozen=True, slots=True)
class DevicePlan:
    command: TimingCommand | None
    folder: Path | None
    top: int

    def carry_out(
        self,
        lines: list[Outcome | Rejection],
        campaign: Campaign,
        repository: Repository,
        listener: Listener,
    ) -> list[Outcome | Rejection]:
        if command := self.command:
            with listener.progress("Measuring") as on_progress:
                for index, line in enumerate(lines):
                    on_progress(index, len(lines))
                    if isinstance(line, Outcome):
                        lines[index] = rounds.measure(line, campaign, repository, command, self.top)
        if self.folder:
            outcomes = [line for line in lines if isinstance(line, Outcome)]
            listing = rounds.write_candidates(outcomes, campaign, repository, self.folder, self.top)
            listener.say(f"fill in samples_us or status in {listing}, then import it", "next")
        return lines


def device_plan(
    measure: str | None,
    write_candidates: str | os.PathLike[str] | None,
    top: int | None,
    repeats: int | None,
    timeout_seconds: float | None,
) -> DevicePlan | None:
    """Checks the options before the search, so that a mistake in them costs no time."""
    if measure is None and write_candidates is None:
        return None
    command = None
    if measure is not None:
        command = TimingCommand(
            text=measure,
            repeats=repeats or DEFAULT_REPEATS,
            timeout_seconds=timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
        )
    folder = None if write_candidates is None else Path(write_candidates)
    return DevicePlan(command, folder, top or DEFAULT_TOP)
