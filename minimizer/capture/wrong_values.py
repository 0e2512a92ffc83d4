"""After a script's own comparison has failed, finds the run that is wrong, or finds that none is."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.capture import HandOver, Origin, Recording
from minimizer.capture.cases import Replays
from minimizer.capture.faults import Captured, ScriptAtFault
from minimizer.capture.replay import first_to_fail
from minimizer.capture.validity import refusals
from minimizer.examiner import can_decide, is_small
from oracles.values import Reference, beyond_rounding, differences
from oracles.verdict import Failure
from program.case import Case, Config, Value
from program.dialect import dialect_of
from program.estimate import VALUES_ONLY, Estimate, leaves

# These are meant to change what a module computes, so only the module that they leave can be judged.
_CHANGING_MEANING = (
    *("gradient", "FirstOrderGradient", "ToCPS", "ChangeBatch", "FlexibleShapeDispatch"),
    *("ToMixedPrecision", "FakeQuantizationToInteger", "QuantizeAnnotate", "QuantizeRealize"),
    *("QuantizeCalibrate", "QuantizePartition"),
    *("Gradient", "BindParams", "BindSymbolicVars", "BundleModelParams", "LiftTransformParams"),
    *("DecomposeOpsForInference", "DecomposeOpsForTraining", "FoldBatchnormToConv2D", "UpdateParamType"),
)
_GROSS = 0.25  # of the largest element: more than a loss of precision explains
_ROUNDING = (
    "The script's tolerance is too tight: the results that it compares differ only by rounding.",
    "Allow for rounding with a larger rtol and atol.",
)


@dataclass(frozen=True)
class _Run:
    """A recorded run, and the cases that may replay it."""

    cases: Sequence[Case]
    outputs: tuple[Value, ...]

    @property
    def case(self) -> Case:
        return self.cases[-1]

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.case)

    @cached_property
    def expected(self) -> tuple[Value, ...] | None:
        """The reference's own values, if it has any. They are cheap, as they come without bounds."""
        evaluation = self.reference.evaluation(VALUES_ONLY)
        found = leaves(evaluation.result)
        is_data = evaluation.is_defined and all(isinstance(leaf, Estimate) for leaf in found)
        return tuple(leaf.array for leaf in found) if is_data else None

    @cached_property
    def is_convicted(self) -> bool:
        if self.expected is None or not is_small(self.case):
            return False
        actual = _nested(iter(self.outputs), self.reference.evaluation().result)
        return self.reference.compare(self.case.config, actual) is not None

    @property
    def is_acquitted(self) -> bool:
        if self.expected is None or self.is_convicted:
            return False
        return is_small(self.case) or _agree(self.expected, self.outputs, self.case)


def find_wrong_run(recording: Recording, replays: Replays) -> Captured | None:
    """Raises `ScriptAtFault` where no run is wrong. None where that cannot be told."""
    check = recording.check
    if check is None:
        return None
    runs = [_prepared(hand_over, replays, check.tolerance) for hand_over in recording.runs]
    known = [run for run in runs if run.cases]
    suspects = sorted((run for run in known if not run.is_acquitted), key=_suspicion, reverse=True)
    cases = (case for run in suspects for case in _trials(run, known))
    if captured := first_to_fail(cases, replays.examiner, lambda failure: failure.difference is not None):
        return captured
    if check.is_about_values and check.has_all_runs and known and len(known) == len(runs):
        _blame_script(known, recording.runs, replays)
    return None


def require_beyond_rounding(reduced: Case, failure: Failure) -> None:
    """Raises `ScriptAtFault` if all that reduction left of a difference is a tie or a NaN."""
    if failure.by_baseline and is_small(reduced):
        reference = Reference(reduced)
        if reference.evaluation().is_defined and not reference.compare(
            reduced.config, failure.outcome.result
        ):
            raise ScriptAtFault(
                f"The results differ where rounding decides them, at {', '.join(reduced.program.operators)}.",
                "Compare the values before the tie, threshold or pole, or keep the inputs away from it.",
            )


