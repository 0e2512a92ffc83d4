"""The work of a campaign, as functions from plain data to plain data that can run in any process."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from fuzzer.detours import Detour, matching, step_around
from generators.cases import Aim, numbered_case
from harness.client import OutOfTime, Worker
from harness.outcome import Status
from harness.self_test import SIMPLEST_CASE
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from minimizer.report import Report
from oracles.cause import Cause
from oracles.signature import FailureKind, Signature
from oracles.trigger import ANY_OPERATOR, Trigger
from oracles.tvm_text import parse_error
from oracles.values import Reference
from oracles.verdict import Failure, Trial, judge
from program.case import Case, Config
from program.choices import Choices
from program.operators.spec import Undefined
from program.script import Script
from program.serial import storable

# Generated programs build in well under a second. What takes longer is set aside, and later given the
# whole of --timeout.
_SUSPICIOUSLY_SLOW = 10.0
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


@dataclass
class Exploration:
    calls: int = 0
    runs: int = 0
    exposed: list[int] = field(default_factory=list)  # a detour's position, for each run that it let through
    suspect: Suspect | None = None
    recognised: list[int] = field(default_factory=list)  # the detours that matched the failing run
    named_operator: str = ""  # the operator that the error's message names
    failing_seconds: float = 0
    complaint: str = ""  # TVM refused our program, which is our own fault


def explore(worker: Worker, seed: int, number: int, aim: Aim, detours: Sequence[Detour]) -> Exploration:
    """Run one program under its configs, as far as the first failure."""
    done = Exploration()
    try:
        drawn = numbered_case(seed, number, aim)
    except Undefined:
        return done
    choices = Choices.seeded(seed, number, "detours")
    reference = Reference(drawn)
    for config in drawn.configs:
        case = step_around(drawn, config, detours, choices)
        if case is None:
            continue
        if case.program is not reference.case.program:
            reference = Reference(case)
        began = time.monotonic()
        timeout = min(worker.settings.timeout, _SUSPICIOUSLY_SLOW)
        outcome = worker.run(case, case.config, timeout=timeout, full_exit=choices.chance(0.2))
        failure = judge(Trial(case.config, outcome, reference))
        matched = [position for position, _ in matching(case, case.config, detours)]
        done.runs += 1
        done.calls += len(case.program.calls)
        done.exposed += matched + _blanket_exposures(case.config, detours)
        if failure is None:
            continue
        if failure.signature.early_phase and outcome.status is Status.ERROR:
            done.complaint = "\n".join([*Script(case).module.lines, outcome.log])
            break
        done.suspect = Suspect(case, failure.signature)
        done.recognised = [each for each in matched if detours[each].covers(failure.signature)]
        words = parse_error(outcome.log).message.split()
        done.named_operator = next((word for word in words[-1:] if word in case.program.operators), "")
        done.failing_seconds = time.monotonic() - began
        break
    return done


def _blanket_exposures(config: Config, detours: Sequence[Detour]) -> list[int]:
    blanket = ((position, detour.workaround) for position, detour in enumerate(detours) if not detour.trigger)
    return [position for position, workaround in blanket if workaround and not workaround.is_in(config)]


class Ending(Enum):
    NEW = auto()
    KNOWN = auto()
    UNREPEATABLE = auto()


@dataclass(frozen=True)
class Reduced:
    ending: Ending
    finding: str = ""  # the known one
    cause: Cause | None = None
    # Reduction may swap operators, and the cause's trigger would then miss the program that it came from.
    as_met: Trigger | None = None
    case: Case | None = None
    report: Report | None = None
    leads: tuple[Suspect, ...] = ()  # how the reduced case fails under other configs


def reduce(
    worker: Worker, suspect: Suspect, aim: Aim, detours: Sequence[Detour], causes: dict[str, Cause]
) -> Reduced:
    """Reduce a failure until it proves to be a known one, or else to the end."""

    def recognise(case: Case, alike: list[Detour]) -> str | None:
        return next((alike[position].finding for position, _ in matching(case, case.config, alike)), None)

    if finding := recognise(suspect.case, [detour for detour in detours if detour.covers(suspect.signature)]):
        return Reduced(Ending.KNOWN, finding)
    investigation = _open(worker, suspect)
    if investigation is None:
        return Reduced(Ending.UNREPEATABLE)
    alike = [(d, d.trigger) for d in detours if d.trigger and d.signature == investigation.signature]
    investigation.try_alone({name for _, trigger in alike for name in trigger.families})
    _shrink(worker, investigation, details=False)
    cut = investigation.cause().trigger
    # The details are most of a reduction's cost, and only a report needs them.
    if known := [d for d, trigger in alike if d.signature.names_cause or trigger.is_part_of(cut)]:
        if kin := [d for d, trigger in alike if trigger.families == cut.families]:
            investigation.workaround = kin[0].workaround
        else:  # this form of the fault may have a workaround that the others had not
            investigation.blame()
        return Reduced(Ending.KNOWN, known[0].finding, replace(investigation.cause(), trigger=cut.by_types))
    _shrink(worker, investigation, details=True)
    is_swapped = not set(investigation.case.program.operators) <= {*cut.operators, ANY_OPERATOR}
    as_met = cut.by_types if is_swapped else None
    finding = recognise(investigation.case, [d for d in detours if d.signature == investigation.signature])
    for step in (investigation.blame, investigation.survey):
        if finding is None:
            step()
            finding = investigation.cause().explained_by(causes)
    if finding:
        return Reduced(Ending.KNOWN, finding, investigation.cause(), as_met)
    if not investigation.confirm():
        return Reduced(Ending.UNREPEATABLE)
    case = investigation.case
    leads = (
        Suspect(replace(case, configs=(config,)), signature)
        for signature, config in investigation.companions.items()
        if config.executor in aim.executors and config.opt_level in aim.opt_levels
    )
    return Reduced(Ending.NEW, "", investigation.cause(), as_met, case, investigation.report(), tuple(leads))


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
    control = replace(SIMPLEST_CASE, configs=(replace(suspect.case.config, bound=()),))
    if isinstance(result := examiner.examine(control), Failure):
        return Investigation(control, result, examiner)
    examiner.full_exit = suspect.signature.kind == FailureKind.CRASH
    first = examiner.examine(suspect.case)
    failure = first if isinstance(first, Failure) else None
    if failure is None and suspect.signature.kind != FailureKind.HANG:
        examiner.tries = _FLAKY_TRIES
        failure = examiner.failure(suspect.case)
    return Investigation(suspect.case, failure, examiner) if failure else None
