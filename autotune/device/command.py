"""Running the user's timing command on one candidate."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from autotune.device.candidates import Candidate
from autotune.device.readings import read_times_us
from results_db.facts import Measurement, RunStatus
from search_spaces.errors import AutotuneError

WRONG_RESULT_STATUS = 3
_SAYS_WRONG = re.compile(r"^\s*wrong\b", re.I | re.M)


@dataclass(frozen=True, slots=True, kw_only=True)
class TimingCommand:
    text: str
    repeats: int
    timeout_seconds: float

    def __post_init__(self) -> None:
        try:
            words = shlex.split(self.text)
        except ValueError as error:
            raise AutotuneError(f"--measure: {error}") from None
        if not words or shutil.which(words[0]) is None:
            raise AutotuneError(f"--measure: no program to run in {self.text!r}")

    def measure(self, candidate: Candidate) -> Measurement:
        """Each run is a new process, since CANN reads a bank once. A failure ends the repeats."""
        samples_us: list[float] = []
        for _ in range(self.repeats):
            with tempfile.TemporaryDirectory(prefix="autotune-") as folder:
                status, times_us, detail = self._run(candidate, Path(folder))
            samples_us += times_us
            if status != "ok":
                break
        taken_at = datetime.now(UTC).isoformat()
        return candidate.measurement(status, samples_us, self.text, taken_at, detail)

    def _run(self, candidate: Candidate, folder: Path) -> tuple[RunStatus, list[float], str]:
        bank, results = folder / "bank", folder / "output"
        candidate.write_bank(bank)
        results.mkdir(mode=0o700)
        places = {"TUNE_BANK_PATH": str(bank), "AUTOTUNE_OUTPUT_DIR": str(results)}
        exit_status = self._wait(os.environ | candidate.environment() | places, folder)
        output, errors = ((folder / name).read_text("utf-8", "replace") for name in ("out", "err"))
        last_words = "".join(errors.replace("\0", "").strip().splitlines()[-1:])[:200]
        if exit_status is None:
            return "timeout", [], f"no result in {self.timeout_seconds:g} s"
        if exit_status == WRONG_RESULT_STATUS or _SAYS_WRONG.search(output):
            return "wrong", [], last_words
        if exit_status:
            return "crash", [], f"exit status {exit_status} {last_words}".strip()
        if times_us := read_times_us(output, results):
            return "ok", times_us, ""
        return "unread", [], "the command gave no time in microseconds and no OpBasicInfo CSV"

    def _wait(self, environment: dict[str, str], folder: Path) -> int | None:
        """The exit status, or None after a timeout. Nothing that the command started survives."""
        with (folder / "out").open("wb") as output, (folder / "err").open("wb") as errors:
            process = subprocess.Popen(
                shlex.split(self.text),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        try:
            return process.wait(self.timeout_seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
