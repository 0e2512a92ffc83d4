"""Reduces one failure, as a function from plain data to plain data that can run in any process."""

import contextlib
import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzer.detours import Detour, matching
from fuzzer.finding import Finding
from fuzzer.rechecking import is_regression
from generators.aim import Aim
from harness.client import OutOfTime, Worker
from harness.self_test import simplest_case
from minimizer.absorbing import expanded, without_steps
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from minimizer.reductions.devices import under
from oracles.cause import Cause
from oracles.duplicates import explanation
from oracles.signature import FailureKind, Signature
from oracles.trigger import ANY_OPERATOR, Trigger
from oracles.verdict import Failure
from program import devices
from program.case import Case
from program.ir import Kind
from program.serial import storable

_LONGEST_REDUCTION = 60.0
_BRIEF_WAIT = 2.0
_FLAKY_TRIES = 4
WAITS_FOR_A_HANG = 6  # time-outs: one at first, one in a fresh interpreter, the others to reduce it


@storable
@dataclass(frozen=True)
class Suspect:
    """A failure that has not been reduced."""

    case: Case
    signature: Signature
    seconds: float = 0  # that it took to fail


@dataclass(frozen=True)
class Reduced:
    """With neither a known finding nor a new one, the failure did not happen again."""

    finding: str = ""  # the known one
    cause: Cause | None = None
    # Reduction may swap operators, and the cause's trigger would then miss the program that it came from.
    as_met: Trigger | None = None
    new: Finding | None = None
    leads: tuple[Suspect, ...] = ()  # how the reduced case fails under other configs


def reduce(
    worker: Worker,
    suspect: Suspect,
    aim: Aim,
    detours: Sequence[Detour],
    causes: dict[str, Cause],
    baseline: str | None,
) -> Reduced:
    """Reduce a failure until it proves to be a known one, or else to the end."""

    def recognise(case: Case, alike: list[Detour]) -> str | None:
        return next((alike[position].finding for position, _ in matching(case, case.config, alike)), None)

    covering = [detour for detour in detours if detour.covers(suspect.signature)]
    if suspect.signature.kind != FailureKind.MISMATCH and (finding := recognise(suspect.case, covering)):
        return Reduced(finding)
    investigation = _open(worker, suspect)
    if investigation is None or _is_our_doing(investigation):
        return Reduced()
    alike = [(d, d.trigger) for d in detours if d.trigger and d.signature == investigation.signature]
    investigation.isolate()
    investigation.try_alone({name for _, trigger in alike for name in trigger.families})
    _shrink(worker, investigation, details=False)
    rough = investigation.cause()
    cut = rough.trigger
    alike = [
        each for each in alike if causes.get(each[0].finding, rough).loses_precision == rough.loses_precision
    ]
    # The details are most of a reduction's cost, and only a report needs them.
    if known := [d for d, trigger in alike if d.signature.names_cause or _accounts_for(trigger, cut)]:
        if kin := [d for d, trigger in alike if trigger.families == cut.families]:
            investigation.workaround = kin[0].workaround
        else:  # this form of the fault may have a workaround that the others had not
            investigation.blame()
        old = known[0].trigger
        learned = cut.by_types if known[0].signature.names_cause or not old else cut.narrowed_by(old)
        return Reduced(known[0].finding, replace(investigation.cause(), trigger=learned))
    root = _root_of(worker, investigation)
    is_telling = investigation.signature.names_cause or root is not investigation
    investigation = root
    _shrink(worker, investigation, details=True)
    is_swapped = not set(investigation.case.program.operators) <= {*cut.operators, ANY_OPERATOR}
    as_met = cut.by_types if is_swapped and is_telling else None
    finding = recognise(
        investigation.case, [d for d, _ in alike if investigation.signature.kind != FailureKind.MISMATCH]
    )
    for step in (investigation.blame, investigation.survey):
        if finding is None:
            step()
            finding = explanation(investigation.cause(), causes)
    if finding:
        return Reduced(finding, investigation.cause(), as_met)
    if _is_our_doing(investigation) or not investigation.confirm():
        return Reduced()
    case = investigation.case
    leads = (
        Suspect(replace(case, configs=(config,)), signature)
        for signature, config in investigation.companions.items()
        if config.executor in aim.executors and config.opt_level in aim.opt_levels
    )
    cause, report = investigation.cause(), investigation.report()
    found = Finding(id=report.id, cause=cause, case=case, report=report, run=0, builds="")
    found.report = replace(report, regression=is_regression(worker, found, baseline))
    return Reduced("", cause, as_met, found, tuple(leads))


