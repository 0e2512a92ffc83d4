"""Watches a child process and ends it when it passes a limit."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from typing import Any

TICK = 0.05
_LARGEST_LOG = 64 << 20


class Meter:
    """The time that a process has had. Call `tick` every `TICK` seconds.

    Time counts while it computes or sleeps, and not while it waits for a core or the machine is suspended,
    so a busy machine makes nothing look like a hang.
    """

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.spent = self._cpu = 0.0

    def tick(self) -> list[bytes]:
        """Returns the fields of its `stat` file, from the state on."""
        with open(f"/proc/{self.pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        before, self._cpu = self._cpu, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        self.spent += TICK if fields[0] == b"S" else min(self._cpu - before, 2 * TICK)
        return fields


def supervise(pid: int, lifeline: int, limits: dict[str, Any], log: int) -> dict[str, Any]:
    """Wait for the child, which leads a process group and holds the other end of the pipe `lifeline`."""
    began = time.monotonic()
    meter = Meter(pid)
    passed = None
    while not passed and not select.select([lifeline], [], [], TICK)[0]:
        fields = meter.tick()
        if fields[0] == b"Z":
            break
        if os.fstat(log).st_size > _LARGEST_LOG:  # only its end is ever read
            os.ftruncate(log, 0)
            os.lseek(log, 0, os.SEEK_SET)
        if int(fields[21]) * os.sysconf("SC_PAGE_SIZE") > limits["memory"]:
            passed = "memory"
        elif meter.spent > limits["timeout"]:
            passed = "timeout"
        elif time.monotonic() - began > limits["patience"]:
            passed = "patience"
    if passed:
        os.kill(pid, signal.SIGABRT)  # it reports where it was
        select.select([lifeline], [], [], 0.5)
    else:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    if not passed and usage.ru_maxrss * 1024 > limits["memory"]:  # a peak between two looks
        passed = "memory"
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return {"code": code, "limit": passed, "seconds": usage.ru_utime + usage.ru_stime}
