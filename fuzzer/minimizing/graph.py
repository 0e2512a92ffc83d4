"""Takes a captured case to its report within the time that is left."""

import contextlib

from fuzzer.display import how_many
from fuzzer.minimizing.progress import Progress, annotated
from harness.client import OutOfTime
from harness.outcome import Outcome, Status
from minimizer.capture.faults import Captured
from minimizer.capture.validity import require_valid
from minimizer.capture.wrong_values import require_beyond_rounding
from minimizer.examiner import Examiner
from minimizer.flakiness import tries_for
from minimizer.investigation import Investigation
from minimizer.report import Report
from minimizer.reproducer import fails_alike, reproducer
from oracles.signature import FailureKind
from oracles.verdict import Failure
from program.case import Case

_SAMPLES, _SECONDS_FOR_SAMPLES = 20, 1.5  # runs in forks, to see whether a failure is flaky
_FRESH_SAMPLES = 10
_SECONDS_FOR_DETAILS = 5


class GraphReduction:
    def __init__(self, captured: Captured, examiner: Examiner, progress: Progress, passed: int) -> None:
        """`passed` is how often the script passed before it failed."""
        self.examiner, self.progress, self.passed = examiner, progress, passed
        self.investigation = Investigation(captured.case, captured.failure, examiner, self._improved)
        self.investigation.flaky = captured.is_flaky
        self.investigation.patience = _SECONDS_FOR_DETAILS
        self.original = captured.case
        self.rate = ""
        self.is_reduced = False

    def run(self) -> None:
        investigation = self.investigation
        self.progress.report, self.progress.cause = self.report, investigation.cause
        self._improved(investigation.case)
        with self.progress.keeping_time_back(self.examiner.workers, investigation.failure.outcome):
            if investigation.flaky or self.passed:
                self._measure_flakiness()
            investigation.reduce()
            # The small case is the cheap one to repeat. Candidates that passed by chance get new tries.
            if self.examiner.tries == 1 and self._measure_flakiness():
                investigation.driver.forget()
                investigation.reduce()
            self.is_reduced = True
            require_valid(self.original, investigation.case, investigation.failure)
            require_beyond_rounding(investigation.case, investigation.failure)
            self.progress.line.say("Looking for the culprit pass, and at other configs")
            investigation.blame()
            investigation.survey()
        with contextlib.suppress(OutOfTime):
            investigation.confirm()
            if investigation.flaky or self.passed:
                self._measure_fresh_rate()

    def report(self) -> Report:
        report = self.investigation.report()
        return annotated(report, self.rate, self.passed, self.is_reduced)

    def _improved(self, case: Case) -> None:
        self.progress.improved(how_many(len(case.program.calls), "call"))

    def _measure_flakiness(self) -> bool:
        """Returns whether the case also passes. If so, each candidate is then tried often enough."""
        investigation, examiner = self.investigation, self.examiner
        if investigation.signature.kind in (FailureKind.HANG, FailureKind.MEMORY):
            return False
        results: list[Failure | Outcome] = [investigation.failure]
        began, batch = examiner.seconds, [investigation.case] * examiner.width
        patience = _SECONDS_FOR_SAMPLES * (8 if investigation.flaky or self.passed else 1)
        while len(results) < _SAMPLES and examiner.seconds - began < patience:
            results += examiner.each(lambda case, worker: examiner.examine(case, worker=worker), batch)
        investigation.flaky |= any(isinstance(each, Outcome) and each.status is Status.OK for each in results)
        if not investigation.flaky:
            return False
        failed = sum(map(examiner.is_same, results))
        examiner.tries = tries_for(failed, len(results))
        self.rate = f"It failed in {failed} of {len(results)} runs."
        self.progress.line.say(f"The failure is flaky. {self.rate}")
        return True

    def _measure_fresh_rate(self) -> None:
        investigation, worker = self.investigation, self.examiner.worker
        script, runs = reproducer(investigation.case, investigation.failure, worker), investigation.fresh_runs
        while len(runs) < _FRESH_SAMPLES and investigation.signature.kind != FailureKind.HANG:
            outcome = script.run(worker)
            runs.append(fails_alike(outcome, investigation.signature))
            investigation.flaky |= outcome.status is Status.OK
            self.rate = f"`repro.py` failed in {sum(runs)} of {len(runs)} runs."
