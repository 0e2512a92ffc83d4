"""Operators that change the dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, require, require_fits
from program.types import DTYPES, FLOATS, INTEGERS, NUMBERS, UNSIGNED, float_limits


def convert(x: np.ndarray, dtype: str) -> np.ndarray:
    """The elements as the dtype holds them, floats not yet rounded. Integers wrap, and fractions are cut."""
    require(dtype in DTYPES, "no meaning for this dtype")
    if dtype in FLOATS:
        return x.astype(np.float64)
    if dtype == "bool":
        return np.asarray(x != 0)
    if x.dtype.kind == "f":
        require_fits(np.trunc(x), dtype)
    limits = np.iinfo(dtype)
    wrapped = [(int(element) - limits.min) % 2**limits.bits + limits.min for element in x.flat]
    return np.array(wrapped, object).reshape(x.shape)


def _at_zero(x: np.ndarray, dtype: str) -> Any:
    return x.astype(np.float64) if dtype == "bool" else 1


def _draw_conversion(site: Site) -> tuple[Operand, str]:
    dtype = site.dtype(DTYPES)
    data = site.tensor()
    if data.dtype in FLOATS and dtype in UNSIGNED and (data.array < 0).any():
        data = site.tensor(data.dtype, low=0)
    return data, dtype


def _draw_cast(site: Site) -> Draft:
    data, dtype = _draw_conversion(site)
    return [data], {"dtype": dtype}


def _draw_cast_like(site: Site) -> Draft:
    data, dtype = _draw_conversion(site)
    return [data, site.tensor(dtype)], {}


def _is_normal(x: np.ndarray) -> Any:
    return np.isfinite(x) & (np.abs(x) >= float_limits(x.dtype).tiny)


def _reinterpret(x: np.ndarray, dtype: str, *, dtypes: Sequence[str]) -> Any:
    require(dtype in _as_wide_as(dtypes[0]), "the widths differ")
    source = x.astype(dtypes[0])
    result = source.view(dtype)
    if dtypes[0] in FLOATS and dtype in INTEGERS:
        require(_is_normal(source), "the bits of a zero, a denormal or a NaN are open")
    if dtypes[0] in INTEGERS and dtype in FLOATS:
        require(_is_normal(result) | (source == 0), "a denormal may be flushed")
    return result.astype(np.float64 if dtype in FLOATS else object)


def _as_wide_as(dtype: str) -> list[str]:
    return [other for other in NUMBERS if np.dtype(other).itemsize == np.dtype(dtype).itemsize]


def _draw_reinterpret(site: Site) -> Draft:
    data = site.tensor()
    dtype = site.dtype(_as_wide_as(data.dtype))
    if data.dtype in INTEGERS and dtype in FLOATS and not _is_normal(data.array.view(dtype)).all():
        data = site.given(site.tensor(dtype).array.view(data.dtype))
    return [data], {"dtype": dtype}


SPECS = [
    # It has 169 pairs of dtypes to get through, and it lets the other operators meet them all.
    Operator(
        "cast", convert, _draw_cast, DTYPES, family="cast", weight=10, elementwise=True, critical=_at_zero
    ),
    # Not elementwise: the second operand lends its dtype and is not broadcast.
    Operator(
        "cast_like",
        lambda x, like, *, dtypes: convert(x, dtypes[1]),
        _draw_cast_like,
        DTYPES,
        result_dtype=lambda dtypes, attrs: dtypes[1],
        family="cast",
        empty=True,
        critical=lambda x, like, *, dtypes: _at_zero(x, dtypes[1]),
    ),
    Operator("reinterpret", _reinterpret, _draw_reinterpret, NUMBERS, elementwise=True),
]
