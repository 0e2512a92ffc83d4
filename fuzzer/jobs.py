"""A pool of processes, each with a fork server of its own, that run a campaign's tasks."""

from __future__ import annotations

import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fuzzer.plugin import load_plugins
from harness.client import BrokenToolchain, Discovery, OutOfTime, Worker, WorkerSettings
from harness.worker.native import die_with_parent

_worker: Worker | None = None  # of this job's process


@dataclass(frozen=True)
class Finished:
    value: Any = None  # None if the task ran out of time, or failed
    seconds: float = 0
    error: str = ""  # a traceback of our own
    discoveries: Sequence[Discovery] = ()
    tvm_seconds: float = 0  # CPU time in the fork server's children
    own_seconds: float = 0  # and in the job itself


def job_settings(settings: WorkerSettings, path: tuple[str, ...]) -> WorkerSettings:
    """Each job has one core, on which further threads would only spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return replace(settings, environment={"TVM_NUM_THREADS": "1"}, path=path)


class Jobs:
    def __init__(self, count: int, settings: WorkerSettings, plugins: Sequence[Path] = ()) -> None:
        self.count, self._settings, self._plugins = count, settings, plugins
        self.blocks = ""  # as in `Worker`
        self._pool = self._new_pool()

    def submit(self, seconds: float, task: Callable[..., Any], *arguments: Any) -> Future[Finished]:
        """Call `task(worker, *arguments)`, for at most this long."""
        # A process that starts now must not die of Ctrl-C before it can ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pool.submit(
                _perform, self._settings, self.blocks, time.time() + seconds, task, arguments
            )
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self.submit(seconds, task, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def close(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()  # its fork server and that one's child die with it
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self.count, multiprocessing.get_context("spawn"), _start_job, (self._plugins,)
        )


def _start_job(plugins: Sequence[Path]) -> None:
    die_with_parent()
    os.setsid()  # signals from the terminal are for the campaign
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    load_plugins(plugins)


def _perform(
    settings: WorkerSettings, blocks: str, until: float, task: Callable[..., Any], arguments: tuple[Any, ...]
) -> Finished:
    global _worker
    _worker = _worker or Worker(settings)
    _ = _worker.build
    began, tvm_before, own_before = time.monotonic(), _worker.seconds, time.process_time()
    _worker.deadline, _worker.blocks, _worker.discoveries = began + until - time.time(), blocks, []
    value, error = None, ""
    try:
        value = task(_worker, *arguments)
    except OutOfTime:
        pass
    except BrokenToolchain:
        raise
    except Exception:
        error = traceback.format_exc()
    used = _worker.seconds - tvm_before, time.process_time() - own_before
    return Finished(value, time.monotonic() - began, error, _worker.discoveries, *used)
