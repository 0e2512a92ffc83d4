"""Performs one task in a job: a process of this machine, or a thread of a Dask worker."""

import shutil
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from fuzzer.options import Refusal
from fuzzer.plugin import load_plugins
from harness.blocks import block_file
from harness.client import BrokenToolchain, Discovery, OutOfTime, Worker, WorkerSettings
from harness.identity import Identity

LEAST_FREE_SPACE = 32 << 20  # bytes
_job = threading.local()


@dataclass(frozen=True)
class Setup:
    """What a job must have before it can perform tasks."""

    settings: WorkerSettings
    plugins: tuple[Path, ...] = ()
    identity: Identity | None = None  # of the TVM, where no other will do
    guided: bool = False


@dataclass(frozen=True)
class Finished:
    value: Any = None  # None if the task ran out of time, or failed
    seconds: float = 0
    error: str = ""  # a traceback of our own
    discoveries: Sequence[Discovery] = ()
    tvm_seconds: float = 0  # CPU time in the fork server's children
    own_seconds: float = 0  # and in the job itself


class Unfit(Exception):
    """What this job sees would not be the fault of the TVM under test. The message says why."""


def perform(setup: Setup, seconds: float, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Finished:
    """Call `task(worker, *arguments)`, for at most this long. Raises `Unfit`."""
    deadline = time.monotonic() + seconds
    worker = _worker_for(setup)
    began, tvm_before, own_before = time.monotonic(), worker.seconds, time.thread_time()
    worker.deadline, worker.discoveries = deadline, []
    value, error = None, ""
    try:
        with np.errstate(all="ignore"):  # inputs hold NaNs and infinities on purpose
            value = task(worker, *arguments)
    except OutOfTime:
        pass
    except BrokenToolchain as broken:
        raise Unfit(str(broken)) from broken
    except click.ClickException:
        raise
    except Exception:
        error = traceback.format_exc()
    if not getattr(value, "is_uneventful", False):
        _require_fit(worker, setup)
    used = worker.seconds - tvm_before, time.thread_time() - own_before
    return Finished(value, time.monotonic() - began, error, worker.discoveries, *used)


def other_worker(worker: Worker, python: str) -> Worker:
    """This job's worker for another TVM, with the same limits."""
    others = vars(_job).setdefault("others", {})
    if python not in others:
        others[python] = Worker(replace(worker.settings, python=python))
    others[python].deadline = worker.deadline
    return others[python]


def _worker_for(setup: Setup) -> Worker:
    if getattr(_job, "setup", None) == setup:
        return _job.worker
    try:
        # A Dask worker outlives a campaign, and the next one may be on a rebuilt TVM. But the job that has
        # just found out which TVM this is may go on.
        if getattr(_job, "setup", None) != replace(setup, identity=None, guided=False):
            for old in filter(None, (getattr(_job, "worker", None), *getattr(_job, "others", {}).values())):
                old.close()
            vars(_job).clear()
            load_plugins(setup.plugins)
            _job.worker = Worker(setup.settings)
        build, _job.identity = _job.worker.build, setup.identity
        _require_fit(_job.worker, setup)
        if setup.guided and not build.unguided:
            _job.worker.blocks = str(block_file(build.library))
    except (BrokenToolchain, Refusal, OSError) as error:
        raise Unfit(str(error)) from error
    _job.setup = setup
    return _job.worker


def _require_fit(worker: Worker, setup: Setup) -> None:
    if shutil.disk_usage(tempfile.gettempdir()).free < LEAST_FREE_SPACE:
        raise Unfit(f"the disk that holds {tempfile.gettempdir()} is full")
    if setup.identity:
        _job.identity = Identity.of(worker.build, _job.identity)
        if _job.identity.digest != setup.identity.digest:
            raise Unfit(f"the TVM at {worker.build.path} is not the build that this run began with")
