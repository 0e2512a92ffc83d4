"""The campaign loop: shares the jobs' time between exploring, reducing and learning."""

from __future__ import annotations

import collections
import concurrent.futures
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

import numpy as np

from fuzzer.exploring import Exploration, Guidance, explore
from fuzzer.guide import Guide
from fuzzer.jobs import Finished, Jobs
from fuzzer.ledger import Ledger
from fuzzer.reducing import WAITS_FOR_A_HANG, Suspect, reduce
from fuzzer.seeds import Harvest, Seed, harvest
from generators.cases import Aim
from minimizer.report import Report
from oracles.signature import FailureKind
from program.choices import Choices

_REDUCING_SHARE = 0.5  # of the time, while failures wait
_SEEDS_SHARE = 0.3
_HANG_SHARE = 0.2
# The seconds that surprises must have cost before a trigger is learned for them: few while known faults take
# less than this share of the time, and otherwise as many as learning costs.
_WORTH_LEARNING, _KNOWN_SHARE = (0.4, 2.0), 0.06
_LAST_STRETCH = 0.15  # of the time, in which waiting failures come first
_SHORTEST_REDUCTION = 4.0  # seconds
_MOST_PENDING = 1000
# Wrong results are worth the most, and a hang costs the most.
_URGENCY: dict[str, int] = {FailureKind.MISMATCH: 0, FailureKind.ACCEPTS_INVALID: 2, FailureKind.HANG: 3}


@dataclass(frozen=True)
class _Running:
    program: int | None = None  # the number of the program that is being explored
    pending: int | None = None  # the number of the failure that is being reduced
    seed: Seed | None = None  # the one that is being read


