"""Reduces a hang, whose every failing test costs a whole time limit."""

from collections.abc import Callable, Sequence

from harness.outcome import Outcome
from minimizer.driver import Driver, Reduction
from minimizer.examiner import Examiner
from minimizer.reductions import GRAPH, slowness
from oracles.verdict import Failure
from program.case import Case

_SHORTEST_LIMIT = 2.0  # seconds


def reduce_hang(
    case: Case, examiner: Examiner, reductions: Sequence[Reduction], settle: Callable[[Case, Failure], None]
) -> None:
    """Reduce under a short limit. If that only leaves something slow, go back and raise the limit.

    `settle` gets each smaller case that passes the user's own limit. The examiner keeps the last short one.
    """
    history: list[Case] = []

    def improved(smaller: Case, failure: Failure) -> None:
        history.append(smaller)
        if examiner.timeout is None:
            settle(smaller, failure)

    driver = Driver(case, examiner, improved)
    full = examiner.worker.settings.timeout
    limit = examiner.timeout = min(full, max(_SHORTEST_LIMIT, full / 30))
    driver.reduce(GRAPH)
    core = driver.best.case
    examiner.timeout = 4 * limit
    is_only_slow = 4 * limit < full and core is not case and not examiner.failure(core)
    if is_only_slow:
        # Time that grows with every repeat of a pattern needs all the repeats, but nothing else.
        examiner.timeout = None
        driver.reset(case)
        if driver.attempt(slowness.keep_operators(driver.best, core.program.operators)):
            examiner.timeout = limit
            return
    while True:
        examiner.timeout = limit
        if not is_only_slow:
            driver.reduce(reductions)
        examiner.timeout, is_only_slow = None, False
        slowest = 0.0
        for candidate in _thinned(history):
            result = examiner.examine(candidate)
            if isinstance(result, Failure) and examiner.is_same(result):
                case = candidate
                settle(case, result)
                break
            slowest = max(slowest, (result if isinstance(result, Outcome) else result.outcome).seconds)
        if not slowest or limit >= full:
            examiner.timeout = limit
            return
        limit = min(full, max(1.5 * slowest, 2 * limit))
        driver.reset(case)
        history.clear()


def _thinned(history: list[Case]) -> list[Case]:
    """The last case, and then the last of each larger size."""
    by_size = {len(case.program.calls): case for case in history}
    return [by_size[size] for size in sorted(by_size)]
