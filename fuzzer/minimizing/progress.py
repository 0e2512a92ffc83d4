"""Shows how far reduction has come, and keeps the best report on disk."""

from __future__ import annotations

import time
from collections.abc import Callable

from fuzzer.display import StatusLine, clock
from fuzzer.minimizing.result_folder import ResultFolder
from minimizer.report import Report

_SAVING_SHARE = 0.1  # of the time; a model's weights are slow to write


class Progress:
    def __init__(self, folder: ResultFolder, line: StatusLine, deadline: float) -> None:
        self.folder, self.line, self.deadline = folder, line, deadline
        self.report: Callable[[], Report] | None = None  # gives the best so far
        self._next_save = 0.0
        self._said = ""

    def improved(self, size: str) -> None:
        began = time.monotonic()
        self.line.show(f"{clock(self.deadline - began)} left: {size}")
        if self.report and began >= self._next_save:
            self.folder.write(self.report())
            self._next_save = began + max(0.5, (time.monotonic() - began) / _SAVING_SHARE)
            if size != self._said:
                self.line.say(f"  {size}")
                self._said = size


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
