"""Writes hand-overs to the journal, and ends one that takes too long.

A signal leaves no time to write, so a hand-over is written before it runs. That is skipped once writing has
had its share of the time. An exception or a hang can still be written afterwards, and after a signal the
script is run again with `insist` set to the number of the hand-over that was skipped.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import threading
import time
from dataclasses import dataclass
from typing import Any, Callable

from .. import limits
from ..script_runner import format_traceback

Record = Callable[[str, Any], None]

_FREE_SECONDS, _SHARE = 2.0, 0.25  # of the script's CPU time
_BYTES_A_SECOND = 100e6  # what a byte in the journal counts as, so that its size is bounded too
_MOST_RUNS, _MOST_RUN_BYTES = 256, 512e6


class Saved:
    """Something large, which is written at most once and then named by its number."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make
        self.number: int | None = None


@dataclass
class Run:
    describe: Callable[[], Any]
    outputs: list[Any]
    size: int  # in bytes


class Recorder:
    def __init__(self, record: Record, timeout: float, insist: int | None) -> None:
        self.record, self._timeout, self._insist = record, timeout, insist
        self.runs: collections.deque[Run] = collections.deque(maxlen=_MOST_RUNS)
        self.count = 0  # of hand-overs so far
        self.last_run = 0  # the number of the last that gave values
        self._process = os.getpid()
        self._outermost, self._writing = threading.Lock(), threading.RLock()
        self._current: tuple[int, Callable[[], Any]] | None = None
        self._failed: tuple[BaseException, int, Callable[[], Any]] | None = None
        self._saved = itertools.count()
        self._spent = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def is_idle(self) -> bool:
        """Whether a call of TVM would come from the script, and not from TVM or another process."""
        return not self._outermost.locked() and os.getpid() == self._process

    def hand_over(self, call: Callable[[], Any], describe: Callable[[], Any], urgency: float) -> Any:
        """Make the call. `urgency` is the part of the time for writing that may be spent ahead of it."""
        if not self.is_idle or not self._outermost.acquire(blocking=False):
            return call()
        try:
            self.count += 1
            allowance = urgency * (_FREE_SECONDS + _SHARE * time.process_time())
            if self._spent < allowance or self.count == self._insist:
                self.write("hand-over", describe)
            self.note("began", self.count)
            self._current = self.count, describe
            return call()
        except Exception as error:
            self._failed = error, self.count, describe
            raise
        finally:
            self._current = None
            self.note("ended", self.count)
            self._outermost.release()

    def keep(self, run: Run) -> None:
        self.runs.append(run)
        self.last_run = self.count
        while len(self.runs) > 4 and sum(each.size for each in self.runs) > _MOST_RUN_BYTES:
            self.runs.popleft()

    def note(self, key: str, value: Any) -> None:
        with self._writing:
            self.record(key, value)

    def write(self, key: str, describe: Callable[[], Any], number: int | None = None) -> None:
        """What cannot be described is written as None, and the script goes on undisturbed."""
        began, description = time.process_time(), None
        with self._writing:
            with contextlib.suppress(Exception):
                description = self._with_numbers(describe())
            self.record(key, [number or self.count, description])
        self._spent += time.process_time() - began

    def write_failure(self, error: BaseException) -> bool:
        """Write the hand-over that this error, which ends the script, came from, if any."""
        if self._failed is None:
            return False
        raised, number, describe = self._failed
        # A script may catch the error, print it, and then fail in a way of its own.
        if raised not in causes(error) and not (isinstance(error, SystemExit) and number > self.last_run):
            return False
        self.write("hand-over", describe, number)
        self.note("raised", [number, format_traceback(raised)])
        return True

    def _with_numbers(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_numbers(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_numbers(item) for item in value]
        if not isinstance(value, Saved):
            return value
        if value.number is None:
            content = None
            with contextlib.suppress(Exception):
                content = value.make()
            value.number = next(self._saved)
            self.record("saved", [value.number, content])
            self._spent += size_of(content) / _BYTES_A_SECOND
        return {"@saved": value.number}

    def _watch(self) -> None:
        """Only a hand-over is timed: imports and the loading of a model may take as long as they like."""
        meter, watched = limits.Meter(self._process), None
        while meter.spent <= self._timeout:
            time.sleep(limits.TICK)
            meter.tick()
            if self._current is None or self._current is not watched:
                meter.spent, watched = 0, self._current
        assert watched
        self._writing.acquire()
        self.write("hand-over", watched[1], watched[0])
        self.note("timeout", watched[0])
        os._exit(1)


def causes(error: BaseException | None) -> list[BaseException]:
    """The error, and those that it was raised from."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def size_of(value: Any) -> int:
    """The bytes in all its arrays."""
    if isinstance(value, (dict, list, tuple)):
        return sum(map(size_of, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 0)
