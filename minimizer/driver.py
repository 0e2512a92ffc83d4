"""Tries the candidates that reductions propose. It alone validates, caches, counts and keeps the best."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from harness.worker import wire
from minimizer.capture.offloading import offloaded
from minimizer.ordering import complexity
from minimizer.subject import Subject
from program.case import Case, Value, can_execute
from program.dialect import script_for
from program.editing import Editor
from program.evaluator import MOST_APPLICATIONS
from program.operators.spec import Undefined
from program.passes import is_legal
from program.types import is_data

Candidate = Case | Editor


@dataclass(frozen=True)
class Reduction:
    propose: Callable[[Subject], Iterable[Candidate]]
    changes_types: bool = True


class Tester(Protocol):
    width: int  # how many candidates it can try at once

    def still_fail(self, cases: Sequence[Case]) -> Sequence[Any]:
        """For each case, how it fails, or None."""

    def retype(self, case: Case) -> Case | None:
        """The case with the types that TVM infers, or None if it is ill-typed."""

    def record(self, case: Case, nodes: list[int]) -> dict[int, Value]: ...


class Driver:
    def __init__(
        self, case: Case, tester: Tester, on_improved: Callable[[Case, Any], None] | None = None
    ) -> None:
        self.tester, self.on_improved = tester, on_improved
        self.tests = 0
        self._tried: set[bytes] = set()
        self.reset(case)

    def reset(self, case: Case) -> None:
        self.best = Subject(case, self.tester.record)
        self._complexity = complexity(case)

    def forget(self) -> None:
        """Give the candidates that passed another try."""
        self._tried.clear()

    def reduce(self, reductions: Sequence[Reduction]) -> None:
        """Go round until each reduction has had a turn at the best case and gained nothing."""
        idle = 0
        for reduction in itertools.cycle(reductions):
            if idle == len(reductions):
                return
            idle = 0 if self.run(reduction) else idle + 1

    def run(self, reduction: Reduction) -> bool:
        """One sweep through a reduction's candidates. Returns whether any was kept."""
        start = self.best
        position: int | None = 0
        while position is not None:
            size = len(self.best.nodes)
            position = self._first_success(reduction, position)
            # What failed before this point will mostly fail again, unless the case has changed a lot.
            if position and len(self.best.nodes) < 0.75 * size:
                position = 0
        return self.best is not start

    def attempt(self, candidates: Iterable[Candidate]) -> bool:
        """Keep the first of these that still fails."""
        return self._first_success(Reduction(lambda _: candidates), 0) is not None

    def _first_success(self, reduction: Reduction, start: int) -> int | None:
        admitted = self._admitted(reduction, start)
        while batch := list(itertools.islice(admitted, self.tester.width)):
            self.tests += len(batch)
            results = self.tester.still_fail([subject.case for _, subject, _ in batch])
            for (position, subject, key), failure in zip(batch, results, strict=True):
                self._tried.add(key)
                if failure and self._accept(subject, reduction, failure):
                    return position
        return None

    def _admitted(self, reduction: Reduction, start: int) -> Iterator[tuple[int, Subject, bytes]]:
        for position, candidate in itertools.islice(enumerate(reduction.propose(self.best)), start, None):
            try:
                case = candidate.finish() if isinstance(candidate, Editor) else candidate
            except Undefined:
                continue
            if not complexity(case) < self._complexity:
                continue
            subject = Subject(case, self.tester.record)
            # Many edits of a recursive function make it endless, and to see that must not take seconds.
            subject.most_applications = min(MOST_APPLICATIONS, 100 + 4 * self.best.evaluation.applications)
            if self._is_valid(subject) and (key := _fingerprint(case)) not in self._tried:
                yield position, subject, key

    def _is_valid(self, subject: Subject) -> bool:
        """A candidate must be as defined, and as fit for its executors, as the case it would replace."""
        for new, old in zip(subject.case.configs, self.best.case.configs, strict=False):
            if not can_execute(new.executor, subject.program) and can_execute(
                old.executor, self.best.program
            ):
                return False
        if not is_legal(subject.case.config, subject.program) and is_legal(
            self.best.case.config, self.best.program
        ):
            return False
        if subject.program is self.best.program and subject.case.inputs is self.best.case.inputs:
            return True
        result = subject.nodes[subject.program.result]
        if (
            not is_data(result.type)
            and result.type
            and is_data(self.best.nodes[self.best.program.result].type)
        ):
            return False
        if (asked := offloaded(subject.program)) and not asked <= offloaded(self.best.program):
            return False
        if (misfits := subject.misfits) and not misfits <= self.best.misfits:
            return False
        # A call whose result is merely left open must not turn into one that is ill-formed.
        after, before = subject.evaluation, self.best.evaluation
        return after.undefined <= before.undefined and after.reasons <= before.reasons

    def _accept(self, subject: Subject, reduction: Reduction, failure: Any) -> bool:
        if reduction.changes_types and subject.program is not self.best.program:
            subject = Subject(self.tester.retype(subject.case) or subject.case, self.tester.record)
            if not self._is_valid(subject):
                return False
        self.best, self._complexity = subject, complexity(subject.case)
        if self.on_improved:
            self.on_improved(subject.case, failure)
        return True


def _fingerprint(case: Case) -> bytes:
    script = script_for(case)
    return hashlib.blake2b(wire.dumps([script.sections(case.config), script.arrays.large])).digest()
