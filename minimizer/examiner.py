"""Asks TVM about cases: whether they fail, what their types are, what their nodes evaluate to."""

import functools
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from harness.client import Worker
from harness.outcome import Outcome, Status
from harness.self_test import simplest_case
from minimizer.ordering import arrays
from minimizer.shortcuts import SHORTCUTS, Shortcut
from oracles.signature import FailureKind, Signature
from oracles.values import Reference
from oracles.verdict import Failure, Trial, judge
from program.case import Case, Config, Value
from program.dialect import dialect_of, script_for
from program.editing import Editor
from program.estimate import leaves
from program.operators.spec import Undefined

# Past these, the reference's bounds are slow to derive and too wide to decide anything.
_LARGEST_FOR_REFERENCE = 40, 200_000  # calls, elements
_SHORTEST_WAIT, _SLOWDOWN = 3.0, 10  # seconds for a candidate, and times what the failure has taken
_WORKS: weakref.WeakKeyDictionary[Worker, dict[Config, bool]] = weakref.WeakKeyDictionary()


class Examiner:
    """The `Tester` for one failure. A case's first config must fail that way, and a second one must pass."""

    def __init__(self, workers: Sequence[Worker], signature: Signature | None = None) -> None:
        self.workers, self.worker, self.width = workers, workers[0], len(workers)
        self.signature = signature
        self.timeout: float | None = None  # where shorter than the workers' own
        self.tries = 1  # more for a flaky failure
        self.full_exit = False
        self.poison = False  # whether a config passes only if it does with memory full of a pattern
        self.any_crash: Signature | None = None  # what all crashes count as, where memory is corrupt
        self.shortcuts: list[Shortcut] = []
        self.origin: Config | None = None  # the config that the failure came with
        self._slowest_failure = 0.0  # seconds

    @property
    def seconds(self) -> float:
        """The CPU time of all tests so far."""
        return sum(worker.seconds for worker in self.workers)

    def examine(
        self, case: Case, config: Config | None = None, worker: Worker | None = None, **options: Any
    ) -> Failure | Outcome:
        """How the case fails under the config, or else the outcome in which no oracle saw a fault."""
        worker, config = worker or self.worker, config or case.config
        began = time.monotonic()
        outcome = worker.run(case, config, full_exit=self.full_exit, **{"timeout": self.timeout, **options})
        seconds = time.monotonic() - began
        reference = Reference(case)
        baseline = None
        if (
            config.gives_values
            and outcome.results
            and case.tolerance
            and case.configs[1:]
            and not can_decide(reference)
        ):
            baseline = worker.run(case, case.configs[1]).result
        failure = judge(Trial(config, outcome, reference, baseline))
        if failure and outcome.status is not Status.TIMEOUT:
            self._slowest_failure = max(self._slowest_failure, seconds)
        if failure and self.any_crash and failure.signature.kind == FailureKind.CRASH:
            return replace(failure, signature=self.any_crash)
        return failure or outcome

    def passes(self, case: Case, config: Config, worker: Worker | None = None) -> bool:
        return self.trouble(case, config, worker) is None

    def trouble(self, case: Case, config: Config, worker: Worker | None = None) -> Failure | Outcome | None:
        """The first try that does not pass."""
        results = (self.examine(case, config, worker, poison=self.poison) for _ in range(self.tries))
        return next((r for r in results if isinstance(r, Failure) or r.status is not Status.OK), None)

    def is_same(self, result: Failure | Outcome) -> bool:
        return isinstance(result, Failure) and result.signature == self.signature

    def failure(self, case: Case, worker: Worker | None = None, **options: Any) -> Failure | None:
        for _ in range(self.tries):
            result = self.examine(case, worker=worker, **options)
            if isinstance(result, Failure) and self.is_same(result):
                return result
        return None

    def still_fail(self, cases: Sequence[Case]) -> list[Failure | None]:
        return self.each(self._still_fails, cases)

    def each[T, R](self, test: Callable[[T, Worker], R], items: Sequence[T]) -> list[R]:
        """Test every item, each on whichever worker is free."""
        if len(items) == 1 or self.width == 1:
            return [test(item, self.worker) for item in items]
        free = list(self.workers)

        def borrowing(item: T) -> R:
            worker = free.pop()
            try:
                return test(item, worker)
            finally:
                free.append(worker)

        with ThreadPoolExecutor(self.width) as pool:
            return list(pool.map(borrowing, items))

    def find_shortcuts(self, case: Case) -> None:
        """Adopt those with which the case still fails."""
        failures = self.each(self.failure, [shortcut(case) for shortcut in SHORTCUTS])
        self.shortcuts = [shortcut for shortcut, failure in zip(SHORTCUTS, failures, strict=True) if failure]

    def _still_fails(self, case: Case, worker: Worker) -> Failure | None:
        if (
            self.origin
            and self.signature
            and self.signature.is_left_unlowered
            and case.config.executor != self.origin.executor
        ):
            return None
        if self.shortcuts and case.config.executor:
            hurried = functools.reduce(lambda each, shortcut: shortcut(each), self.shortcuts, case)
            if self.failure(hurried, worker, timeout=self._candidate_timeout()) is None:
                return None
        failure = self.failure(case, worker, timeout=self._candidate_timeout())
        if failure is None:
            return None
        # Under a config that fails on every program, a reproducer would still fail once its fault is fixed.
        if (
            self.origin
            and not self.works_at_all(case.config, worker)
            and self.works_at_all(self.origin, worker)
        ):
            return None
        # One wrong result looks like another. What passed must still pass, or the cause has changed.
        if failure.signature.kind == FailureKind.MISMATCH and not failure.by_baseline:
            return failure if all(self.passes(case, config, worker) for config in case.configs[1:2]) else None
        return failure

    def _candidate_timeout(self) -> float | None:
        """A candidate may hang for a reason of its own, and must not use up the time of the reduction."""
        if not self._slowest_failure or (self.signature and self.signature.kind == FailureKind.HANG):
            return self.timeout
        return min(self.worker.settings.timeout, max(_SHORTEST_WAIT, _SLOWDOWN * self._slowest_failure))

    def works_at_all(self, config: Config, worker: Worker | None = None) -> bool:
        """Whether the config's executor takes the simplest program."""
        worker = worker or self.worker
        bare = Config(config.executor, config.opt_level, disabled=config.disabled, required=config.required)
        known = _WORKS.setdefault(worker, {})
        if bare not in known:
            known[bare] = (
                bare.executor is None
                or worker.run(simplest_case(worker.build.dialect), bare).status is Status.OK
            )
        return known[bare]

    def retype(self, case: Case) -> Case | None:
        script = script_for(case)
        typed = self.worker.execute(script.typed_module(), script.arrays.large, lift="types").module
        return replace(case, program=script.with_types(typed)) if typed else None

    def record(self, case: Case, nodes: list[int]) -> dict[int, Value]:
        editor = Editor(case)
        editor.result = editor.add_tuple(nodes)
        try:
            everything = editor.finish()
        except Undefined:
            return {}
        control = dialect_of(case.program).control
        result = self.worker.run(everything, replace(control, opt_level=max(control.opt_level, 1))).result
        return dict(zip(nodes, result, strict=True)) if result else {}


def is_small(case: Case) -> bool:
    most_calls, most_elements = _LARGEST_FOR_REFERENCE
    return len(case.program.calls) <= most_calls and sum(a.size for a in arrays(case)) <= most_elements


def can_decide(reference: Reference) -> bool:
    if not is_small(reference.case):
        return False
    evaluation = reference.evaluation()
    if evaluation.undefined:
        return True  # it decides that no comparison means anything
    return not evaluation.foreign and all(
        getattr(leaf, "is_known", True) for leaf in leaves(evaluation.result)
    )
