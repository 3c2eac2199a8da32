"""Tuning a workload as ranges: search those that are new, and store each as it is finished."""

from collections.abc import Sequence
from dataclasses import replace

from autotune.core.listener import Listener
from autotune.core.tasks import Task
from autotune.search.campaign import Campaign
from autotune.search.ranges.gathering import RangeTask, gather
from autotune.search.ranges.outcome import RangeOutcome
from autotune.search.ranges.run import RangeSearch
from autotune.search.run import Deadline, stored_options
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.facts import StoredRange, digest
from search_spaces.errors import AutotuneError
from search_spaces.fields import problem_fields


def tune_ranges(
    lines: Sequence[Task | Rejection],
    axis: str,
    campaign: Campaign,
    repository: Repository,
    listener: Listener,
) -> list[RangeOutcome | Rejection]:
    """One outcome for each range, in the place of its first line."""
    tasks = gather(lines, axis)
    campaign.options.check_pins({t.stretch.case.op for t in tasks if isinstance(t, RangeTask)})

    def tuned(task: RangeTask) -> RangeOutcome | Rejection:
        fingerprint = _fingerprint(task, campaign)
        known = [] if campaign.retune else repository.ranges(task.stretch.key)
        cached = next((each for each in known if each.fingerprint == fingerprint), None)
        try:
            stored = cached or _searched(task, campaign, listener)
        except AutotuneError as error:
            return task.reject(error)
        # An input that states every field confirms a range that an earlier one had to guess.
        if not cached or (cached.guessed and not task.guessed):
            repository.store([replace(stored, guessed=task.guessed)])
        return RangeOutcome(
            stored=stored,
            stretch=task.stretch,
            policy=campaign.policy,
            identity=task.identity(),
            count=task.counts.total(),
            cached=cached is not None,
            input_notes=task.notes,
        )

    return [tuned(task) if isinstance(task, RangeTask) else task for task in tasks]


def _fingerprint(task: RangeTask, campaign: Campaign) -> str:
    case = task.stretch.case
    options = campaign.options.for_operator(case.operator)
    return digest([case.model_fingerprint, vars(options), sorted(task.shares.items())])


def _searched(task: RangeTask, campaign: Campaign, listener: Listener) -> StoredRange:
    case, name = task.stretch.case, task.identity()["name"]
    options = campaign.options.for_operator(case.operator)
    with listener.progress(f"Tuning a range of {task.axis}") as on_progress:
        search = RangeSearch(
            options=options,
            workers=campaign.workers,
            deadline=Deadline(campaign.timeout_seconds),
            on_progress=on_progress,
        )
        pieces = search.pieces(task)
    return StoredRange(
        key=task.stretch.key,
        op=case.op,
        platform=case.platform,
        fields=problem_fields(case.problem),
        name=name,
        guessed=task.guessed,
        axis=task.axis,
        first=task.sizes[0],
        last=task.sizes[-1],
        fingerprint=_fingerprint(task, campaign),
        model=case.model_fingerprint,
        options=stored_options(case, options),
        trials=search.trials,
        pieces=pieces,
    )
