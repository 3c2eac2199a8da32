"""From tiling calls to workload lines, each problem once."""

import json
from collections import OrderedDict
from dataclasses import dataclass, field

from autotune.workload.logs.calls import Call
from autotune.workload.logs.messages import NO_TILING, PARTIAL_TILING
from search_spaces.errors import AutotuneError
from search_spaces.fields import Record

MAX_PROBLEMS = 20_000
_REMEMBERED_CALLS = 50_000  # A pasted report repeats far fewer.
_OBSERVATIONS = ("tiling", "bank_hit", "notes")


class Finding:
    """What one call says. Calls with the same words share one."""

    def __init__(self, line: Record) -> None:
        self.line = {name: value for name, value in line.items() if value not in (None, [])}
        problem = {name: value for name, value in self.line.items() if name not in _OBSERVATIONS}
        self.problem = json.dumps(problem, sort_keys=True)


@dataclass(slots=True, eq=False)
class Fold:
    line: Record
    name: str
    first_line: int
    count: int = 0
    _latest: Finding | None = field(default=None, repr=False)

    def absorb(self, finding: Finding) -> bool:
        """A call from the cache, or one cut short, says less than the first but nothing else."""
        if finding is self._latest:
            return True
        ours, theirs = self.line, finding.line
        tiling, other = ours.get("tiling", {}), theirs.get("tiling", {})
        hits = {ours.get("bank_hit"), theirs.get("bank_hit")} - {None}
        if len(hits) > 1 or any(tiling.get(name, value) != value for name, value in other.items()):
            return False
        notes = [*ours.get("notes", ()), *theirs.get("notes", ())]
        self.line = theirs | ours
        if tiling or other:
            self.line["tiling"] = tiling | other
            fullest = ours if len(tiling) >= len(other) else theirs
            outdated = {NO_TILING, PARTIAL_TILING} - {*fullest.get("notes", ())}
            notes = [note for note in notes if note not in outdated]
        self.line["notes"] = list(dict.fromkeys(notes))
        self._latest = finding
        return True


class Folds:
    def __init__(self, source: str) -> None:
        self._source = source
        self._of_problem: dict[str, list[Fold]] = {}
        self._seen: OrderedDict[int, None] = OrderedDict()
        self.all: list[Fold] = []

    def add(self, call: Call, finding: Finding) -> None:
        folds = self._of_problem.setdefault(finding.problem, [])
        if not (fold := next((each for each in reversed(folds) if each.absorb(finding)), None)):
            if len(self.all) >= MAX_PROBLEMS:
                raise AutotuneError(
                    f"{self._source} holds more than {MAX_PROBLEMS:,} different problems, "
                    "which is the limit for one log; split it up"
                )
            fold = Fold(finding.line, call.node.decode(errors="replace"), call.first.line)
            folds.append(fold)
            self.all.append(fold)
        if call.first.line < fold.first_line:
            fold.name, fold.first_line = call.node.decode(errors="replace"), call.first.line
        last = call.last
        if (stamp := hash((id(fold), last.process, last.thread, last.time))) not in self._seen:
            fold.count += 1
            self._seen[stamp] = None
            if len(self._seen) > _REMEMBERED_CALLS:
                self._seen.popitem(last=False)