def _root_of(worker: Worker, investigation: Investigation) -> Investigation:
    """Go on with the program that passes write, where it fails by itself and comes down to no more calls."""
    case, signature, examiner = investigation.case, investigation.signature, investigation.examiner
    if signature.kind == FailureKind.HANG or case.config.ill_typed:
        return investigation
    written = without_steps(case, examiner)
    if not signature.names_cause:  # or else it is one finding anyway, by its signature
        written = expanded(written, examiner)
    if written is case or (failure := examiner.failure(written)) is None:
        return investigation
    root = Investigation(written, failure, copy.copy(examiner))
    root.isolate()
    _shrink(worker, root, details=False)
    return root if len(root.case.program.calls) <= len(case.program.calls) else investigation


def _is_our_doing(investigation: Investigation) -> bool:
    """A pass that was turned off to step around one fault may be needed by another program."""
    case = investigation.case
    return bool(case.config.disabled) and investigation.examiner.passes(
        case, replace(case.config, disabled=())
    )


def _accounts_for(known: Trigger, cut: Trigger) -> bool:
    """Whether a known fault's pattern is in a case that has been cut down, under a config that it strikes."""
    is_struck = (
        cut.levels <= known.levels if cut.configs and known.configs else set(known.extras) <= set(cut.extras)
    )
    is_struck &= bool(known.target) == bool(cut.target) and bool(known.schedule) == bool(cut.schedule)
    return is_struck and bool(known.configs or known.extras) and known.is_part_of(cut)


def _shrink(worker: Worker, investigation: Investigation, details: bool) -> None:
    """Give up on a slow reduction and report what it has reached, unless the campaign itself is over."""
    deadline = worker.deadline
    is_hang = investigation.signature.kind == FailureKind.HANG
    if is_hang and not details:
        return  # each round of a hang ends with a wait for the whole time-out
    longest = max(_LONGEST_REDUCTION, (WAITS_FOR_A_HANG - 2) * worker.settings.timeout * is_hang)
    worker.deadline = min(deadline, time.monotonic() + longest)
    with contextlib.suppress(OutOfTime):
        investigation.reduce(details)
    worker.deadline = deadline
    if is_hang:  # the search for the culprit and the table of configs wait it out some thirty times
        investigation.examiner.timeout = min(worker.settings.timeout, _BRIEF_WAIT)
    if time.monotonic() >= deadline:
        raise OutOfTime


def _open(worker: Worker, suspect: Suspect) -> Investigation | None:
    examiner = Examiner([worker], suspect.signature)
    # A config that fails on every program does so in many ways. The simplest program stands for them all.
    simplest = simplest_case(suspect.case.program.dialect)
    control = replace(suspect.case, program=simplest.program, inputs=simplest.inputs)
    control = control.configured(bound=(), twice=False, ill_typed=False)
    if not examiner.works_at_all(control.config) and isinstance(result := examiner.examine(control), Failure):
        return Investigation(control, result, examiner)
    examiner.full_exit = suspect.signature.kind == FailureKind.CRASH
    is_hang = suspect.signature.kind == FailureKind.HANG
    # To find out later whether a hang is our workarounds' doing would cost a whole time-out.
    case = suspect.case.configured(disabled=()) if is_hang else suspect.case
    first = examiner.examine(case)
    failure = first if isinstance(first, Failure) else None
    if failure is None and not is_hang:
        examiner.tries = _FLAKY_TRIES
        failure = examiner.failure(case)
    if failure is None:
        return None
    if failure.signature.kind == FailureKind.HANG:
        return Investigation(case, failure, examiner)
    if (
        failure.signature.kind == suspect.signature.kind == FailureKind.CRASH
        and failure.signature != suspect.signature
    ):
        # Corrupt memory brings a process down in another place each time.
        examiner.any_crash = Signature(FailureKind.CRASH, failure.outcome.signal)
        failure = replace(failure, signature=examiner.any_crash)
    case, failure = _on_llvm(case, failure, examiner)
    examiner.signature = failure.signature
    bare = without_steps(case, examiner)
    # A program in continuation-passing style is much harder to cut down than the one that it came from.
    if bare is not case and _functions(bare) <= _functions(case) and (again := examiner.failure(bare)):
        return Investigation(bare, again, examiner)
    return Investigation(case, failure, examiner)


def _functions(case: Case) -> int:
    return sum(node.kind is Kind.FUNCTION for node in case.program.nodes)


def _on_llvm(case: Case, failure: Failure, examiner: Examiner) -> tuple[Case, Failure]:
    """Each target has its own copy of a schedule, so one fault raises the same error in several places."""
    plain = under(case, devices.plain(case.config))
    if failure.signature.names_cause and plain.config != case.config:
        result = examiner.examine(plain)
        if isinstance(result, Failure) and result.signature.check == failure.signature.check:
            return plain, result
    return case, failure
