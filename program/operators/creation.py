"""Operators that make a tensor from scalars."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from program.operators.movement import (
    checked_indices,
    checked_shape,
    converted,
    draw_indices,
    require_same,
)
from program.operators.site import MAX_RANK, Draft, Operand, Shape, Site
from program.operators.spec import Operator, require, require_fits
from program.types import DTYPES, FLOATS, INTEGERS, NUMBERS, UNSIGNED


def full(fill: np.ndarray, shape: Shape = (), dtype: str = "", *, dtypes: Sequence[str]) -> np.ndarray:
    return np.full(checked_shape(shape, empty=True), converted(fill, dtype or dtypes[0]))


def draw_fill(site: Site, dtype: str) -> Operand:
    """A scalar that this dtype can hold. Now and then it has another dtype."""
    if not site.choices.chance(0.2):
        return site.tensor(dtype, shape=())
    if dtype in FLOATS:
        return site.tensor(site.dtype(DTYPES), shape=(), low=-100, high=100)
    whole = site.choices.integer(0, 1 if dtype == "bool" else 100)
    return site.given(np.array(whole, site.dtype(DTYPES)))


def draw_typed_fill(site: Site) -> tuple[Operand, str]:
    """The operand and the `dtype` attribute of `full`."""
    dtype = site.dtype(DTYPES)
    fill = draw_fill(site, dtype)
    return fill, "" if fill.dtype == dtype and site.choices.chance(0.4) else dtype


def _draw_full(site: Site) -> Draft:
    fill, dtype = draw_typed_fill(site)
    return [fill], {"shape": site.shape(), "dtype": dtype}


def _full_like(data: np.ndarray, fill: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    return full(fill, data.shape, dtypes=dtypes)


def _draw_full_like(site: Site) -> Draft:
    data = site.tensor()
    return [data, draw_fill(site, data.dtype)], {}


def zeros(shape: Shape, dtype: str) -> np.ndarray:
    require(dtype in DTYPES, "no such dtype")
    return np.zeros(checked_shape(shape, empty=True), dtype)


def ones(shape: Shape, dtype: str) -> np.ndarray:
    return np.ones_like(zeros(shape, dtype))


def _draw_blank(site: Site) -> Draft:
    return [], {"shape": site.shape(), "dtype": site.dtype(DTYPES)}


def _arange(*bounds: np.ndarray, dtype: str = "float32", dtypes: Sequence[str]) -> np.ndarray:
    require_same([dtype, *dtypes])
    start, stop, step = (converted(bound, dtype).item() for bound in bounds)
    (count,) = checked_shape([math.ceil((Fraction(stop) - Fraction(start)) / Fraction(step))])
    offsets = np.arange(count).astype(np.float64 if dtype in FLOATS else object) * step
    # With inexact steps, even the length depends on how the compiler rounds.
    for values in (offsets, offsets + start, np.array([stop - start, count], offsets.dtype)):
        require_fits(values, dtype)
        require(values.astype(dtype) == values, "the steps are not exact")
    return offsets + start


def _draw_arange(site: Site) -> Draft:
    dtype = site.dtype(NUMBERS)
    step = site.choices.weighted({1: 4, 2: 2, 3: 1, 5: 1})
    start = site.choices.integer(0, 9) * site.choices.chance(0.6)
    stop = start + step * site.dimension() - site.choices.integer(0, step - 1)
    bounds = np.array([start, stop, step])
    if dtype not in UNSIGNED:
        bounds[:2] -= site.choices.integer(0, 12) * site.choices.chance(0.3)
        bounds *= -1 if site.choices.chance(0.3) else 1
    unit = site.choices.pick((1, 0.5, 0.25)) if dtype in FLOATS else 1
    # With operands that are not constants, the length would be `Any`.
    return [site.constant(np.array(bound * unit, dtype)) for bound in bounds], {"dtype": dtype}


def _one_hot(
    indices: np.ndarray,
    on: np.ndarray,
    off: np.ndarray,
    depth: int,
    axis: int,
    dtype: str,
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(dtypes[0] in INTEGERS, "the indices are not integers")
    require(-1 <= axis <= indices.ndim, "the axis is out of range")
    checked_shape((*indices.shape, depth))
    hot = checked_indices(indices, depth)[..., None] == np.arange(depth)
    return np.where(np.moveaxis(hot, -1, axis), converted(on, dtype), converted(off, dtype))


def _draw_one_hot(site: Site) -> Draft:
    depth, dtype = site.dimension(), site.dtype(DTYPES)
    indices = draw_indices(site, site.shape(range(MAX_RANK)), depth)
    axis = site.choices.integer(-1, indices.rank)
    fills = [draw_fill(site, dtype) for _ in range(2)]
    return [indices, *fills], {"depth": depth, "axis": axis, "dtype": dtype}


SPECS = [
    Operator("full", full, _draw_full, DTYPES, empty=True),
    Operator("full_like", _full_like, _draw_full_like, DTYPES, family="full", empty=True),
    Operator("zeros", zeros, _draw_blank, DTYPES, family="full", empty=True),
    Operator("ones", ones, _draw_blank, DTYPES, family="full", empty=True),
    Operator("arange", _arange, _draw_arange, NUMBERS),
    Operator("one_hot", _one_hot, _draw_one_hot, DTYPES, data=1),
]
