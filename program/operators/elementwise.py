"""Operators on one tensor, one element at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy  # it loads `special` at first use, which takes 0.2 s

from program.operators.site import Draft, Site
from program.operators.spec import Operator, require, require_fits
from program.types import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED, float_limits

# Maths libraries promise a few units in the last place, and a short formula of them stays within that.
_LIBRARY_ROUNDING = 3
# `FastMath` puts in approximations that are fitted to float32, whatever the dtype.
_FAST_MATH = 1e-5
# Up to here an operand's radius stays below half a period, so its two ends bound the result.
_WIDEST_ANGLE = 40
_LARGEST_EXPONENT = 20


def _within(low: float | None = None, high: float | None = None) -> Callable[[Site], Draft]:
    return lambda site: ([site.tensor(low=low, high=high)], {})


_ANY = _within()
_POSITIVE = _within(low=0.01)
_ANGLE = _within(-_WIDEST_ANGLE, _WIDEST_ANGLE)
_EXPONENT = _within(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)


def _exact(
    name: str,
    reference: Callable[..., Any],
    dtypes: Sequence[str],
    draw: Callable[[Site], Draft] = _ANY,
    **facts: Any,
) -> Operator:
    # A ufunc's signature would pass for a list of attributes.
    plain = (lambda x: reference(x)) if isinstance(reference, np.ufunc) else reference
    return Operator(name, plain, draw, dtypes, elementwise=True, **facts)


def _real(name: str, reference: Callable[..., Any], draw: Callable[[Site], Draft], **facts: Any) -> Operator:
    """A function of the reals. Outside its domain it gives NaN, which makes that element unknown."""
    return _exact(name, reference, FLOATS, draw, rounding=_LIBRARY_ROUNDING, **facts)


def _library(
    name: str, function: Callable[..., np.ndarray], draw: Callable[[Site], Draft], **facts: Any
) -> Operator:
    """One call into the C library, which gets its operand unrounded, even at the edge of its domain."""
    return _real(name, function, draw, steady=(0,), family="libm", **facts)


def _to_whole(name: str, function: Callable[..., Any]) -> Operator:
    return _exact(name, lambda x: function(x) if x.dtype.kind == "f" else x, NUMBERS, family="to_whole")


def _nearest(x: np.ndarray) -> Any:
    require(np.abs(x - np.trunc(x)) != 0.5, "halves may round either way")
    return np.rint(x)


def _hyperbolic(function: np.ufunc) -> Callable[..., Any]:
    def reference(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
        require_fits(np.exp(np.abs(x)), dtypes[0])
        return function(x)

    return reference


def _bitwise_not(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    return np.iinfo(dtypes[0]).max - x.astype(object) if dtypes[0] in UNSIGNED else ~x


def _classify(name: str, test: np.ufunc) -> Operator:
    return _exact(
        name, lambda x: test(x.astype(np.float64)), DTYPES, _draw_nonfinite, nonfinite=True, family="classify"
    )


def _draw_nonfinite(site: Site) -> Draft:
    data = site.tensor()
    if data.dtype in FLOATS and site.choices.chance(0.6):
        rng = site.choices.rng()
        oddities = rng.choice([np.nan, np.inf, -np.inf, float(float_limits(data.dtype).max)], data.shape)
        data = site.given(np.where(rng.random(data.shape) < 0.5, oddities, data.array).astype(data.dtype))
    return [data], {}


def _clip(x: np.ndarray, a_min: float, a_max: float, *, dtypes: Sequence[str]) -> Any:
    require(a_min <= a_max, "the bounds are crossed")
    bounds = np.array([a_min, a_max], np.float64)
    if dtypes[0] in FLOATS:
        require_fits(bounds[np.isfinite(bounds)], dtypes[0])
        return np.clip(x, *bounds)
    require_fits(bounds, dtypes[0])
    # The bounds "are cast to a's dtype".
    return np.clip(x.astype(object), *(np.array(int(bound), object) for bound in bounds))


def _extreme_bounds(dtype: str) -> list[float]:
    """Bounds at and near the limits of the dtype, and of the narrower ones that it is often cast to."""
    if dtype in FLOATS:
        most = float(float_limits(dtype).max)
        return [-np.inf, -most, most, np.inf]
    own = np.iinfo(dtype)
    # The attribute is a double, which holds no number nearer to a 64-bit limit.
    step = 1 if own.bits < 64 else 2048
    near = [own.min, own.min + step, own.max + 1 - 2 * step, own.max + 1 - step]
    narrower = [limit for other in INTEGERS for limit in (np.iinfo(other).min, np.iinfo(other).max)]
    return [float(bound) for bound in near * 3 + narrower if own.min <= bound <= near[-1]]


def _draw_clip(site: Site) -> Draft:
    data, choices = site.tensor(), site.choices

    def bound() -> float:
        if choices.chance(0.3):
            return choices.pick(_extreme_bounds(data.dtype))
        if data.array.size and choices.chance(0.3):
            return round(float(data.array.flat[choices.integer(0, data.array.size - 1)]), 2)
        fraction = choices.pick((0.5, 0.1)) if choices.chance(0.3 if data.dtype in FLOATS else 0.05) else 0.0
        return choices.pick((0, 1, 6, 2) if data.dtype in UNSIGNED else (0, 1, 6, 2, -1, -3)) + fraction

    a_min, a_max = sorted((bound(), bound()))
    return [data], {"a_min": a_min, "a_max": a_max}


SPECS = [
    _exact("copy", lambda x: x, DTYPES),
    _exact("zeros_like", lambda x: np.zeros_like(x), DTYPES, family="fill_like"),
    _exact("ones_like", lambda x: np.ones_like(x), DTYPES, family="fill_like"),
    _exact("abs", np.abs, NUMBERS),
    _exact("negative", np.negative, FLOATS + SIGNED),
    _exact("sign", np.sign, NUMBERS),
    _exact("clip", _clip, NUMBERS, _draw_clip, weight=2),
    _exact("bitwise_not", _bitwise_not, INTEGERS + BOOL),
    _exact("logical_not", np.logical_not, BOOL),
    _to_whole("ceil", np.ceil),
    _to_whole("floor", np.floor),
    _to_whole("trunc", np.trunc),
    _to_whole("round", _nearest),
    _classify("isnan", np.isnan),
    _classify("isinf", np.isinf),
    _classify("isfinite", np.isfinite),
    _real("exp", np.exp, _within(high=_LARGEST_EXPONENT), fast_math=_FAST_MATH),
    _real("log", np.log, _POSITIVE, family="log"),
    _real("log2", np.log2, _POSITIVE, family="log"),
    _real("log10", np.log10, _POSITIVE, family="log"),
    _real("sqrt", np.sqrt, _within(low=0)),
    _real("rsqrt", lambda x: 1 / np.sqrt(x), _POSITIVE),
    _real("sigmoid", lambda x: scipy.special.expit(x), _ANY),
    _real("sin", np.sin, _ANGLE),
    _real("cos", np.cos, _ANGLE),
    _real("tan", np.tan, _ANGLE, critical=np.cos),
    _real("cosh", _hyperbolic(np.cosh), _EXPONENT),
    # The usual formulas for these two subtract exponentials that are near 1.
    _real("sinh", _hyperbolic(np.sinh), _EXPONENT, scale=1),
    _real("tanh", np.tanh, _ANY, scale=1, fast_math=_FAST_MATH),
    _library("erf", lambda x: scipy.special.erf(x), _ANY, fast_math=_FAST_MATH),
    _library("asin", np.arcsin, _within(-1, 1)),
    _library("acos", np.arccos, _within(-1, 1)),
    _library("atan", np.arctan, _ANY),
    _library("asinh", np.arcsinh, _ANY),
    _library("acosh", np.arccosh, _within(low=1)),
    _library("atanh", np.arctanh, _within(-0.99, 0.99)),
]