def _changes_meaning(origin: Origin) -> bool:
    return any(step.name in _CHANGING_MEANING for step in origin.steps)


def _prepared(hand_over: HandOver, replays: Replays, tolerance: tuple[float, float] | None) -> _Run:
    origin = next(origin for origin in hand_over.origins if not _changes_meaning(origin))
    cases = list(replays.of(hand_over, (origin,))) or list(replays.of(hand_over, hand_over.origins[-1:]))
    return _Run([replace(case, tolerance=tolerance or (0.0, 0.0)) for case in cases], hand_over.outputs)


def _suspicion(run: _Run) -> tuple[Any, ...]:
    """Where nothing else tells, the run that was optimized more is the likelier to be wrong."""
    config = run.case.config
    effort = len(config.steps), config.executor != "debug", config.opt_level, -len(config.disabled)
    return run.is_convicted, run.expected is not None, *effort


def _trials(run: _Run, runs: Sequence[_Run]) -> Iterator[Case]:
    """The run's case beside each config that may give the right result, and then alone."""
    for case in run.cases:
        config = case.config
        control = dialect_of(case.program).control
        plain = Config(config.executor, 1) if control.executor == "debug" else control
        others = [
            other.case.config for other in runs if other is not run and other.case.preamble in case.preamble
        ]
        if run.is_convicted:
            others = [other.case.config for other in runs if other.is_acquitted and not other.case.preamble]
        else:
            others += [replace(config, steps=()), plain]
        baselines = [replace(other, bound=config.bound) for other in others]
        if run.is_convicted or not can_decide(run.reference):
            for place, baseline in enumerate(baselines):
                if baseline != config and baseline not in baselines[:place] and not baseline.steps:
                    yield replace(case, configs=(config, baseline))
        if run.expected is not None:
            yield case


def _blame_script(runs: Sequence[_Run], hand_overs: Sequence[HandOver], replays: Replays) -> None:
    """Raises `ScriptAtFault` if TVM is known to have done nothing wrong."""
    first, last = runs[0], runs[-1]
    for run in runs:
        for refusal in refusals(run.case, run.reference.evaluation(VALUES_ONLY)):
            raise ScriptAtFault(f"{refusal}.", "Compare only results that the operators define.")
    if any(run.is_convicted for run in runs):
        return
    if (
        len(runs) == 2
        and first.outputs is not last.outputs
        and _agree(first.outputs, last.outputs, first.case)
    ):
        raise ScriptAtFault(*_ROUNDING)
    if not all(run.is_acquitted for run in runs):
        return
    if any(_has_strayed(hand_over, replays) for hand_over in hand_overs):
        return
    if len(runs) == 2 and _is_gross(first.expected, last.expected):
        return  # two different modules: whatever made one from the other may be at fault
    raise ScriptAtFault(
        "The script's expectation or tolerance is at fault: TVM's result is what the operators of the module "
        "mean, as computed with NumPy, to within rounding.",
        "Check the expected values against the module, and allow for rounding, ties and NaN.",
    )


def _has_strayed(hand_over: HandOver, replays: Replays) -> bool:
    """Whether a pass that trades precision for speed has changed the result beyond recognition."""
    for case in (
        replays.of(hand_over, hand_over.origins[:1]) if _changes_meaning(hand_over.origins[0]) else ()
    ):
        return _is_gross(_Run([case], ()).expected, hand_over.outputs)
    return False


def _is_gross(expected: tuple[Value, ...] | None, actual: tuple[Value, ...] | None) -> bool:
    with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
        pairs = [(one.astype(np.float64), other) for one, other in zip(expected, actual, strict=True)]  # type: ignore[arg-type]
        return any(np.abs(one - other).max() > _GROSS * np.abs(one).max() for one, other in pairs)
    return False


def _agree(expected: tuple[Value, ...], actual: tuple[Value, ...], case: Case) -> bool:
    return not any(differences(beyond_rounding(expected, case), actual))


def _nested(flat: Iterator[Value], like: Any) -> Value:
    return tuple(_nested(flat, field) for field in like) if isinstance(like, tuple) else next(flat, None)
