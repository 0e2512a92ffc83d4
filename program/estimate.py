"""Applies one operator's reference, and bounds how far a correct compiler may stray from it.

A value is carried with a radius. Each call is evaluated in float64, and again with its operands moved to
the edge of their radius plus the operator's own rounding. The spread of those results is the new radius.
An element is *unknown*, with an infinite radius, when it is not finite, or when it moves across a tie, a
threshold or a pole. Integers are exact or unknown, except for quantized ones, which may be a few levels off.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from program.inexact import tolerant_operands
from program.ir import Attrs
from program.operators.spec import Operator, Undefined, read_shapes, require, require_fits
from program.types import float_limits, is_float

# Below this, sums of products of integers cannot overflow int64.
_SMALL_INTEGER = 2**24
# Past this share of a value, its two ends no longer bound a function such as `sin` between them.
_WIDEST_RADIUS = 0.25
_NUMPY_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True, eq=False, slots=True)
class Estimate:
    array: np.ndarray
    radius: np.ndarray | None = None  # None when every element is exact

    @property
    def is_known(self) -> bool:
        return self.radius is None or bool(np.isfinite(self.radius).all())


@dataclass(frozen=True)
class Caution:
    """How hard to look for an innocent explanation."""

    factor: float  # multiplies every rounding error
    samples: int  # random directions to move the operands in, each with its opposite
    fast_math: bool = False
    coarse: tuple[str, ...] = ()  # dtypes that any arithmetic on floats may be done in
    # What lossy passes may do to a call. Each is called like `estimate_call`, and goes on to call that.
    rewrites: tuple[Callable[..., Any], ...] = ()


VALUES_ONLY = Caution(factor=0, samples=0)
QUICK = Caution(factor=1, samples=2)
# A near tie between two elements escapes 16 random directions once in 65,536 times.
THOROUGH = Caution(factor=4, samples=16)


def leaves(value: Any) -> list[Any]:
    return [leaf for field in value for leaf in leaves(field)] if isinstance(value, tuple) else [value]


def map_leaves(change: Callable[[Estimate], Estimate], value: Any) -> Any:
    return tuple(map_leaves(change, field) for field in value) if isinstance(value, tuple) else change(value)


def unknown(value: Estimate) -> Estimate:
    return Estimate(value.array, np.full(value.array.shape, np.inf))


def estimate_call(spec: Operator, operands: tuple[Any, ...], attrs: Attrs, caution: Caution) -> Any:
    """The result as an `Estimate`, or a tuple of them. Raises `Undefined`."""
    if read := read_shapes(attrs):
        shapes = {name: _shape_in(operands[each["operand"]], each["read_by"]) for name, each in read.items()}
        operands, attrs = operands[: -len(read)], {**attrs, **shapes}
    if caution.rewrites:
        return caution.rewrites[0](spec, operands, attrs, replace(caution, rewrites=caution.rewrites[1:]))
    try:
        with np.errstate(all="ignore"):
            return _Call(spec, operands, attrs, caution).estimate()
    except _NUMPY_ERRORS as error:
        raise Undefined(f"{spec.name}: {error}") from error


def _shape_in(tensor: Estimate, reader: str) -> tuple[int, ...]:
    if reader == "shape_of":
        return tensor.array.shape
    require(tensor.array.dtype.kind == "i" and tensor.array.ndim == 1, "the sizes are no vector of integers")
    # 0 and -1 mean something only in a shape that is written out.
    require(tensor.is_known and (tensor.array > 0).all(), "a size is not positive")
    require(tensor.array.dtype == np.int64, "only sizes of int64 are sure to be read")
    return tuple(tensor.array.tolist())


def _is_float(array: np.ndarray) -> bool:
    return is_float(array.dtype)


def _widen(array: np.ndarray) -> np.ndarray:
    if _is_float(array):
        return array.astype(np.float64)
    if array.dtype.kind == "b":
        return array
    small = array.itemsize <= 2 or np.abs(array.astype(np.float64)).max(initial=0) < _SMALL_INTEGER
    return array.astype(np.int64 if small else object)


def _narrow(wide: np.ndarray, dtype: str) -> np.ndarray:
    if "int" in dtype:
        require_fits(wide, dtype)
    return wide.astype(dtype)


class _Call:
    def __init__(self, spec: Operator, operands: tuple[Any, ...], attrs: Attrs, caution: Caution) -> None:
        self.spec, self.operands, self.attrs, self.caution = spec, operands, attrs, caution
        self.leaves: list[Estimate] = leaves(operands)
        self.dtypes = [leaf.array.dtype.name for leaf in self.leaves]
        self.keywords = spec.keywords(attrs, self.dtypes)
        self.wide = [_widen(leaf.array) for leaf in self.leaves]
        # The leaves before this one may be inexact integers.
        self.tolerant = len(leaves(operands[: tolerant_operands(spec, attrs, self.dtypes)]))
        self.inexact = {
            index: np.where(np.isfinite(leaf.radius), leaf.radius, 0).astype(np.int64)
            for index, leaf in enumerate(self.leaves[: self.tolerant])
            if leaf.radius is not None and not _is_float(leaf.array)
        }

    def estimate(self) -> Any:
        require(self.spec.takes_empty or all(wide.size for wide in self.wide), "an operand is empty")
        if self.dtypes:
            require(self.dtypes[self.spec.data] in self.spec.dtypes, "no meaning for this dtype")
        result = self._invoke(self.spec.reference, self.wide)
        exact = [np.asarray(field) for field in leaves(result)]
        arrays = [_narrow(*pair) for pair in zip(exact, self._result_dtypes(exact), strict=True)]
        radii = self._radii(exact, arrays) if self.caution.factor else [None] * len(arrays)
        estimates = tuple(map(Estimate, arrays, radii, strict=True))
        return estimates if isinstance(result, tuple) else estimates[0]

    def _invoke(self, function: Any, arrays: Sequence[np.ndarray]) -> Any:
        remaining = iter(arrays)

        def regroup(operand: Any) -> Any:
            return tuple(map(regroup, operand)) if isinstance(operand, tuple) else next(remaining)

        return function(*regroup(self.operands), **self.keywords)

    def _result_dtypes(self, exact: list[np.ndarray]) -> Sequence[str]:
        if self.spec.result_dtype:
            dtypes = self.spec.result_dtype(self.dtypes, self.keywords)
            return [dtypes] * len(exact) if isinstance(dtypes, str) else dtypes
        named = self.keywords.get("out_dtype") or self.keywords.get("dtype")
        return [named or ("bool" if field.dtype == bool else self.dtypes[self.spec.data]) for field in exact]

    def _radii(self, exact: list[np.ndarray], arrays: list[np.ndarray]) -> list[np.ndarray | None]:
        tainted = self._tainted(arrays[0].shape)
        error = self._relative_error(arrays)
        try:
            spreads = self._spreads(exact, error)
        except (Undefined, *_NUMPY_ERRORS):
            spreads = [np.full(array.shape, np.inf) for array in arrays]
        radii: list[np.ndarray | None] = []
        for wide, array, spread in zip(exact, arrays, spreads, strict=True):
            if _is_float(array):
                # Whole levels are off by all of their radius, which later calls' samples would underrate.
                spread = spread * (self.caution.factor if self.inexact or self.spec.bounds else 1)
                radius = spread + self._own_error(wide.astype(np.float64), array, error)
                known = radius <= _WIDEST_RADIUS * np.maximum(np.abs(array, dtype=np.float64), 1)
                known &= np.isfinite(array)
            elif self.inexact or self.spec.bounds:
                radius, known = spread, np.isfinite(spread)
            else:
                radius, known = spread, spread == 0
            radius = np.where(known & ~tainted, radius, np.inf)
            radii.append(radius if radius.any() else None)
        return radii

    def _tainted(self, shape: tuple[int, ...]) -> Any:
        """Which elements of the result depend on an unknown element of an operand."""
        tainted: Any = np.False_
        for index, leaf in enumerate(self.leaves):
            unknown: Any = np.False_
            if leaf.radius is not None:
                movable = index < self.tolerant or (_is_float(leaf.array) and not self.spec.quantized)
                unknown = np.isinf(leaf.radius) if movable else leaf.radius > 0
            if _is_float(leaf.array) and not self.spec.nonfinite:
                unknown = unknown | ~np.isfinite(leaf.array)
            if unknown.any():
                local = self.spec.elementwise or (self.spec.channelwise and index < self.tolerant)
                tainted = tainted | (np.broadcast_to(unknown, shape) if local else True)
        return tainted

    def _relative_error(self, results: list[np.ndarray]) -> float:
        floats = [array for array in (*(leaf.array for leaf in self.leaves), *results) if _is_float(array)]
        if not floats or not self.spec.rounding:
            return 0
        terms = self._invoke(self.spec.terms, self.wide) if self.spec.terms else 1
        dtypes = (*(array.dtype for array in floats), *self.caution.coarse)
        epsilon = max(float(float_limits(dtype).eps) for dtype in dtypes)
        # Rounding errors add up like a random walk, except that equal terms all round the same way.
        return self.caution.factor * self.spec.rounding * max(math.sqrt(terms), terms / 16, 1) * epsilon

    def _own_error(self, wide: np.ndarray, array: np.ndarray, error: float) -> np.ndarray:
        info = float_limits(array.dtype)
        # Denormals may be flushed to zero.
        if error:
            scale = self._invoke(self.spec.scale, self.wide) if callable(self.spec.scale) else self.spec.scale
            own = error * np.maximum(np.abs(wide), scale) + float(info.tiny)
        else:
            own = np.where(wide == array, 0, float(info.eps) * np.abs(wide) + float(info.tiny))
        if self.caution.fast_math:
            own = own + self.spec.fast_math * np.maximum(np.abs(wide), 1)
        return own

    def _spreads(self, exact: list[np.ndarray], error: float) -> list[np.ndarray]:
        if self.inexact and self.spec.reach:
            radii = [self.inexact.get(index, 0) for index in range(self.tolerant)]
            return [self._invoke(partial(self.spec.reach, radii), self.wide).astype(np.float64)]
        spreads = [np.zeros(field.shape) for field in exact]
        if self.spec.bounds:
            for moved in (self.wide, *self._moved_operands(error)):
                for end in self._invoke(self.spec.bounds, moved):
                    spreads[0] = np.maximum(spreads[0], np.abs(end - exact[0]))
            return spreads
        critical = self.spec.critical
        side = critical and np.sign(self._invoke(critical, self.wide))
        for moved in self._moved_operands(error):
            fields = leaves(self._invoke(self.spec.reference, moved))
            for index, (field, nominal) in enumerate(zip(fields, exact, strict=True)):
                require(np.shape(field) == nominal.shape, "the shape depends on rounding")
                if _is_float(nominal):
                    distance = np.abs(field - nominal)
                elif self.inexact:
                    require_fits(field, self._result_dtypes(exact)[index])
                    distance = np.asarray(np.abs(field - nominal), np.float64)
                else:
                    distance = np.asarray(field != nominal)
                spreads[index] = np.maximum(spreads[index], distance)
            if critical:
                crossed = np.sign(self._invoke(critical, moved)) != side
                crossed = crossed if self.spec.elementwise else np.any(crossed)
                spreads = [np.where(crossed, np.inf, spread) for spread in spreads]
        return spreads

    def _moved_operands(self, error: float) -> Iterator[list[np.ndarray]]:
        steps = {index: radius for index, radius in self.inexact.items() if radius.any()}
        for index, (leaf, wide) in enumerate(zip(self.leaves, self.wide, strict=True)):
            if _is_float(wide) and (index < self.tolerant or not self.spec.quantized):
                step = np.abs(wide) * (0 if index in self.spec.steady else error)
                step = step if leaf.radius is None else step + leaf.radius
                step = np.where(np.isfinite(step), step, 0)
                if step.any():
                    steps[index] = step
        for signs in self._directions(list(steps.values())) if steps else ():
            moved = list(self.wide)
            for (index, step), sign in zip(steps.items(), signs, strict=True):
                moved[index] = np.asarray(moved[index] + sign * step)
                if index in self.inexact:
                    limits = np.iinfo(self.dtypes[index])
                    moved[index] = np.asarray(np.clip(moved[index], limits.min, min(limits.max, 2**63 - 1)))
            yield moved

    def _directions(self, steps: list[np.ndarray]) -> Iterator[Sequence[Any]]:
        if self.spec.elementwise or self.spec.channelwise:
            yield from itertools.product((1, -1), repeat=len(steps))
            return
        if self.inexact and not self.spec.bounds:  # monotone
            yield from ([1] * len(steps), [-1] * len(steps))
            return
        rng = np.random.default_rng(0)
        drawn = ([rng.integers(2, size=s.shape) * 2 - 1 for s in steps] for _ in range(self.caution.samples))
        upwards: list[Any] = [1] * len(steps)
        for signs in itertools.chain([upwards], drawn):
            yield signs
            yield [-sign for sign in signs]
