"""Whether CANN will read a problem's entry: what was seen, before what the operator's rules say."""

from collections.abc import Iterable, Iterator, Mapping

from autotune.core.baselines import Incumbent
from autotune.core.case import Case
from autotune.core.tasks import Task
from results_db.banks import bank_format
from results_db.facts import Fact, Sighting
from results_db.repository import Knowledge
from search_spaces.errors import ProblemError
from search_spaces.fields import Record
from search_spaces.reach import Reach
from search_spaces.registry import OPERATORS
from search_spaces.releases import LATEST, Release, read_release

_DOUBTS = {
    "no": "CANN will not read its entry",
    "unlikely": "CANN is unlikely to read its entry",
    "unknown": "it is unknown whether CANN reads its entry",
}


def reach_of(
    case: Case, cann: Release | None, known: Knowledge, observed: str | None, incumbent: Incumbent
) -> Reach | None:
    """None where nothing stands between an entry and the kernel."""
    ask = case.operator.reach
    reach = ask(case.problem, case.platform, cann or LATEST) if ask else None
    format_ = bank_format(case.op) if cann else None
    if format_ and (unread := format_.why_unread(format_.bank_of(case.platform), cann)):
        return Reach("no", unread, reach.kernel if reach else None)
    if reach is None:
        return None
    if reach.kernel and (seen := observed or _last_seen(known, cann)):
        if _reads_bank(case.op, seen):
            return Reach("yes", f"it was seen to run as {seen}", seen)
        return Reach("no", f"it was seen to run as {seen}, which reads no such bank", seen)
    if reach.level in ("unknown", "unlikely") and _is_anothers_entry(incumbent, known):
        return Reach("likely", "an imported bank has an entry for its key", reach.kernel)
    return reach


def _reads_bank(op: str, kernel: str | None) -> bool:
    return kernel in OPERATORS[op].banks


def _is_anothers_entry(incumbent: Incumbent, known: Knowledge) -> bool:
    """Importing our own export says nothing about CANN."""
    ours = [each.winner.tiling for each in known.results if each.winner]
    return incumbent.source == "imported" and incumbent.record not in ours


def _last_seen(known: Knowledge, cann: Release | None) -> str | None:
    sightings = (each for each in known.sightings if _applies(each, cann))
    last = max(sightings, key=lambda each: each.seen_at, default=None)
    return last.kernel if last else None


def _applies(sighting: Sighting, cann: Release | None) -> bool:
    try:
        return cann is None or sighting.cann is None or read_release(sighting.cann) == cann
    except ProblemError:
        return False


def new_sightings(
    tasks: Iterable[Task], known: Mapping[str, Knowledge], cann: Release | None
) -> Iterator[Fact]:
    """What an input shows of kernels, for later exports. One call that reads the bank is enough."""
    observed = [task for task in tasks if task.entry.observed_kernel and task.case.operator.reach]
    observed.sort(key=lambda task: _reads_bank(task.case.op, task.entry.observed_kernel))
    for key, task in {task.case.key: task for task in observed}.items():
        if (kernel := task.entry.observed_kernel) and kernel != _last_seen(known[key], cann):
            yield task.stored_problem()
            yield Sighting(key=key, kernel=kernel, source="input", cann=str(cann) if cann else None)


def counts_in_totals(reach: Reach | None) -> bool:
    return reach is None or reach.level not in ("unlikely", "no")


def reach_warning(reach: Reach | None) -> str | None:
    return f"{_DOUBTS[reach.level]}: {reach.reason}" if reach and reach.level in _DOUBTS else None


def reach_fields(reach: Reach | None) -> Record:
    if reach is None:
        return {}
    kernel = {"kernel": reach.kernel} if reach.kernel else {}
    return kernel | {"reach": reach.level, "reach_reason": reach.reason}
