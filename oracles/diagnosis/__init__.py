"""Says from a log alone whose fault a failure is.

Blaming the script or the environment for a fault of TVM hides a bug, so a doubt comes out as `unknown`.
"""

from dataclasses import replace

from oracles.diagnosis.cascade import failures_in
from oracles.diagnosis.compiler_rules import (
    DOUBTFUL_RULES,
    INVALID_SOURCE_RULES,
    LAST_RESORT_RULES,
    TVM_RULES,
)
from oracles.diagnosis.environment_rules import ENVIRONMENT_RULES
from oracles.diagnosis.failure import Failure, Link
from oracles.diagnosis.rule import Diagnosis, Fault, Rule
from oracles.diagnosis.script_rules import SCRIPT_RULES

__all__ = ["Diagnosis", "diagnose"]

_TABLES: list[tuple[Fault, list[Rule]]] = [
    ("environment", ENVIRONMENT_RULES),
    ("script", SCRIPT_RULES),
    ("tvm", INVALID_SOURCE_RULES),
    ("unknown", DOUBTFUL_RULES),
    ("tvm", TVM_RULES),
    ("unknown", LAST_RESORT_RULES),
]
_NO_ERROR = Diagnosis(
    "unknown",
    "The cause is not known: the log shows no error.",
    "Give all that the script printed, standard error included, or run `minimize` on the script.",
)
# Python code tries these and falls back on something else.
_PROBES = ("KeyError", "AttributeError", "ImportError", "ModuleNotFoundError", "StopIteration")


def diagnose(log: str) -> Diagnosis:
    failures = failures_in(log)
    if not failures:
        return _NO_ERROR
    first, diagnosis = 0, _judge(failures[0])
    for number, later in enumerate(failures[1:], 1):
        if _supersedes(later, failures[first], diagnosis.fault):
            first, diagnosis = number, _judge(later)
    rest = failures[first + 1 :]
    if not rest:
        return diagnosis
    if rest[0].link is Link.NONE:
        note = "This is the first of several errors: the rest may only follow from it."
    else:
        note = f"The {'abort' if rest[0].crashed else 'error'} after it only follows from this first error."
    return replace(diagnosis, cause=f"{diagnosis.cause}\n{note}")


def _judge(failure: Failure) -> Diagnosis:
    return next(filter(None, (rule.apply(fault, failure) for fault, rules in _TABLES for rule in rules)))


def _supersedes(later: Failure, earlier: Failure, its_fault: Fault) -> bool:
    """Whether the script got over the earlier error, so that it is no cause of the later one."""
    if later.link is Link.HANDLING and earlier.type in _PROBES and not earlier.called_back():
        return its_fault == "unknown" or "_cy3" in earlier.message or _is_new_work(later)
    return _is_new_work(later) and its_fault in ("environment", "script")


def _is_new_work(failure: Failure) -> bool:
    if failure.crashed:  # at exit, no Python frame is left
        return "most recent call first): File" in failure.text
    compared = failure.type == "AssertionError" and (
        failure.link is Link.NONE or "Mismatch" in failure.message
    )
    compiled = failure.compiling() and _judge(failure).fault in ("tvm", "unknown")
    return failure.link is not Link.FOLLOWS and (compared or compiled)
