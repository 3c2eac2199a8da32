"""Whether a tiling survives a replay of its kernel's loops."""

from dataclasses import dataclass

from autotune.core.judging import Policy
from autotune.core.tasks import Task
from autotune.serving.tiler import Answer, tiling_in_question
from autotune.workload.entry import Rejection
from cost.replay import Replay, replay
from results_db import Repository
from search_spaces.fields import Record


@dataclass(frozen=True, slots=True)
class Verification:
    subject: Answer
    replay: Replay
    violations: tuple[str, ...]  # The names of the rules that the tiling breaks.

    @property
    def task(self) -> Task:
        return self.subject.task

    @property
    def reason(self) -> str:
        """A replay cannot see every rule, such as which kernels are compiled."""
        if not (self.replay.ok and self.violations):
            return self.replay.reason
        broken = ", ".join(self.violations)
        return f"{self.replay.reason} The tiling is still illegal ({broken}); see `explain`."

    def to_json(self) -> Record:
        return self.subject.task.identity() | {
            "source": self.subject.source,
            "tiling": self.subject.tiling,
            "ok": self.replay.ok,
            "reason": self.reason,
            "notes": list(self.task.entry.notes),
        }


def _excused(failure: Replay) -> Replay:
    why = "Not covered: CANN's own choice breaks a rule that binds only entries of ours."
    fault = failure.reason.removeprefix("Failed: ")
    return Replay(None, f"{why} As an entry it would fail: {fault}")


def verify(task: Task, repository: Repository | None, policy: Policy) -> Verification | Rejection:
    subject = tiling_in_question(task, repository, policy)
    if isinstance(subject, Rejection):
        return subject
    case = task.case
    tiling = case.read(subject.tiling)
    replayed = replay(case.op, case.problem, case.platform, tiling)
    judgement = case.judge(tiling)
    unfit_to_win = judgement.legal and not judgement.may_win
    if replayed.ok is False and unfit_to_win and subject.source == "heuristic":
        replayed = _excused(replayed)
    return Verification(subject, replayed, tuple(map(judgement.title, judgement.violations)))
