"""The campaign loop: hands tasks to the jobs, and their results to the ledger."""

import concurrent.futures
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import partial

import numpy as np

from fuzzer.exploring import Exploration, Guidance, explore
from fuzzer.guide import Guide
from fuzzer.jobs import Jobs
from fuzzer.ledger import Ledger
from fuzzer.performing import Finished
from fuzzer.priorities import Priorities
from fuzzer.rechecking import recheck_both
from fuzzer.reducing import Suspect, reduce
from fuzzer.seeds import Seed, harvest
from generators.aim import Aim
from program.choices import Choices
from program.passes import passes

_IDLE_EMPHASIS, _MOST_IDLE_RUNS = 8, 60
_TICK = 0.25  # seconds


class Campaign:
    """Each `_take_…` gets None where its job was lost, and then leaves the task to be started again."""

    def __init__(
        self,
        ledger: Ledger,
        jobs: Jobs,
        priorities: Priorities,
        aim: Aim,
        guide: Guide | None,
        seeds: Sequence[Seed],
    ) -> None:
        self.ledger, self.jobs, self.priorities, self.aim, self.guide = ledger, jobs, priorities, aim, guide
        self.seed: int = ledger.store.fact("seed")
        self.stopped = False
        self.notes: list[str] = []  # for the user; whoever shows them takes them out
        self._running: dict[Future[Finished], Callable[[Finished | None], None]] = {}
        self._seeds = [each for each in seeds[::-1] if not ledger.store.fact(f"seed {each.digest}")]
        self._unchecked = ledger.unchecked()
        self._rechecks_left = len(self._unchecked)
        # Failures that a job has, or whose reduction was cut short in this run.
        self._reducing: set[int] = set()
        progress = ledger.store.fact(f"progress of seed {self.seed}") or {"next": 0, "unfinished": []}
        self._next_program: int = progress["next"]
        self._unfinished: set[int] = set(progress["unfinished"])
        self._exploring: set[int] = set()
        self._lacks: set[str] = set()  # those that the user has been told of
        if self._unchecked:
            self.notes.append(f"Rechecking {self._rechecks_left} findings on this build")

    def run(self, on_tick: Callable[[], None]) -> None:
        """Until the deadline, or until `stopped` is set. All that has finished by then is in the store."""
        while not self.stopped and self.priorities.seconds_left > 0:
            self.notes += self.jobs.news()
            while len(self._running) < self.jobs.count and self._start_task():
                pass
            for future in self._wait():
                is_lost = isinstance(future.exception(), BrokenExecutor)
                finished = None if is_lost else future.result()
                if finished and finished.error:
                    self.ledger.add_own_error(finished.error)
                self._running.pop(future)(finished)
            progress = {"next": self._next_program, "unfinished": sorted(self._unfinished)}
            self.ledger.store.set_fact(f"progress of seed {self.seed}", progress)
            self.ledger.commit()
            on_tick()

    def _wait(self) -> set[Future[Finished]]:
        seconds = min(_TICK, max(0, self.priorities.seconds_left))
        if not self._running:  # a cluster may have no worker yet
            time.sleep(seconds)
        return concurrent.futures.wait(self._running, seconds, concurrent.futures.FIRST_COMPLETED).done

    def _start_task(self) -> bool:
        ledger, left = self.ledger, self.priorities.seconds_left
        if self._unchecked:
            name = self._unchecked.pop()
            future = self.jobs.submit(left, recheck_both, ledger.findings[name], ledger.baseline)
            self._running[future] = partial(self._take_recheck, name)
        elif self._rechecks_left:  # what is fixed must not be stepped around
            return False
        elif self._seeds and self.priorities.may_read_seeds:
            seed = self._seeds.pop()
            self._running[self.jobs.submit_here(left, harvest, seed, self.aim.vocabulary)] = partial(
                self._take_seed, seed
            )
        elif (number := self.priorities.take_pending(self._reducing, self.jobs.count)) is not None:
            self._reducing.add(number)
            self._reduce(ledger.pending[number], number)
        elif suspect := self.priorities.take_lesson():
            self._reduce(suspect, None)
        else:
            self._explore()
        return True

    def _explore(self) -> None:
        program = min(self._unfinished - self._exploring, default=self._next_program)
        self._next_program = max(self._next_program, program + 1)
        self._unfinished.add(program)
        self._exploring.add(program)
        choices = Choices.seeded(self.seed, program, "parents")
        guidance = self.guide and Guidance(
            self.guide.emphasis | self._idle_passes(), self.guide.costs, self.guide.parents(choices)
        )
        arguments = self.seed, program, self.aim, self.ledger.detours[:], guidance
        future = self.jobs.submit(self.priorities.seconds_left, explore, *arguments)
        self._running[future] = partial(self._take_exploration, program)

    def _idle_passes(self) -> dict[str, float]:
        """The passes that have yet to change a program come first, for as long as there is hope."""
        counters = self.ledger.counters
        hopeful = (name for name in self.aim.passes if counters.get(f"applied {name}", 0) < _MOST_IDLE_RUNS)
        return {
            name: _IDLE_EMPHASIS
            for name in hopeful
            if not counters.get(f"fired {name}") and passes(self.aim.vocabulary.dialect)[name].changes
        }

    def _reduce(self, suspect: Suspect, number: int | None) -> None:
        ledger = self.ledger
        arguments = suspect, self.aim, ledger.detours[:], ledger.causes, ledger.baseline
        future = self.jobs.submit(self.priorities.seconds_left, reduce, *arguments)
        self._running[future] = partial(self._take_reduction, number)

    def _take_exploration(self, program: int, finished: Finished | None) -> None:
        self._exploring.remove(program)
        if finished is None or not (finished.value or finished.error):
            return
        done: Exploration = finished.value or Exploration()
        if done.lack and done.lack not in self._lacks:
            self._lacks.add(done.lack)
            self.notes.append(f"Cases that need what this build lacks are skipped: {done.lack}")
        if self.guide:
            self.guide.credit(
                done.names, self.guide.keep(finished.discoveries, "exploring"), finished.seconds
            )
            if done.built:
                self.guide.charge(*done.built)
            self.ledger.counters["points"] = self.guide.reached
        self._unfinished.remove(program)
        self.ledger.add_cpu_time(done, finished.tvm_seconds, finished.own_seconds)
        self.ledger.add_exploration(done, finished.seconds)

    def _take_reduction(self, number: int | None, finished: Finished | None) -> None:
        if number is not None and (finished is None or finished.value):
            self._reducing.remove(number)
        if finished is None:
            return
        if self.guide:
            self.guide.keep(finished.discoveries, "reducing")
        if not finished.value:
            self.ledger.counters["seconds reducing"] += finished.seconds
        elif report := self.ledger.add_reduction(number, finished.value, finished.seconds):
            self.notes.append(f"{report.id}  {report.title}")

    def _take_recheck(self, name: str, finished: Finished | None) -> None:
        if finished is None:
            self._unchecked.append(name)
            return
        self._rechecks_left -= 1
        self.ledger.counters["seconds rechecking"] += finished.seconds
        if finished.value and (change := self.ledger.add_recheck(name, *finished.value)):
            self.notes.append(f"{name}  {change}")

    def _take_seed(self, seed: Seed, finished: Finished | None) -> None:
        if finished is None:
            self._seeds.append(seed)
            return
        self.ledger.counters["seconds reading seeds"] += finished.seconds
        if (found := finished.value) and self.guide:
            for case in found.cases:
                self.guide.add(case, np.zeros(0, np.uint32), "seed")
            self.ledger.store.set_fact(f"seed {seed.digest}", len(found.cases))
            outcome = f"is skipped: {found.problem}" if found.problem else f"gives {len(found.cases)} cases"
            self.notes.append(f"Seed {seed.path.name} {outcome}")
