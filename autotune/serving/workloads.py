"""Each campaign's names and counts, so that a report without inputs agrees with `tune`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from autotune.core.outcome import Outcome
from autotune.core.scope import Scope
from autotune.core.tasks import Task
from autotune.workload.entry import Entry, Rejection
from results_db import Repository
from results_db.facts import StoredProblem, StoredWorkload
from search_spaces.fields import Record

UNNAMED = "other problems"
_REMEMBERED = ("name", "count", "weight_sets", "tokens", "measured_us", "tiling")


def _line(task: Task) -> Record:
    stated = {name: getattr(task.entry, name) for name in _REMEMBERED}
    return {"key": task.case.key} | {name: v for name, v in stated.items() if v is not None}


def remember_workloads(lines: Iterable[Outcome | Rejection], repository: Repository) -> None:
    """One workload for each input and chip. An unchanged one is not written again."""
    tuned: dict[tuple[str, str, int], list[Record]] = defaultdict(list)
    for task in (line.task for line in lines if isinstance(line, Outcome)):
        chip = task.case.platform
        tuned[task.entry.source or UNNAMED, chip.name, chip.cube_cores].append(_line(task))
    stored = {(each.name, each.soc, each.cores): each for each in repository.workloads()}
    changed = []
    for (name, soc, cores), own in tuned.items():
        last = stored.get((name, soc, cores)) or StoredWorkload(
            name=name, soc=soc, cores=cores, lines=[]
        )
        if last.lines != own:
            changed.append(replace(last, revision=last.revision + 1, lines=own))
    repository.store(changed)


def remembered_tasks(repository: Repository, scope: Scope) -> list[Task]:
    """The lines of every remembered workload, then each problem that none of them has."""
    problems = {
        problem.key: problem
        for problem, _ in repository.contents()
        if scope.covers(problem.platform.name, problem.platform.cube_cores)
    }

    def task(problem: StoredProblem, source: str, line: Record) -> Task:
        case = replace(scope.case_of(problem), weight_sets=line.get("weight_sets"))
        stated: Record = {"name": problem.name} | {
            name: line[name] for name in _REMEMBERED if name in line
        }
        identity: Record = {"op": case.op, "problem": case.problem, "guessed": problem.guessed}
        return Task(Entry(origin=repository.name, source=source, **identity, **stated), case)

    tasks = [
        task(problems[line["key"]], workload.name, line)
        for workload in sorted(repository.workloads(), key=lambda each: (each.soc, each.name))
        for line in workload.lines
        if line["key"] in problems
    ]
    named = {each.case.key for each in tasks}
    others = [problem for key, problem in problems.items() if key not in named]
    others.sort(key=lambda problem: (problem.platform.name, problem.name))
    return tasks + [task(problem, UNNAMED, {}) for problem in others]
