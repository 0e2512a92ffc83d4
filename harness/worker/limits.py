"""Watches a child process and ends it when it passes a limit."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from typing import Any

_TICK = 0.05


def supervise(pid: int, lifeline: int, limits: dict[str, Any]) -> dict[str, Any]:
    """Wait for the child, which leads a process group and holds the other end of the pipe `lifeline`.

    Time counts while the child computes or sleeps, and not while it waits for a core or the machine is
    suspended, so a busy machine makes nothing look like a hang.
    """
    began = time.monotonic()
    spent = cpu = 0.0
    passed = None
    while not passed and not select.select([lifeline], [], [], _TICK)[0]:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        if fields[0] == b"Z":
            break
        before, cpu = cpu, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        spent += _TICK if fields[0] == b"S" else min(cpu - before, 2 * _TICK)
        if int(fields[21]) * os.sysconf("SC_PAGE_SIZE") > limits["memory"]:
            passed = "memory"
        elif spent > limits["timeout"]:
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
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return {"code": code, "limit": passed, "seconds": usage.ru_utime + usage.ru_stime}
