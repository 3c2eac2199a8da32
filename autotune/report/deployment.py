"""Outcomes as they stand after the export that a report recommends."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from autotune.core.judging import Policy, docket_of
from autotune.core.outcome import Outcome
from autotune.core.reach import reach_warning
from autotune.core.verdicts import is_served
from autotune.exchange.rehearsal import Rehearsal, is_same_entry
from autotune.report.finding import Finding
from autotune.report.gathering import Material, Recalled
from autotune.report.ranges import RangeFinding
from autotune.report.request import Request
from autotune.search.ranges.outcome import RangeOutcome
from autotune.workload.entry import Rejection
from results_db import Repository
from results_db.facts import Comparison
from search_spaces.fields import Record

Line = Finding | RangeFinding | Rejection
_NOT_CHOSEN = "it wins only as its own line states it; give the report that line's INPUT"


class Deployment(NamedTuple):
    """The export of one route."""

    route: str
    command: str
    entries: int
    caveats: list[str]

    def to_json(self) -> Record:
        return self._asdict()


def deploy(
    material: Material, request: Request, repository: Repository
) -> tuple[list[Line], list[Deployment]]:
    """Each line as the exports leave it, and those exports that would write anything."""
    policy = request.policy
    rehearsals = {
        route: Rehearsal(
            route, repository, policy, request.scope, request.vetting(), material.tasks
        )
        for route in sorted(set(_routes_with_winners(material.lines)))
    }

    def after_export(line: Recalled) -> Line:
        if isinstance(line, Rejection):
            return line
        if isinstance(line, RangeOutcome):
            rehearsal = rehearsals.get(line.stretch.case.operator.route)
            return RangeFinding(line, rehearsal.pieces_held_back(line.stored) if rehearsal else {})
        rehearsal = rehearsals.get(line.task.case.operator.route)
        return _finding(line, rehearsal, repository, policy) if rehearsal else Finding(line)

    def deployment(route: str, rehearsal: Rehearsal) -> Deployment:
        tasks = (each for each in material.tasks or () if each.case.operator.route == route)
        command = request.export_command(route, tasks)
        return Deployment(route, command, rehearsal.entries, rehearsal.caveats)

    deployments = [deployment(route, each) for route, each in rehearsals.items() if each.entries]
    return list(map(after_export, material.lines)), deployments


def _routes_with_winners(lines: Iterable[Recalled]) -> Iterator[str]:
    for line in lines:
        if isinstance(line, Outcome) and line.served:
            yield line.task.case.operator.route
        elif isinstance(line, RangeOutcome) and any(piece.served for piece in line.pieces):
            yield line.stretch.case.operator.route


def _finding(
    outcome: Outcome, rehearsal: Rehearsal, repository: Repository, policy: Policy
) -> Finding:
    case, winner = outcome.task.case, outcome.standing.winner
    unread = reach_warning(outcome.reach) if outcome.reach and outcome.reach.level == "no" else None
    if unread or (delivery := rehearsal.delivery(case)) is None:
        if not outcome.served:
            return Finding(outcome)
        # A gain that CANN would not read stays served, so that the totals can name it as that.
        held = replace(outcome, served=not outcome.is_deployed)
        return Finding(held, held_back=unread or rehearsal.objection(case) or _NOT_CHOSEN)
    if outcome.served and winner:
        if is_same_entry(case, winner.tiling, delivery.tiling):
            return Finding(outcome, exported=True)
        outcome = _judged_on(replace(winner, tiling=delivery.tiling), outcome, repository, policy)
    return Finding(outcome, exported=True, entry_of=delivery.chosen_for)


def _judged_on(
    delivered: Comparison, outcome: Outcome, repository: Repository, policy: Policy
) -> Outcome:
    """The verdict on the tiling that the problem will run, in place of its own winner."""
    task = outcome.task
    docket = docket_of(task, repository, repository.knowledge(task.case.key), policy)
    # A result of no known model is checked and costed afresh.
    standing = docket.modelled(replace(outcome.result, model="", winner=delivered))
    served = is_served(standing.verdict, marginal=policy.marginal)
    return replace(outcome, standing=standing, served=served)
