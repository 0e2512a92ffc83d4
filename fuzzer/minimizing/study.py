"""Runs the script, and decides whose fault its failure is and which reducer gets it."""

import re
import time
import tokenize
from dataclasses import replace
from pathlib import Path

import click

from fuzzer.display import how_many
from fuzzer.minimizing.device_source import with_rejected_source
from fuzzer.minimizing.graph import GraphReduction
from fuzzer.minimizing.progress import Progress
from fuzzer.minimizing.python import reduce_python
from fuzzer.options import Refusal
from harness.capture import Recording, record_script
from harness.interpreters import toolchain_advice
from harness.outcome import Outcome, Status
from harness.scratch import Invocation
from minimizer.capture import relay_text
from minimizer.capture.cases import Replays
from minimizer.capture.faults import Captured, ScriptAtFault
from minimizer.capture.replay import replay_failure
from minimizer.capture.wrong_values import find_wrong_run
from minimizer.examiner import Examiner
from oracles.diagnosis import Diagnosis, diagnose
from oracles.signature import FailureKind
from oracles.tvm_text import parse_error
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate
from program.ir import RELAY

# A script that fails one time in three passes eight runs once in 25 times.
_MOST_RUNS, _SECONDS_FOR_RUNS = 8, 30
_LACKS = ("ImportError", "ModuleNotFoundError", "AttributeError")
_DIALECT_IMPORT = re.compile(r"(?:\b(?:from|import) tvm\b[^\n#]*\b|\btvm\.)(rela[xy])\b")
_TYPOS = ("NameError", "UnboundLocalError")


class DoesNotFail(click.ClickException):
    exit_code = 3

    def show(self, file: object = None) -> None:
        click.echo(self.message, err=True)


class Study:
    def __init__(self, invocation: Invocation, examiner: Examiner, progress: Progress) -> None:
        self.invocation, self.examiner, self.progress = invocation, examiner, progress
        self.say = progress.line.say
        self.passed = 0  # runs of the script before the one that failed

    def of_script(self) -> None:
        recording = self._failing_run()
        if recording.test is not None:
            self.invocation = replace(self.invocation, test=recording.test)
        self._require_dialect(recording.outcome)
        diagnosis = diagnose(recording.outcome.log)
        if diagnosis.fault == "environment" and recording.outcome.status is not Status.TIMEOUT:
            raise ScriptAtFault(diagnosis.cause, diagnosis.remedy)
        if recording.outcome.status is Status.MEMORY and not recording.inside_tvm:
            raise ScriptAtFault(
                "The script passed the limit on memory outside any compile or run.", "Raise --memory."
            )
        if diagnosis.fault != "script" or recording.inside_tvm:
            _require_no_typo(recording.outcome)
        self._share_path(recording)
        replays = Replays(self.invocation.path, self.examiner)
        captured = replay_failure(recording, replays) or find_wrong_run(recording, replays)
        if diagnosis.fault == "script" and not (captured and _overrules(captured, recording)):
            raise ScriptAtFault(diagnosis.cause, diagnosis.remedy)
        if captured:
            self._reduce_graph(captured)
        else:
            self._reduce_python(recording.outcome)

    def of_relay_text(self, text: str) -> None:
        if self.examiner.worker.build.dialect != RELAY:
            raise self._other_dialect(RELAY)
        parsed = relay_text.parse(text, self.examiner)
        if parsed.status is Status.ERROR:
            error = parse_error(parsed.log)
            cause = " ".join(
                parsed.log.partition("Traceback (most")[0].partition("note: run with")[0].split()[:80]
            )
            raise ScriptAtFault(f"TVM refuses the text: {cause or error.message}", "Correct the text.")
        if parsed.module is None:
            self.invocation = Invocation(Path("parse.py"), folder=Path(self.examiner.worker.settings.scratch))
            self.invocation.path.write_text(relay_text.script(text), encoding="utf-8")
            self.of_script()
            return
        if "main" not in parsed.module.functions:
            raise ScriptAtFault("The text defines no @main.", "Name its entry function @main.")
        self.say("Trying each executor at each opt_level")
        captured = relay_text.find_failing_config(parsed.module, self.examiner)
        if captured is None:
            raise DoesNotFail(f"{self.invocation.script} does not fail on any executor at any opt_level.")
        _require_ours(diagnose(captured.failure.outcome.log))
        self._reduce_graph(captured)

    def _require_dialect(self, outcome: Outcome) -> None:
        """A script for the other dialect soon asks TVM for a name that it lacks."""
        error, own = parse_error(outcome.log), self.examiner.worker.build.dialect
        if error.type in _LACKS and re.search(r"'tvm[\w.]*'", error.message):
            with tokenize.open(self.invocation.path) as script:
                imported = set(_DIALECT_IMPORT.findall(f"{script.read()}\n{outcome.log}"))
            if imported and own not in imported:
                raise self._other_dialect(imported.pop())

    def _other_dialect(self, dialect: str) -> ScriptAtFault:
        version = self.examiner.worker.build.version
        lack = "has no Relay, which TVM 0.20 removed" if dialect == RELAY else "is too old for it"
        return ScriptAtFault(
            f"This is written in {dialect.title()}, and TVM {version} {lack}.", toolchain_advice(dialect)
        )

    def _failing_run(self) -> Recording:
        worker, script = self.examiner.worker, self.invocation.script
        self.say(f"Running {script}")
        began, used = time.monotonic(), worker.seconds
        recording = record_script(worker, self.invocation)
        if rejected := with_rejected_source(worker, self.invocation, recording.outcome.log, self.say):
            self.invocation, recording = rejected
        while recording.outcome.status is Status.OK:
            self.passed += 1
            each, now = (worker.seconds - used) / self.passed, time.monotonic()
            is_late = now + 2 * (now - began) / self.passed > self.progress.deadline
            if self.passed == _MOST_RUNS or each * (self.passed + 1) > _SECONDS_FOR_RUNS or is_late:
                raise DoesNotFail(f"{script} does not fail: it passed {how_many(self.passed, 'time')}.")
            if self.passed == 1:
                self.say("It passes. Running it again, in case it is flaky")
            recording = record_script(worker, self.invocation)
        if recording.outcome.status is Status.KILLED:
            raise ScriptAtFault(
                "The script was killed from outside, most likely for lack of memory.",
                "Give the machine more memory, or set a lower --memory.",
            )
        if self.invocation.test is not None and recording.test is None and not recording.inside_tvm:
            log = recording.outcome.log
            if recording.outcome.status is Status.ERROR and not parse_error(log).python:
                errors = [line for line in log.splitlines() if "error: " in line.lower()]
                raise Refusal(f"pytest ran no test of {script}. {next(iter(errors), '')}".strip())
        return recording

    def _share_path(self, recording: Recording) -> None:
        """A vendor's module is to be found where the script found it."""
        hand_overs = filter(None, (recording.failing, *recording.runs))
        path = tuple(dict.fromkeys(str(self.invocation.folder / f) for each in hand_overs for f in each.path))
        for worker in self.examiner.workers:
            worker.settings = replace(worker.settings, path=path)

    def _reduce_graph(self, captured: Captured) -> None:
        _require_type_checked(captured)
        self.say(f"Captured the failure ({captured.failure.signature.kind}): {captured.case.config}")
        GraphReduction(captured, self.examiner, self.progress, self.passed).run()

    def _reduce_python(self, outcome: Outcome) -> None:
        self.say("The failure is not that of one module, so the script is reduced as Python")
        reduce_python(self.invocation, outcome, self.examiner.workers, self.progress, self.passed)


