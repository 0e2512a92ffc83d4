"""Operators that work on one element at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from program.operators.movement import require_same
from program.operators.relax.deriving import Base, adapted, alike, native, relay, unchanged
from program.operators.site import Draft, Site
from program.operators.spec import Operator, require, require_fits
from program.types import DTYPES, FLOATS, NUMBERS, float_limits

_SAME = """
    abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf exp floor isfinite isinf isnan log
    logical_not negative round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc nn.relu
    add subtract multiply divide floor_divide mod floor_mod power maximum minimum left_shift right_shift
    bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor
    equal not_equal less less_equal greater greater_equal"""
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_FAST_MATH = relay("exp").fast_math


def _require_boolean_condition(*_: np.ndarray, dtypes: Sequence[str]) -> None:
    require(dtypes[0] == "bool", "the condition is not boolean")


def _require_whole_bounds(_: np.ndarray, *, dtypes: Sequence[str], **bounds: float) -> None:
    require(dtypes[0] in FLOATS or all(bound % 1 == 0 for bound in bounds.values()), "a bound is a fraction")


def _filled_like(base: Base, x: np.ndarray, *, dtype: str | None = None) -> Any:
    require(dtype is None or dtype in DTYPES, "no such dtype")
    return base(x if dtype is None or dtype == "bool" else np.zeros(x.shape, np.int64))


def _draw_filled_like(site: Site) -> Draft:
    return [site.tensor()], {"dtype": site.dtype(DTYPES) if site.choices.chance(0.3) else None}


def _smooth(name: str, reference: Callable[..., Any], reach: float | None = None, **facts: Any) -> Operator:
    """A short formula of library calls."""

    def draw(site: Site) -> Draft:
        return [site.tensor(low=reach and -reach, high=reach)], {}

    facts = {"rounding": 3, "fast_math": _FAST_MATH * 8} | facts
    return native(name, reference, facts.pop("draw", draw), FLOATS, elementwise=True, **facts)


def _gelu_tanh(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_fits(x**3, dtypes[0])
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _selu(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_fits(np.exp(x), dtypes[0])
    return _SELU_SCALE * np.where(x > 0, x, _SELU_ALPHA * np.expm1(x))


def _softplus(x: np.ndarray, *, beta: float = 1.0, threshold: float = 20.0, dtypes: Sequence[str]) -> Any:
    require(beta > 0, "beta is not positive")
    require(np.maximum(x, beta * x) < threshold, "where the linear part begins is not documented")
    require_fits(np.exp(beta * x), dtypes[0])
    return np.log1p(np.exp(beta * x)) / beta


def _draw_softplus(site: Site) -> Draft:
    return [site.tensor(low=-8, high=4)], {"beta": site.choices.pick((1.0, 2.0, 0.5))}


def _log_add_exp(x: np.ndarray, y: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_same(dtypes)
    total, limits = np.exp(x) + np.exp(y), float_limits(dtypes[0])
    require_fits(total, dtypes[0])
    require(total > float(limits.tiny) / float(limits.eps), "the exponentials underflow")
    return np.logaddexp(x, y)


def _atan2(y: np.ndarray, x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_same(dtypes)
    require((y != 0) | (x > 0), "the sign of zero decides")
    return np.arctan2(y, x)


def _draw_two(site: Site) -> Draft:
    first = site.tensor(low=-8, high=8)
    second = site.tensor(first.dtype, shape=site.broadcastable(first.shape), low=-8, high=8)
    return site.choices.shuffled([first, second]), {}


def _multiply_add(x: np.ndarray, y: np.ndarray, z: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_same(dtypes)
    require(x.shape == y.shape == z.shape, "the shapes differ")
    require_fits(x * y, dtypes[0])
    return x * y + z


def _draw_three(site: Site) -> Draft:
    first = site.tensor()
    return [first, *(site.tensor(first.dtype, shape=first.shape) for _ in range(2))], {}


def _of_operand(x: np.ndarray, **_: object) -> Any:
    """The formula adds 1 to a number that may be near -1, and multiplies the sum by the operand."""
    return np.abs(x)


SPECS = [
    *map(alike, _SAME.split()),
    alike("where", check=_require_boolean_condition),
    alike("clip", renamed={"a_min": "min", "a_max": "max"}, check=_require_whole_bounds),
    alike("cast", "astype"),
    alike("nn.leaky_relu", "nn.leakyrelu"),
    adapted("grad.no_grad", "copy", lambda base, x: base(x), draw=relay("copy").draw),
    *(
        adapted(name, name, _filled_like, unchanged, draw=_draw_filled_like)
        for name in ("zeros_like", "ones_like")
    ),
    native("square", lambda x: x * x, relay("abs").draw, NUMBERS, elementwise=True, rounding=1),
    native("ewise_fma", _multiply_add, _draw_three, NUMBERS, elementwise=True, rounding=2),
    _smooth("nn.gelu", lambda x: x * scipy.special.ndtr(x), 8, scale=_of_operand),
    _smooth("nn.gelu_tanh", _gelu_tanh, 8, scale=_of_operand),
    _smooth("nn.silu", lambda x: x * scipy.special.expit(x), 8),
    _smooth("nn.selu", _selu, 8, scale=2),
    _smooth("nn.softplus", _softplus, draw=_draw_softplus, scale=2),
    _smooth("log_add_exp", _log_add_exp, draw=_draw_two, scale=1),
    _smooth("atan2", _atan2, draw=_draw_two, critical=lambda y, x, **_: np.where(x > 0, 1, y)),
]
