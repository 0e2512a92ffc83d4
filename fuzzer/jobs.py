"""A pool of processes on this machine, each with a fork server of its own."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

from fuzzer.performing import Finished, Setup, perform
from harness.client import WorkerSettings
from harness.worker.native import die_with_parent


def job_settings(settings: WorkerSettings, path: tuple[str, ...]) -> WorkerSettings:
    """Each job has one core, on which further threads would only spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return replace(settings, environment={"TVM_NUM_THREADS": "1"}, path=path)


class Jobs:
    """A future raises `BrokenExecutor` if its job was lost, and `Unfit` if no job can go on."""

    def __init__(self, count: int, setup: Setup) -> None:
        self.count, self.setup = count, setup
        self._pool = self._new_pool()

    def news(self) -> list[str]:
        """Bring `count` up to date, and say what the user should know."""
        return []

    def submit(self, seconds: float, task: Callable[..., Any], *arguments: Any) -> Future[Finished]:
        return self.submit_here(seconds, task, *arguments)

    def submit_here(self, seconds: float, task: Callable[..., Any], *arguments: Any) -> Future[Finished]:
        """For a task that needs the files of this machine."""
        # A process that starts now must not die of Ctrl-C before it can ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pool.submit(perform, self.setup, seconds, task, arguments)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self.submit_here(seconds, task, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def close(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()  # its fork server and that one's child die with it
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(max(self.count, 1), context, _start_job, (os.getpid(),))


def _start_job(parent: int) -> None:
    die_with_parent()
    if os.getppid() != parent:  # it was killed while this process was still starting
        os._exit(1)
    os.setsid()  # signals from the terminal are for the campaign
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
