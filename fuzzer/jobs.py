"""A pool of processes on this machine, each with a fork server of its own."""

import math
import multiprocessing
import operator
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

import click

from fuzzer.options import EnvironmentFault
from fuzzer.performing import Finished, Setup, Unfit, perform
from harness.client import Build, WorkerSettings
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

    def ask(self, task: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Start a task that the command cannot do without. What is returned waits for its value."""
        future = self.submit_here(math.inf, task, *arguments)
        return lambda: _awaited(future)

    def ask_for_build(self) -> Callable[[], Build]:
        return self.ask(operator.attrgetter("build"))

    def close(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()  # its fork server and that one's child die with it
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(max(self.count, 1), context, _start_job, (os.getpid(),))


def _awaited(task: Future[Finished]) -> Any:
    try:
        finished = task.result()
    except Unfit as error:
        raise EnvironmentFault(str(error)) from error
    except BrokenExecutor as error:
        raise EnvironmentFault("A job was killed as it started, perhaps for lack of memory.") from error
    if finished.error:
        raise click.ClickException(f"A job could not start: {finished.error.splitlines()[-1]}")
    return finished.value


def _start_job(parent: int) -> None:
    die_with_parent()
    if os.getppid() != parent:  # it was killed while this process was still starting
        os._exit(1)
    os.setsid()  # signals from the terminal are for the campaign
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
