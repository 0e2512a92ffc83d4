"""Takes a failure that no module replays to its report, within the time that is left."""

import contextlib
from collections.abc import Sequence

from fuzzer.display import how_many
from fuzzer.minimizing.progress import Progress, annotated
from harness.client import OutOfTime, Worker
from harness.outcome import Outcome, Status
from harness.scratch import Invocation, run_script
from minimizer.capture.faults import ScriptAtFault
from minimizer.flakiness import tries_for
from minimizer.script.investigation import NotAboutTvm, ScriptInvestigation

_SAMPLES, _SECONDS_FOR_SAMPLES, _FEW_SAMPLES = 10, 30, 3


def reduce_python(
    invocation: Invocation, outcome: Outcome, workers: Sequence[Worker], progress: Progress, passed: int
) -> None:
    """`passed` is how often the script passed before it failed."""
    failures = _sample(invocation, outcome, workers[0], [False] * passed + [True])
    rate = "" if all(failures) else f"The original script failed in {sum(failures)} of {len(failures)} runs."
    is_reduced = False

    def improved(size: int) -> None:
        progress.improved(how_many(size, "line"))

    tries = 1 if all(failures) else tries_for(sum(failures), len(failures))
    investigation = ScriptInvestigation(workers, invocation, outcome, improved, tries)
    progress.report = lambda: annotated(investigation.report(), rate, 0, is_reduced)
    improved(investigation.size)
    with progress.keeping_time_back(workers, outcome):
        try:
            investigation.reduce()
        except NotAboutTvm as error:
            raise ScriptAtFault(f"The script is at fault. {error}", "Correct the script.") from error
        is_reduced = True
    with contextlib.suppress(OutOfTime):
        investigation.confirm()


def _sample(invocation: Invocation, outcome: Outcome, worker: Worker, failures: list[bool]) -> list[bool]:
    """Whether each run fails. A script that has never passed gets only a few, and only if they are quick."""
    began = worker.seconds
    while outcome.status in (Status.ERROR, Status.SIGNAL):
        share = _FEW_SAMPLES / _SAMPLES if all(failures) else 1
        is_slow = worker.seconds - began + outcome.seconds > share * _SECONDS_FOR_SAMPLES
        if is_slow or len(failures) >= share * _SAMPLES:
            break
        failures = [*failures, run_script(worker, invocation).outcome.status is not Status.OK]
    return failures
