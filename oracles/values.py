"""Compares an executor's result with what it should be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from oracles.lossy import allowing_for, may_change_dtypes
from program.case import Case, Config, Value
from program.estimate import QUICK, THOROUGH, Caution, Estimate, leaves
from program.evaluator import Evaluation, evaluate, exact
from program.gradients import HIGHER_ORDER, differentiates, gradients
from program.operators import family
from program.operators.reductions import INDEX_FAMILY
from program.types import FLOATS, float_limits, is_float, tensors


@dataclass(frozen=True, eq=False)
class Difference:
    """The first output that is wrong."""

    aspect: Literal["structure", "shape", "dtype", "values", "type"]
    path: tuple[int, ...]  # through the result's tuples
    expected: Any
    actual: Value
    wrong: np.ndarray | None = None  # which elements

    @property
    def radius(self) -> np.ndarray:
        return np.zeros(self.actual.shape) if self.expected.radius is None else self.expected.radius

    @property
    def is_lost_precision(self) -> bool:
        """Whether wide values look as if they had been through float32."""
        if self.wrong is None or self.actual.itemsize < 4 or self.actual.dtype == np.float32:
            return False
        size = np.abs(self.expected.array.astype(np.float64)).max()
        return bool(self.errors.max() <= 16 * np.finfo(np.float32).eps * size)

    @property
    def errors(self) -> np.ndarray:
        """How far off each wrong element is, and -1 for the others."""
        with np.errstate(all="ignore"):
            distance = np.abs(self.actual.astype(np.float64) - self.expected.array)
        return np.where(np.asarray(self.wrong), np.where(np.isnan(distance), np.inf, distance), -1)


def differences(
    expected: Any, actual: Value, path: tuple[int, ...] = (), alike: Sequence[Sequence[str]] = ()
) -> Iterator[Difference]:
    """Where `actual` lies outside the estimates `expected`. Unknown elements never differ.

    Nor do the dtypes within one group of `alike`.
    """
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple) or len(actual) != len(expected):
            yield Difference("structure", path, expected, actual)
            return
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*path, position), alike)
    elif not isinstance(expected, Estimate):
        return  # closures, references and constructors are not compared
    elif not isinstance(actual, np.ndarray):
        yield Difference("structure", path, expected, actual)
    elif actual.dtype != expected.array.dtype and not any(
        actual.dtype.name in group and expected.array.dtype.name in group for group in alike
    ):
        yield Difference("dtype", path, expected, actual)
    elif actual.shape != expected.array.shape:
        if not (expected.radius is not None and expected.radius.size and np.isinf(expected.radius).all()):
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
        self.was_conclusive = False  # whether the last comparison left no element open
        self._evaluations: dict[Caution, Evaluation] = {}

    def evaluation(self, caution: Caution = QUICK) -> Evaluation:
        if caution not in self._evaluations:
            self._evaluations[caution] = evaluate(self.case, caution)
        return self._evaluations[caution]

    def compare(self, config: Config, actual: Value) -> Difference | None:
        """A difference that no rounding explains, or None."""
        self.was_conclusive = False
        # An infinite slope times a zero one is NaN, where the true product is zero.
        if differentiates(config) and not all(np.isfinite(leaf).all() for leaf in leaves(actual)):
            return None
        for caution in (QUICK, allowing_for(config)):
            if not self.evaluation(caution).is_defined:
                return None
            expected = self._expected(config, caution)
            difference = next(differences(expected, actual, alike=self._open_dtypes(config)), None)
            if difference is None:
                break
        results = leaves(self.evaluation(caution).result)
        self.was_conclusive = bool(difference) or all(getattr(leaf, "is_known", True) for leaf in results)
        return difference

    def _open_dtypes(self, config: Config) -> list[Sequence[str]]:
        program = self.case.program
        has_index = any(family(name) == INDEX_FAMILY for name in program.operators)
        is_index_open = has_index and any(node.int64_sizes for node in program.nodes)
        return [FLOATS] * may_change_dtypes(config) + [("int32", "int64")] * is_index_open

    @cached_property
    def _gradients(self) -> tuple[Any, ...]:
        return gradients(self.case, self.evaluation(THOROUGH))

    def _expected(self, config: Config, caution: Caution) -> Any:
        expected = loosened(self.evaluation(caution).result, self.case.tolerance)
        if differentiates(config):
            # The higher order starts from a tuple's first field alone, and does not say which it should.
            is_open = HIGHER_ORDER in config.steps and isinstance(expected, tuple)
            expected = expected, None if is_open else self._gradients
        if config.twice:
            inputs = (exact(value) for name, value in self.case.inputs.items() if name not in config.bound)
            expected = tuple(inputs), expected, expected
        return expected
