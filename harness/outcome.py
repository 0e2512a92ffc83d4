"""What one config did."""

import signal
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from program.case import Value
from program.ir import Program
from program.serial import from_plain

# A compiler does not send itself these.
_SENT_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"  # an exception, or any other exit status than 0
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    KILLED = "killed"  # by someone else; it says nothing about TVM


@dataclass(frozen=True)
class Outcome:
    status: Status
    phase: str = ""  # the last `Phase` that began
    log: str = ""  # the end of standard output and error, with any traceback
    seconds: float = 0  # of CPU time
    results: tuple[Value, ...] = ()  # one for each section that left a `result`
    signal: str = ""
    stack: tuple[str, ...] = ()  # native frames at a signal or a limit, innermost first
    module: Program | None = None  # `mod` at the end, where it was asked for
    # Where traced: (name, None) as a pass begins, and (name, whether it changed the module) as it ends.
    passes: tuple[tuple[str, bool | None], ...] = ()
    changes: tuple[bool, ...] = ()  # where watched: whether each section that left a `mod` changed it
    points: np.ndarray | None = None  # under coverage: the code that no earlier child of its server reached

    @property
    def result(self) -> Value:
        return self.results[-1] if self.results else None

    @staticmethod
    def from_reply(reply: dict[str, Any]) -> Outcome:
        code = reply["code"]
        if reply["limit"]:
            status = Status(reply["limit"])
        elif code < 0:
            status = Status.KILLED if -code in _SENT_FROM_OUTSIDE else Status.SIGNAL
        else:
            status = Status.ERROR if code else Status.OK
        fields = ("phase", "log", "seconds", "results", "stack", "module", "passes", "changes", "points")
        name = signal.Signals(-code).name if status is Status.SIGNAL else ""
        return Outcome(status, signal=name, **{key: from_plain(reply[key]) for key in fields if key in reply})

    @property
    def complaint(self) -> str:
        """The last thing that it said."""
        return self.signal or self.log.strip().rpartition("\n")[2].strip() or "it was killed"

    @property
    def running_passes(self) -> list[str]:
        """The passes that began and never ended, outermost first."""
        stack: list[str] = []
        for name, changed in self.passes:
            if changed is None:
                stack.append(name)
            elif name in stack:
                del stack[len(stack) - 1 - stack[::-1].index(name) :]
        return stack
