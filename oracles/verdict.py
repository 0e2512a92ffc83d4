"""Puts one outcome before every oracle."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.outcome import Outcome, Status
from oracles.devices import is_excused
from oracles.lossy import may_change_dtypes
from oracles.signature import FailureKind, Signature, sign
from oracles.values import Difference, Reference, beyond_rounding, differences
from program.case import Case, Config, Value
from program.flaws import flaw
from program.gradients import differentiates
from program.ir import Kind

_DYNAMIC = re.compile(r"Any|\?")
_INT64_SIZE = re.compile(r"T\.int64\((\d+)\)")  # types are equal whatever the dtype of their sizes


@dataclass(frozen=True)
class Trial:
    """What an oracle gets to see."""

    config: Config
    outcome: Outcome
    reference: Reference
    # What another config of the same case gave. It is trusted only where the reference has no opinion.
    baseline: Value = None


@dataclass(frozen=True)
class Failure:
    signature: Signature
    outcome: Outcome
    difference: Difference | None = None
    by_baseline: bool = False

    def wrong_output(self, case: Case) -> int | None:
        """The node of the case's result whose value is wrong."""
        if self.difference is None or differentiates(case.config):
            return None
        if case.config.twice and self.difference.path[:1] == (0,):  # an input
            return None
        nodes, index = case.program.nodes, case.program.result
        for position in self.difference.path[case.config.twice :]:
            if nodes[index].kind is not Kind.TUPLE or position >= len(nodes[index].args):
                break
            index = nodes[index].args[position]
        return index


def _ended_badly(trial: Trial) -> Failure | None:
    signature = sign(trial.outcome)
    if trial.config.ill_typed and (
        trial.outcome.status is Status.ERROR or not flaw(trial.reference.case.program)
    ):
        return None
    return Failure(signature, trial.outcome) if signature else None


def _differs_from_reference(trial: Trial) -> Failure | None:
    """Two configs that both lie within the reference's bounds agree, so this also compares configs."""
    if not (trial.config.gives_values and trial.outcome.results) or trial.baseline is not None:
        return None
    return _mismatch(trial, trial.reference.compare(trial.config, trial.outcome.result))


def _differs_from_baseline(trial: Trial) -> Failure | None:
    if trial.outcome.result is None or trial.baseline is None:
        return None
    expected = beyond_rounding(trial.baseline, trial.reference.case)
    return _mismatch(trial, next(differences(expected, trial.outcome.result), None))


def _changes_type(trial: Trial) -> Failure | None:
    if not (trial.config.checked and trial.outcome.results) or may_change_dtypes(trial.config):
        return None
    before, after = (_INT64_SIZE.sub(r"\1", text) for text in trial.outcome.results[0])
    # A pass may learn the size of an `Any` dimension, or make room for other sizes.
    is_changed = before != after and not _DYNAMIC.search(before + after)
    return _mismatch(trial, Difference("type", (), before, after) if is_changed else None)


def _accepts_invalid(trial: Trial) -> Failure | None:
    is_built = trial.outcome.status is Status.OK and trial.config.executor in ("graph", "vm")
    if trial.config.ill_typed and is_built and (words := flaw(trial.reference.case.program)):
        return Failure(Signature(FailureKind.ACCEPTS_INVALID, words), trial.outcome)
    return None


def _mismatch(trial: Trial, difference: Difference | None) -> Failure | None:
    if difference is None:
        return None
    signature = Signature(FailureKind.MISMATCH, difference.aspect)
    return Failure(signature, trial.outcome, difference, by_baseline=trial.baseline is not None)


ORACLES: tuple[Callable[[Trial], Failure | None], ...] = (
    _ended_badly,
    _differs_from_reference,
    _differs_from_baseline,
    _changes_type,
    _accepts_invalid,
)


def judge(trial: Trial) -> Failure | None:
    if trial.outcome.status is Status.KILLED or is_excused(trial.config, trial.outcome):
        return None
    return next(filter(None, (oracle(trial) for oracle in ORACLES)), None)
