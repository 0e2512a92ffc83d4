"""Finds the case that raises, crashes, hangs or grows as the script did."""

from collections.abc import Callable, Iterable, Iterator

from harness.capture import Recording
from harness.outcome import Outcome, Status
from minimizer.capture.cases import Replays
from minimizer.capture.faults import Captured
from minimizer.examiner import Examiner
from minimizer.reproducer import fails_alike
from oracles.verdict import Failure
from program.case import Case
from program.targets import CHECKERS, kind_of

# A failure that shows one time in five escapes these tries once in 85 times.
_MOST_TRIES, _SECONDS_FOR_TRIES = 20, 15
_HASH_SEEDS = 6  # each costs an import of TVM


def replay_failure(recording: Recording, replays: Replays) -> Captured | None:
    if recording.failing is None:
        return None
    replays.examiner.full_exit = not recording.inside_tvm
    cases = (variant for case in replays.of(recording.failing) for variant in _variants(case))
    return first_to_fail(cases, replays.examiner, lambda failure: _is_alike(recording.outcome, failure))


def first_to_fail(
    cases: Iterable[Case], examiner: Examiner, is_wanted: Callable[[Failure], bool]
) -> Captured | None:
    """Each case gets one try, and those that passed it get more, in case the failure is flaky."""
    passing: list[Case] = []

    def again() -> Iterator[Case]:
        began = examiner.worker.seconds
        for attempt in range(_MOST_TRIES):
            if examiner.worker.seconds - began >= _SECONDS_FOR_TRIES:
                return
            # A vendor's Python may depend on the order of a set.
            if attempt < _HASH_SEEDS and any(case.preamble for case in passing[:2]):
                for worker in examiner.workers:
                    worker.reseed(attempt)
            yield from passing[:2]

    for is_retry, batch in ((False, cases), (True, again())):
        for case in batch:
            result = examiner.examine(case)
            if isinstance(result, Failure) and is_wanted(result):
                return Captured(case, result, is_retry)
            if isinstance(result, Outcome) and not is_retry:
                passing.append(case)
    return None


def _variants(case: Case) -> Iterator[Case]:
    """`relay.optimize` is the first half of a build, in which the search for the culprit can look."""
    *earlier, last = case.config.steps or [None]
    if last and last.name == "optimize":
        yield case.configured(executor="graph", steps=tuple(earlier))
    yield case
    if checker := CHECKERS.get(kind_of(case.config.target)):
        yield case.configured(tools=(checker,), runs=False)


def _is_alike(original: Outcome, failure: Failure) -> bool:
    if original.status in (Status.TIMEOUT, Status.MEMORY):
        return failure.outcome.status is original.status
    return failure.difference is None and fails_alike(original, failure.signature)
