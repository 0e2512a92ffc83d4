"""Runs a command and measures it with all its descendants."""

import contextlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


@dataclass
class Cost:
    status: int | None  # None if it was stopped
    seconds: float
    own_cpu: float  # seconds, in the command's own process
    own_memory: int  # peak bytes there
    memory: int  # peak bytes of all processes together, with shared pages counted once


def measure(command: list, folder: Path, limit: float = 3600) -> Cost:
    began = time.monotonic()
    own_cpu = own_memory = memory = 0
    with (folder / "output.log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    while process.poll() is None and time.monotonic() - began < limit:
        with contextlib.suppress(psutil.Error):
            own_cpu = sum(process.cpu_times()[:2])
            own_memory = max(own_memory, process.memory_info().rss)
            family = [process, *process.children(recursive=True)]
            memory = max(memory, sum(each.memory_full_info().pss for each in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    cost = Cost(process.poll(), time.monotonic() - began, own_cpu, own_memory, memory)
    if cost.status is None:
        for each in (*process.children(recursive=True)[::-1], process):
            with contextlib.suppress(psutil.Error):
                each.kill()
    return cost


def minimize(script: Path, folder: Path, *options: str) -> tuple[Cost, dict]:
    """The cost, and the `finding.json` that came of it."""
    cost = measure([BIN / "minimize", script, "--out", "out", *options], folder)
    if cost.status != 0:
        raise SystemExit((folder / "output.log").read_text())
    return cost, json.loads((folder / "out/finding.json").read_text())
