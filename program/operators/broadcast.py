"""Operators on the elements of two or three tensors that are broadcast together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, require, require_fits
from program.types import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, UNSIGNED, float_limits

# (left, right, their dtype) -> the result
_Meaning = Callable[[np.ndarray, np.ndarray, str], Any]
# Simplifiers have rules for these.
_SPECIAL = (0, 1, 2, -1)
# With more epsilons than this in a quotient, rounding can step over two jumps and seem to cross none.
_WIDEST_QUOTIENT = 1 / 32


def _partner(site: Site, first: Operand, low: float | None = None, high: float | None = None) -> Operand:
    """A second operand of the same dtype, sometimes a constant that holds one special value."""
    shape = site.broadcastable(first.shape)
    if site.choices.chance(0.2):
        value = site.choices.pick(_SPECIAL)
        require(value >= 0 or first.dtype not in UNSIGNED, "the dtype has no such value")
        return _filled(site, shape, value, first.dtype)
    return site.tensor(first.dtype, shape=shape, low=low, high=high)


def _filled(site: Site, shape: Shape, value: float, dtype: str) -> Operand:
    return site.constant(np.full(shape if site.choices.chance(0.4) else (), value, dtype))


def _either_order(site: Site, first: Operand, second: Operand) -> list[Operand]:
    return [second, first] if site.choices.chance(0.3) else [first, second]


def _draw_pair(site: Site) -> Draft:
    first = site.tensor()
    return _either_order(site, first, _partner(site, first)), {}


def _draw_subtract(site: Site) -> Draft:
    first = site.tensor()
    if first.dtype in UNSIGNED:
        return [
            first,
            _partner(site, first, high=int(first.array.min(initial=np.iinfo(first.dtype).max))),
        ], {}
    return _either_order(site, first, _partner(site, first)), {}


def _draw_division(site: Site) -> Draft:
    first = site.tensor()
    if site.choices.chance(0.35):
        return _either_order(site, first, _partner(site, first)), {}
    least = 0.25 if first.dtype in FLOATS else 1
    if first.dtype not in UNSIGNED and site.choices.chance(0.4):
        return [first, _partner(site, first, high=-least)], {}
    return [first, _partner(site, first, low=least)], {}


def _draw_by_zero(site: Site) -> Draft:
    """A scale of zero makes floats infinite, which is no reason to refuse the program."""
    first = site.tensor(FLOATS)
    shape = site.broadcastable(first.shape) if site.choices.chance(0.2) else ()
    return [first, site.constant(np.zeros(shape, first.dtype))], {}


def _draw_power(site: Site) -> Draft:
    if site.choices.chance(0.55):
        base = site.tensor(low=-5, high=5) if site.choices.chance(0.5) else site.tensor()
        if base.dtype not in FLOATS:
            return [base, _partner(site, base, 0, 3)], {}
        exponent = site.choices.pick((2, 1, 0, 3, 4, -1, -2, 0.5, -0.5))
        return [base, _filled(site, site.broadcastable(base.shape), exponent, base.dtype)], {}
    base = site.tensor(FLOATS, low=0)
    return _either_order(site, base, _partner(site, base, -3, 3)), {}


def _draw_shift(site: Site) -> Draft:
    data = site.tensor()
    return [data, _partner(site, data, 0, site.choices.pick((3, np.iinfo(data.dtype).bits - 1)))], {}


def _draw_where(site: Site) -> Draft:
    first = site.tensor()
    second = _partner(site, first)
    shape = site.broadcastable(np.broadcast_shapes(first.shape, second.shape))
    condition = site.tensor(NUMBERS if site.choices.chance(0.25) else BOOL, shape=shape)
    return [condition, *_either_order(site, first, second)], {}


def _binary(
    name: str,
    meaning: _Meaning | np.ufunc,
    dtypes: Sequence[str],
    draw: Callable[[Site], Draft] = _draw_pair,
    **facts: Any,
) -> Operator:
    def reference(left: np.ndarray, right: np.ndarray, *, dtypes: Sequence[str]) -> Any:
        require(dtypes[0] == dtypes[1], "the dtypes differ")
        # Without an axis NumPy hands back bare numbers, and mixes large ones as floats.
        left, right = left[..., None], right[..., None]
        result = meaning(left, right) if isinstance(meaning, np.ufunc) else meaning(left, right, dtypes[0])
        return result[..., 0]

    return Operator(name, reference, draw, dtypes, elementwise=True, **facts)


def _floor_divide(left: np.ndarray, right: np.ndarray, dtype: str) -> Any:
    if dtype in FLOATS:
        return np.floor(left / right)
    require(right != 0, "division by zero")
    quotient = left // right
    # The least integer divided by -1 overflows, and traps even where only the remainder is wanted.
    require_fits(quotient, dtype)
    return quotient


def _trunc_divide(left: np.ndarray, right: np.ndarray, dtype: str) -> Any:
    if dtype in FLOATS:
        return np.trunc(left / right)
    floor = _floor_divide(left, right, dtype)
    return np.where((floor < 0) & (floor * right != left), floor + 1, floor)


def _divide(left: np.ndarray, right: np.ndarray, dtype: str) -> Any:
    """Integers divide as in C, which is what TVM documents for `tir.div`."""
    return left / right if dtype in FLOATS else _trunc_divide(left, right, dtype)


def _remainder(name: str, divide: _Meaning, family: str = "") -> Operator:
    def meaning(left: np.ndarray, right: np.ndarray, dtype: str) -> Any:
        quotient = divide(left, right, dtype)
        if dtype in FLOATS:
            require(np.abs(quotient) * float(float_limits(dtype).eps) <= _WIDEST_QUOTIENT, "lost in rounding")
        require_fits(quotient * right, dtype)
        return left - quotient * right

    # A quotient, a product and a difference are each rounded.
    return _binary(name, meaning, NUMBERS, _draw_division, rounding=2, critical=_at_multiples, family=family)


def _power(base: np.ndarray, exponent: np.ndarray, dtype: str) -> Any:
    if dtype in FLOATS:
        return base**exponent
    require((exponent >= 0) & (exponent <= np.iinfo(dtype).bits), "the exponent is out of range")
    return base.astype(object) ** exponent.astype(object)


def _shift(name: str, shift: np.ufunc) -> Operator:
    def meaning(data: np.ndarray, count: np.ndarray, dtype: str) -> Any:
        require((count >= 0) & (count < np.iinfo(dtype).bits), "the shift is out of range")
        return shift(data.astype(object), count.astype(object))

    return _binary(name, meaning, INTEGERS, _draw_shift, family="shift")


def _where(condition: np.ndarray, x: np.ndarray, y: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require(dtypes[1] == dtypes[2], "the dtypes differ")
    return np.where(condition != 0, x, y)


def _critical(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands, dtypes: function(*(operand.astype(np.float64) for operand in operands))


_at_equality = _critical(np.subtract)
_at_zero_divisor = _critical(lambda left, right: right)
_at_multiples = _critical(lambda left, right: np.sin(np.pi * left / right))
_at_zero_base = _critical(lambda base, exponent: np.where(exponent < 0, base, 1))
_at_zero_condition = _critical(lambda condition, x, y: condition)
# Division may become a product with the reciprocal, which rounds twice.
_DIVISION: dict[str, Any] = {"draw": _draw_division, "rounding": 2, "critical": _at_zero_divisor}

SPECS = [
    _binary("add", np.add, NUMBERS, rounding=1, weight=3),
    _binary("subtract", np.subtract, NUMBERS, _draw_subtract, rounding=1),
    _binary("multiply", np.multiply, NUMBERS, rounding=1, weight=3),
    _binary("divide", _divide, NUMBERS, **_DIVISION, draw_last=_draw_by_zero),
    _binary("floor_divide", _floor_divide, NUMBERS, **_DIVISION),
    _binary("trunc_divide", _trunc_divide, NUMBERS, **_DIVISION),
    _remainder("mod", _trunc_divide, family="mod"),
    _remainder("trunc_mod", _trunc_divide, family="mod"),
    _remainder("floor_mod", _floor_divide),
    # A library call, good to a few units. A negative base needs its exponent to stay whole.
    _binary("power", _power, NUMBERS, _draw_power, rounding=3, steady=(1,), critical=_at_zero_base),
    _binary("maximum", np.maximum, DTYPES, family="extremum"),
    _binary("minimum", np.minimum, DTYPES, family="extremum"),
    _shift("left_shift", np.left_shift),
    _shift("right_shift", np.right_shift),
    _binary("bitwise_and", np.bitwise_and, INTEGERS + BOOL, family="bitwise"),
    _binary("bitwise_or", np.bitwise_or, INTEGERS + BOOL, family="bitwise"),
    _binary("bitwise_xor", np.bitwise_xor, INTEGERS + BOOL, family="bitwise"),
    _binary("logical_and", np.logical_and, BOOL, family="logical"),
    _binary("logical_or", np.logical_or, BOOL, family="logical"),
    _binary("logical_xor", np.logical_xor, BOOL, family="logical"),
    _binary("equal", np.equal, DTYPES, critical=_at_equality, family="compare"),
    _binary("not_equal", np.not_equal, DTYPES, critical=_at_equality, family="compare"),
    _binary("less", np.less, DTYPES, family="compare"),
    _binary("less_equal", np.less_equal, DTYPES, family="compare"),
    _binary("greater", np.greater, DTYPES, family="compare"),
    _binary("greater_equal", np.greater_equal, DTYPES, family="compare"),
    Operator("where", _where, _draw_where, DTYPES, data=1, elementwise=True, critical=_at_zero_condition),
]
