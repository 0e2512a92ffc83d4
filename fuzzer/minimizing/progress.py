"""Shows how far reduction has come, and keeps the best report on disk."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fuzzer.display import StatusLine, clock, how_many
from fuzzer.minimizing.result_folder import ResultFolder
from harness.client import OutOfTime, Worker
from harness.outcome import Outcome
from minimizer.report import Report
from oracles.cause import Cause

_FRESH_START = 8  # seconds
_QUICK_SAVE = 0.2  # seconds
_SAVING_SHARE = 0.1  # of the time; a model's weights are slow to write


class Progress:
    def __init__(self, folder: ResultFolder, line: StatusLine, deadline: float) -> None:
        self.folder, self.line, self.deadline = folder, line, deadline
        self.report: Callable[[], Report] | None = None  # gives the best so far
        self.cause: Callable[[], Cause] | None = None  # where a module is reduced
        self._next_save = 0.0
        self._said = ""

    def improved(self, size: str) -> None:
        began = time.monotonic()
        self.line.show(f"{clock(self.deadline - began)} left: {size}")
        if self.report and began >= self._next_save:
            self.folder.write(self.report())
            took = time.monotonic() - began
            self._next_save = began + (took / _SAVING_SHARE if took > _QUICK_SAVE else 0)
        if size != self._said:
            self.line.say(f"  {size}")
            self._said = size

    @contextlib.contextmanager
    def keeping_time_back(self, workers: Sequence[Worker], failing: Outcome) -> Iterator[None]:
        """End the block in time for one fresh run of the reproducer, but leave it most of what is left."""
        reserve = min(_FRESH_START + 1.5 * failing.seconds, (self.deadline - time.monotonic()) / 3)
        for worker in workers:
            worker.deadline = self.deadline - reserve
        with contextlib.suppress(OutOfTime):
            yield
        self.line.say("Running repro.py in a fresh interpreter")
        for worker in workers:
            worker.deadline = self.deadline


def annotated(report: Report, rate: str, passed: int, is_reduced: bool) -> Report:
    notes = {
        rate: rate,
        f"The original script passed {how_many(passed, 'time')} before it failed.": passed,
        "Reduction was stopped early, so a smaller reproducer may exist.": not is_reduced,
    }
    return replace(report, notes=(*report.notes, *(note for note, holds in notes.items() if holds)))
