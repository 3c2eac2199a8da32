"""What stored ranges answer for one size. `tile`, the header and reports all ask here."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

from autotune.core.baselines import Incumbent, cost_baseline
from autotune.core.case import Case
from autotune.core.judging import Docket, Policy
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.core.verdicts import compare, verdict_of
from autotune.search.ranges.outcome import RangeOutcome, judged
from autotune.search.ranges.sizes import (
    Stretch,
    heuristic_baseline,
    keeps_baseline,
    open_axes,
    plan_at,
)
from results_db import Repository
from results_db.facts import Baseline, StoredRange
from results_db.repository import Knowledge
from search_spaces.fields import problem_fields, restore_problem
from search_spaces.registry import load_operator


def range_answer(docket: Docket, repository: Repository) -> Any:
    """The tiling that a range serves for this problem, or None."""
    case = docket.case
    for axis in () if outranks_ranges(docket.known) else open_axes(case):
        ranges = repository.ranges(Stretch(case, axis).key)
        if (tiling := served_tiling(case, docket.incumbent, docket.policy, ranges)) is not None:
            return tiling
    return None


def outranks_ranges(known: Knowledge) -> bool:
    """A device's word on one size counts for more than the model's on a range."""
    return bool(known.measurements)


def served_tiling(
    case: Case, incumbent: Incumbent, policy: Policy, ranges: Sequence[StoredRange]
) -> Any:
    """The fastest that these ranges of the problem serve at its size, or None.

    A piece was judged on some of its sizes, and perhaps under another model or baseline. So the
    size must pass today's rules, and earn a served verdict of its own as well.
    """
    offers = [each for stored in ranges if (each := _offer(stored, case, policy)) is not None]
    if not offers:
        return None
    time_us, tiling = min((case.time_us(each) or inf, each) for each in offers)
    baseline, baseline_tiling = cost_baseline(case, incumbent, with_alternatives=False)
    if not _improves(case, baseline, time_us):
        return None
    if baseline.fault or policy.marginal:  # That is enough, and spares moving the rates.
        return tiling
    winner = compare(case, baseline, baseline_tiling, tiling)
    untimed = case.model.untimed(case.problem, case.platform)
    return tiling if verdict_of(baseline, winner, policy.min_speedup, untimed) == "clear" else None


def _improves(case: Case, baseline: Baseline, time_us: float) -> bool:
    if baseline.fault or baseline.time_us is None:
        return time_us < inf
    return time_us < baseline.time_us and not keeps_baseline(case)


def _offer(stored: StoredRange, case: Case, policy: Policy) -> Any:
    stretch, size = Stretch(case, stored.axis), getattr(case.problem, stored.axis)
    piece = next((each for each in stored.pieces if each.first <= size <= each.last), None)
    if piece and judged(piece, stretch, policy).served:
        return stretch.legal_tiling(case, plan_at(piece, size))
    return None


def recall_ranges(
    repository: Repository, policy: Policy, scope: Scope, tasks: Sequence[Task] | None = None
) -> list[RangeOutcome]:
    """The stored ranges that hold one of the tasks; without tasks, all those in the scope."""
    outcomes = [_recalled(stored, policy, scope) for stored in repository.all_ranges()]
    if tasks is None:
        chips = ((each, each.stored.platform) for each in outcomes)
        return [each for each, chip in chips if scope.covers(chip.name, chip.cube_cores)]
    asked: dict[str, list[int]] = {}
    for case in (task.case for task in tasks) if outcomes else ():
        for axis in open_axes(case):
            asked.setdefault(Stretch(case, axis).key, []).append(getattr(case.problem, axis))

    def is_asked_for(stored: StoredRange) -> bool:
        return any(stored.first <= size <= stored.last for size in asked.get(stored.key, ()))

    return [each for each in outcomes if is_asked_for(each.stored)]


def _recalled(stored: StoredRange, policy: Policy, scope: Scope) -> RangeOutcome:
    problem = restore_problem(load_operator(stored.op).problem_type, stored.fields)
    machine, weight_sets = scope.machine_of(stored.platform), stored.options.get("weight_sets")
    stretch = Stretch(Case(stored.op, problem, machine, weight_sets), stored.axis)
    fields = problem_fields(problem) | {stored.axis: f"{stored.first}..{stored.last}"}
    identity = {"name": stored.name, "op": stored.op, "soc": stored.platform.name}
    return RangeOutcome(
        stored=stored, stretch=stretch, policy=policy, identity=identity | {"problem": fields}
    )


class Point(NamedTuple):
    """Modelled times at one size; None where there is no tiling that can run."""

    size: int
    baseline_us: float | None
    best_us: float | None  # With marginal gains too.
    served: bool


def time_curve(outcome: RangeOutcome, points: int = 400) -> Iterator[Point]:
    """In ascending order: about so many evenly spaced sizes, and both ends of every piece."""
    stored, stretch = outcome.stored, outcome.stretch
    step = max(1, (stored.last - stored.first) // points) | 1  # Odd, so as to meet every alignment.
    for piece in outcome.pieces:
        first, last = piece.stored.first, piece.stored.last
        for size, case in stretch.cases([*range(first, last, step), last]):
            baseline, _ = heuristic_baseline(case)
            tiling = stretch.legal_tiling(case, plan_at(piece.stored, size))
            best_us = None if tiling is None else case.time_us(tiling)
            if best_us and _improves(case, baseline, best_us):
                yield Point(size, baseline.time_us, best_us, piece.served)
            else:
                yield Point(size, baseline.time_us, baseline.time_us, served=False)
