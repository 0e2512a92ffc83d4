"""Jobs on the workers of a Dask scheduler, which may come and go."""

import concurrent.futures
import logging
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import replace
from typing import Any

import distributed

from fuzzer.jobs import Jobs
from fuzzer.options import EnvironmentFault
from fuzzer.performing import Finished, Setup, Unfit, perform
from harness.client import WorkerSettings

_LOOK_EVERY = 1.0  # seconds
_PATIENCE = 10  # seconds


def connect(address: str) -> distributed.Client:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EnvironmentFault(f"No Dask scheduler answers at {address}: {error}") from error


def _perform_there(setup: Setup, uses_own_tvm: bool, *task: Any) -> Finished | str:
    """Each machine has relayfuzz, and the TVM that came with it, at a path of its own."""
    if uses_own_tvm:
        setup = replace(setup, settings=replace(setup.settings, python=WorkerSettings().python))
    try:
        return perform(setup, *task)
    except Unfit as error:
        return str(error)


class ClusterJobs(Jobs):
    """One job for each thread of a worker. We place each task, so that none goes to an unfit worker."""

    def __init__(self, client: distributed.Client, setup: Setup) -> None:
        super().__init__(1, setup)
        self._client, self.count = client, 0
        self._threads: dict[str, int] = {}
        self._refused: dict[str, str] = {}
        self._told: set[str] = set()
        self._running: dict[Future[Finished], tuple[str, distributed.Future]] = {}
        self._looked = 0.0

    def news(self) -> list[str]:
        if time.monotonic() - self._looked < _LOOK_EVERY:
            return []
        self._looked = time.monotonic()
        try:
            present = self._client.nthreads()
        except Exception as error:
            raise Unfit("the Dask scheduler has gone") from error
        said = [
            f"Worker {address} is refused, since {why}."
            for address, why in list(self._refused.items())
            if address not in self._told
        ]
        self._told |= self._refused.keys()
        threads = {address: count for address, count in present.items() if address not in self._refused}
        said += [f"Worker {address} has joined." for address in threads.keys() - self._threads.keys()]
        said += [f"Worker {address} has gone." for address in self._threads.keys() - present.keys()]
        self._threads, self.count = threads, sum(threads.values())
        for ours, (address, theirs) in list(self._running.items()):
            if ours.done() or address not in present:
                del self._running[ours]
                theirs.release()
                _settle(ours, None)
        return said

    def submit(self, seconds: float, task: Callable[..., Any], *arguments: Any) -> Future[Finished]:
        free = dict(self._threads)
        for ours, (address, _) in self._running.items():
            if address in free and not ours.done():
                free[address] -= 1
        address = max(free, key=lambda each: (each not in self._refused, free[each]))
        uses_own_tvm = self.setup.settings.python == WorkerSettings().python
        # Dask would search the arguments for its own collections, node by node.
        call = _Call(self.setup, uses_own_tvm, seconds, task, arguments)
        theirs = self._client.submit(call, workers=[address], pure=False)
        future: Future[Finished] = Future()
        self._running[future] = address, theirs
        theirs.add_done_callback(lambda _: self._receive(future, address, theirs))
        return future

    def close(self) -> None:
        super().close()
        self._client.close(timeout=_PATIENCE)

    def _receive(self, future: Future[Finished], address: str, theirs: distributed.Future) -> None:
        try:
            result = theirs.result(timeout=_PATIENCE)
        except Exception as error:
            # A worker that cannot even load the task has another relayfuzz, or none.
            is_lost = theirs.status != "error" or isinstance(error, distributed.KilledWorker | TimeoutError)
            result = None if is_lost else f"it cannot run this relayfuzz ({type(error).__name__}: {error})"
        if isinstance(result, str):
            self._refused[address], self._looked = result, 0
        _settle(future, result if isinstance(result, Finished) else None)


class _Call:
    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.__name__ = "relayfuzz"

    def __call__(self) -> Finished | str:
        return _perform_there(*self.arguments)


def _settle(future: Future[Finished], finished: Finished | None) -> None:
    """The callback's thread and ours may both get here."""
    try:
        if finished is None:
            future.set_exception(BrokenExecutor())
        else:
            future.set_result(finished)
    except concurrent.futures.InvalidStateError:
        pass
