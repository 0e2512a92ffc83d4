"""Compares an executor's result with what it should be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from oracles.lossy import allowing_for
from program.case import Case, Config, Value
from program.estimate import QUICK, Caution, Estimate
from program.evaluator import Evaluation, evaluate
from program.types import FLOATS, float_limits, is_float, tensors


@dataclass(frozen=True, eq=False)
class Difference:
    """The first output that is wrong."""

    aspect: Literal["structure", "shape", "dtype", "values"]
    path: tuple[int, ...]  # through the result's tuples
    expected: Any
    actual: Value
    wrong: np.ndarray | None = None  # which elements

    @property
    def radius(self) -> np.ndarray:
        return np.zeros(self.actual.shape) if self.expected.radius is None else self.expected.radius

    @property
    def errors(self) -> np.ndarray:
        """How far off each wrong element is, and -1 for the others."""
        with np.errstate(all="ignore"):
            distance = np.abs(self.actual.astype(np.float64) - self.expected.array)
        return np.where(np.asarray(self.wrong), np.where(np.isnan(distance), np.inf, distance), -1)


def differences(expected: Any, actual: Value, path: tuple[int, ...] = ()) -> Iterator[Difference]:
    """Where `actual` lies outside the estimates `expected`. Unknown elements never differ."""
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple) or len(actual) != len(expected):
            yield Difference("structure", path, expected, actual)
            return
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*path, position))
    elif not isinstance(expected, Estimate):
        return  # closures, references and constructors are not compared
    elif not isinstance(actual, np.ndarray):
        yield Difference("structure", path, expected, actual)
    elif actual.dtype != expected.array.dtype:
        yield Difference("dtype", path, expected, actual)
    elif actual.shape != expected.array.shape:
        yield Difference("shape", path, expected, actual)
    elif (wrong := _wrong_elements(expected, actual)).any():
        yield Difference("values", path, expected, actual, wrong)


def _wrong_elements(expected: Estimate, actual: np.ndarray) -> np.ndarray:
    radius = 0 if expected.radius is None else expected.radius
    with np.errstate(all="ignore"):
        near = np.abs(actual.astype(np.float64) - expected.array) <= radius
    if not is_float(actual.dtype):
        near = np.where(
            radius == 0, actual == expected.array, near
        )  # float64 cannot tell large integers apart
    return np.asarray(~near & np.isfinite(radius) & np.isfinite(expected.array))


def loosened(expected: Any, tolerance: tuple[float, float] | None) -> Any:
    """Estimates, or plain arrays, with at least this tolerance."""
    if isinstance(expected, tuple):
        return tuple(loosened(field, tolerance) for field in expected)
    if isinstance(expected, np.ndarray):
        expected = Estimate(expected)
    if not isinstance(expected, Estimate) or tolerance is None:
        return expected
    rtol, atol = tolerance
    radius = atol + rtol * np.abs(expected.array.astype(np.float64))
    if not is_float(expected.array.dtype):
        radius = np.floor(radius)
    return Estimate(
        expected.array, radius if expected.radius is None else np.maximum(radius, expected.radius)
    )


def beyond_rounding(baseline: Any, case: Case) -> Any:
    """What another config's result allows, where no reference bounds the rounding.

    A user's tolerance may be tighter than two honest orders of summation can meet. So a difference also has
    to reach the first half of the digits of the largest element, in the coarsest float of the program.
    """
    if isinstance(baseline, tuple):
        return tuple(beyond_rounding(field, case) for field in baseline)
    if not isinstance(baseline, np.ndarray) or not is_float(baseline.dtype):
        return loosened(baseline, case.tolerance)
    dtypes = {tensor.dtype for node in case.program.nodes for tensor in tensors(node.type)}
    epsilon = max(
        float(float_limits(dtype).eps) for dtype in {baseline.dtype.name, *dtypes.intersection(FLOATS)}
    )
    largest = float(np.abs(baseline[np.isfinite(baseline)]).max(initial=0))
    return loosened(Estimate(baseline, np.full(baseline.shape, epsilon**0.5 * largest)), case.tolerance)


class Reference:
    """The NumPy reference's vote on one case. It looks closely only when something seems wrong."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._evaluations: dict[Caution, Evaluation] = {}

    def evaluation(self, caution: Caution = QUICK) -> Evaluation:
        if caution not in self._evaluations:
            self._evaluations[caution] = evaluate(self.case, caution)
        return self._evaluations[caution]

    def compare(self, config: Config, actual: Value) -> Difference | None:
        """A difference that no rounding explains, or None."""
        difference = None
        for caution in (QUICK, allowing_for(config)):
            evaluation = self.evaluation(caution)
            difference = next(differences(loosened(evaluation.result, self.case.tolerance), actual), None)
            if difference is None or not evaluation.is_defined:
                return None
        return difference