def _require_ours(diagnosis: Diagnosis) -> None:
    if diagnosis.fault in ("environment", "script"):
        raise ScriptAtFault(diagnosis.cause, diagnosis.remedy)


def _require_no_typo(outcome: Outcome) -> None:
    """Also in a vendor's code that TVM calls, where any other exception is worth reducing."""
    error = parse_error(outcome.log)
    if outcome.status is Status.ERROR and error.type in _TYPOS and error.python:
        frame = error.python[0]
        if "/tvm/" not in frame.file:
            raise ScriptAtFault(
                f"{Path(frame.file).name} has a mistake in {frame.function}. {error.type}: {error.message}",
                "Correct the name, or add the import or assignment that it needs.",
            )


def _overrules(captured: Captured, recording: Recording) -> bool:
    """Whether a replay shows that a failure is worth a report, although its log blames the script."""
    case, signature = captured.case, captured.failure.signature
    if signature.kind in (FailureKind.MISMATCH, FailureKind.HANG, FailureKind.MEMORY):
        return True
    error = parse_error(recording.outcome.log)
    # The module was well typed until a pass had it, or a vendor's own code has failed on it.
    was_spoiled = error.type == "DiagnosticError" and not signature.early_phase
    return was_spoiled or bool(case.preamble)


def _require_type_checked(captured: Captured) -> None:
    """An error of the type checker is a fault only on a program that we know to be valid."""
    case, failure = captured.case, captured.failure
    is_refusal = failure.signature.early_phase and failure.outcome.status is Status.ERROR
    if is_refusal and not case.preamble and not evaluate(case, VALUES_ONLY).is_defined:
        message = " ".join(parse_error(failure.outcome.log).message.split())[:600]
        raise ScriptAtFault(
            f"The type checker refuses the program: {message}", "Correct the call that it names."
        )
