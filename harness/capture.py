"""Runs a user's script and tells what it handed to TVM. `harness.worker.capture` does the recording."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from harness.client import Worker
from harness.outcome import Outcome, Status
from harness.scratch import Hook, Invocation, ScriptRun, run_script
from program.case import Value
from program.ir import Program
from program.serial import from_plain, storable


@storable
@dataclass(frozen=True)
class Site:
    """A line of the user's source, at which something was made or registered."""

    file: str
    line: int
    module: str
    package: str
    callee: str  # the name of what was called there
    arguments: str | None  # their source, where they were all plain values
    values: Mapping[str, str]  # source for each name that had a plain value
    # For each name of another object, its class and source for those of its fields that were plain.
    objects: Mapping[str, tuple[str, Mapping[str, str]]] = field(default_factory=dict)


@storable
@dataclass(frozen=True)
class Context:
    opt_level: int
    required: tuple[str, ...]
    disabled: tuple[str, ...]
    options: Mapping[str, str | Site]  # source, or where to find it


@storable
@dataclass(frozen=True)
class RecordedStep:
    name: str
    source: str | None = None
    site: Site | None = None  # where it has no source of its own
    is_pass: bool = True
    context: Context | None = None  # that of the `Sequential` that ran it
    prerequisites: tuple[str, ...] = ()  # the passes which that `Sequential` ran first


@storable
@dataclass(frozen=True)
class Origin:
    module: Program | None  # None where our IR cannot hold it
    steps: tuple[RecordedStep, ...]


@storable
@dataclass(frozen=True)
class HandOver:
    origins: tuple[Origin, ...]  # the earliest first
    context: Context
    executor: str | None
    target: str
    params: Mapping[str, Value] | None
    registrations: tuple[Site, ...]
    path: tuple[str, ...]  # the folders that the script added to `sys.path`
    inputs: Mapping[str, Value] | None = None  # None unless it is a run
    outputs: tuple[Value, ...] = ()  # flattened


@storable
@dataclass(frozen=True)
class Check:
    """An assertion of the script's own."""

    tolerance: tuple[float, float] | None
    is_about_values: bool
    has_all_runs: bool  # no run that it may be about was left out


@dataclass(frozen=True)
class Recording:
    outcome: Outcome
    inside_tvm: bool = False  # it failed during a hand-over
    failing: HandOver | None = None  # that one; after a late crash, the last before it
    check: Check | None = None
    runs: tuple[HandOver, ...] = ()  # those that the check is about
    test: str | None = None  # under pytest, the one that failed


def record_script(worker: Worker, invocation: Invocation) -> Recording:
    run = _run(worker, invocation, None)
    if run.outcome.status is Status.OK:
        return Recording(run.outcome)
    number = _failing_number(run)
    if number and number not in dict(run.recorded("hand-over")):
        again = _run(worker, invocation, number)
        if _failing_number(again) == number:
            run = again
    return _read(run, number)


def record_hand_overs(worker: Worker, invocation: Invocation, timeout: float) -> list[HandOver]:
    """Those that there was time to write down, however the script ends."""
    run = _run(worker, invocation, None, timeout)
    resolved = _resolver(run)
    return [from_plain(resolved(each)) for _, each in run.recorded("hand-over") if each]


def _run(worker: Worker, invocation: Invocation, insist: int | None, timeout: float = math.inf) -> ScriptRun:
    hook = Hook("capture", {"timeout": worker.settings.timeout, "insist": insist})
    return run_script(worker, invocation, hook=hook, timeout=timeout)


def _failing_number(run: ScriptRun) -> int | None:
    began, ended = run.recorded("began")[-1:], run.recorded("ended")[-1:]
    raised = [number for number, _ in run.recorded("raised")]
    return next(iter(raised or (began if began != ended else [])), None)


def _resolver(run: ScriptRun) -> Callable[[Any], Any]:
    """Puts what the run saved in the place of its number."""
    saved = dict(run.recorded("saved"))
    load = cache(lambda key: from_plain(saved[key]))

    def resolved(value: Any) -> Any:
        if isinstance(value, list):
            return [resolved(item) for item in value]
        if not isinstance(value, dict):
            return value
        return load(value["@saved"]) if "@saved" in value else {k: resolved(v) for k, v in value.items()}

    return resolved


def _read(run: ScriptRun, number: int | None) -> Recording:
    resolved = _resolver(run)
    outcome, written = run.outcome, dict(run.recorded("hand-over"))
    if run.recorded("timeout"):
        outcome = replace(outcome, status=Status.TIMEOUT)
    for _, traceback in run.recorded("raised"):
        if not outcome.log.endswith(traceback):  # the script caught it
            outcome = replace(outcome, log=f"{outcome.log}\n{traceback}")
    # Memory that a kernel has corrupted brings the process down later.
    last = max(written, default=None) if outcome.status is Status.SIGNAL else None
    runs = [from_plain(resolved(each)) for _, each in run.recorded("run")]
    check = next(map(from_plain, run.recorded("check")), None)
    return Recording(
        outcome,
        inside_tvm=number is not None,
        failing=from_plain(resolved(written.get(number or last))),
        check=check and replace(check, has_all_runs=check.has_all_runs and all(runs)),
        runs=tuple(filter(None, runs)),
        test=next(iter(run.recorded("test")), None),
    )
