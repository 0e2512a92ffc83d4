"""How much of the machine we may use."""

import contextlib
import os
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_JOB_MEMORY = 1 << 30  # a job's own process, its fork server and an ordinary child


def default_jobs(memory_limit: int) -> int:
    """One job a core, with room left for one child to grow to the limit."""
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total
    # A container's limits, in cgroup version 2 and version 1.
    for quota in (_numbers("cpu.max"), _numbers("cpu/cpu.cfs_quota_us") + _numbers("cpu/cpu.cfs_period_us")):
        if len(quota) == 2:
            cores = min(cores, -(-quota[0] // quota[1]))
    memory = min([memory, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])
    return max(1, min(cores, (memory - memory_limit) // _JOB_MEMORY))


def _numbers(name: str) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(word) for word in (_CGROUP / name).read_text().split() if word.isdigit()]
    return []