class Campaign:
    def __init__(
        self,
        ledger: Ledger,
        jobs: Jobs,
        aim: Aim,
        seed: int,
        deadline: float,
        timeout: float,
        guide: Guide | None,
        seeds: Sequence[Seed] = (),
    ) -> None:
        self.ledger, self.jobs, self.aim, self.seed = ledger, jobs, aim, seed
        self.deadline, self.timeout, self.guide = deadline, timeout, guide
        self.stopped = False
        self.notes: list[str] = []  # for the user; whoever shows them takes them out
        self._seeds = [each for each in seeds[::-1] if not ledger.store.fact(f"seed {each.digest}")]
        self._length = self.seconds_left
        self._running: dict[Future[Finished], _Running] = {}
        self._hangs = 0  # that this run has begun to reduce
        self._postponed: set[int] = set()  # failures whose reduction was cut short in this run
        progress = ledger.store.fact(f"progress of seed {seed}") or {"next": 0, "unfinished": []}
        self._next_program: int = progress["next"]
        self._unfinished: set[int] = set(progress["unfinished"])

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, on_finding: Callable[[Report], None], on_tick: Callable[[], None]) -> None:
        """Until the deadline, or until `stopped` is set. All that has finished by then is in the store."""
        while not self.stopped and self.seconds_left > 0:
            while len(self._running) < self.jobs.count:
                self._start_task()
            wait = min(0.25, max(0, self.seconds_left))
            finished, _ = concurrent.futures.wait(self._running, wait, concurrent.futures.FIRST_COMPLETED)
            reports = [self._finish(self._running.pop(future), future) for future in finished]
            progress = {"next": self._next_program, "unfinished": sorted(self._unfinished)}
            self.ledger.store.set_fact(f"progress of seed {self.seed}", progress)
            self.ledger.commit()
            for report in filter(None, reports):
                on_finding(report)
            on_tick()

    def _start_task(self) -> None:
        ledger = self.ledger
        if self._seeds and self._share("seconds reading seeds") <= _SEEDS_SHARE:
            seed = self._seeds.pop()
            future = self.jobs.submit(self.seconds_left, harvest, seed, self.aim.vocabulary)
            self._running[future] = _Running(seed=seed)
        elif (number := self._next_pending()) is not None:
            self._hangs += ledger.pending[number].signature.kind == FailureKind.HANG
            self._reduce(ledger.pending[number], _Running(pending=number))
        elif suspect := self._next_lesson():
            self._reduce(suspect, _Running())
        else:
            waiting = self._unfinished.difference(task.program for task in self._running.values())
            program = min(waiting, default=self._next_program)
            self._next_program = max(self._next_program, program + 1)
            self._unfinished.add(program)
            choices = Choices.seeded(self.seed, program, "parents")
            guidance = self.guide and Guidance(dict(self.guide.emphasis), self.guide.parents(choices))
            future = self.jobs.submit(
                self.seconds_left, explore, self.seed, program, self.aim, ledger.detours[:], guidance
            )
            self._running[future] = _Running(program=program)

    def _reduce(self, suspect: Suspect, running: _Running) -> None:
        ledger = self.ledger
        future = self.jobs.submit(
            self.seconds_left, reduce, suspect, self.aim, ledger.detours[:], ledger.causes
        )
        self._running[future] = running

    def _share(self, counter: str) -> float:
        counters = self.ledger.counters
        return counters[counter] / max(
            1, sum(v for name, v in counters.items() if name.startswith("seconds"))
        )

    def _next_pending(self) -> int | None:
        pending = self.ledger.pending
        is_urgent = self.seconds_left < max(_LAST_STRETCH * self._length, 30) or len(pending) >= _MOST_PENDING
        if self.seconds_left < _SHORTEST_REDUCTION or (
            self._share("seconds reducing") > _REDUCING_SHARE and not is_urgent
        ):
            return None
        busy = {task.pending for task in self._running.values()} | self._postponed

        alike = collections.Counter(suspect.signature for suspect in pending.values())

        def order(number: int) -> tuple[int, int]:
            """Until a failure is reduced nothing steps around it, so those that keep coming go first."""
            signature = pending[number].signature
            if (repeats := self.ledger.repeats[signature]) > 1:
                return -repeats, number
            return _URGENCY.get(signature.kind, alike[signature] < 5), number

        for number in sorted(pending.keys() - busy, key=order):
            if pending[number].signature.kind != FailureKind.HANG or self._can_afford_hang():
                return number
        return None

    def _can_afford_hang(self) -> bool:
        """A hang costs as much as dozens of other faults, so in a short campaign it waits for a resume."""
        cost = WAITS_FOR_A_HANG * self.timeout
        budget = _HANG_SHARE * self._length * self.jobs.count
        return cost < self.seconds_left and (self._hangs + 1) * cost <= budget

    def _next_lesson(self) -> Suspect | None:
        """The known fault that keeps costing the most for want of a trigger."""
        surprises = self.ledger.surprises
        costliest = max(surprises, key=lambda signature: surprises[signature][1], default=None)
        worth = _WORTH_LEARNING[self._share("seconds on known faults") > _KNOWN_SHARE]
        return surprises.pop(costliest)[0] if costliest and surprises[costliest][1] >= worth else None

    def _finish(self, running: _Running, future: Future[Finished]) -> Report | None:
        try:
            finished = future.result()
        except BrokenProcessPool:  # someone killed a job; its task will be started again
            return None
        if finished.error:
            self.ledger.add_own_error(finished.error)
        if running.seed:
            self._take_seed(running.seed, finished)
            return None
        origin = "reducing" if running.program is None else "exploring"
        points = self.guide.keep(finished.discoveries, origin) if self.guide else 0
        if running.program is not None:
            if self.guide and finished.value:
                self.guide.credit(finished.value.names, points, finished.seconds)
                self.ledger.counters["points"] = self.guide.reached
            if finished.value:
                self.ledger.add_cpu_time(finished.value, finished.tvm_seconds, finished.own_seconds)
            if finished.value or finished.error:
                self._unfinished.remove(running.program)
                self.ledger.add_exploration(finished.value or Exploration(), finished.seconds)
            return None
        if finished.value:
            return self.ledger.add_reduction(running.pending, finished.value, finished.seconds)
        self.ledger.counters["seconds reducing"] += finished.seconds
        if running.pending is not None:
            self._postponed.add(running.pending)
        return None

    def _take_seed(self, seed: Seed, finished: Finished) -> None:
        self.ledger.counters["seconds reading seeds"] += finished.seconds
        found: Harvest | None = finished.value
        if found and self.guide:
            for case in found.cases:
                self.guide.add(case, np.zeros(0, np.uint32), "seed")
            self.ledger.store.set_fact(f"seed {seed.digest}", len(found.cases))
            outcome = f"is skipped: {found.problem}" if found.problem else f"gives {len(found.cases)} cases"
            self.notes.append(f"Seed {seed.path.name} {outcome}")
