"""Operators that fold axes away or walk along one, and products of matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.dense import draw_out_dtype, draw_weight, matrix_product
from program.operators.movement import NOT_SCALAR, require_same
from program.operators.relax.deriving import Base, adapted, alike, native, relay
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, require
from program.types import FLOATS, NUMBERS

_EXCLUDE = ("exclude",)


def _position(base: Base, x: np.ndarray, *, axis: int | None = None, keepdims: bool = False) -> Any:
    return base(x, axis=None if axis is None else (axis,), keepdims=keepdims)


def _from_position(_: Site, x: Operand, axis: Shape | None, keepdims: bool, **others: bool) -> Draft:
    require(not any(others.values()) and len(axis or ()) < 2, "Relax takes one axis, and the first index")
    return [x], {"axis": axis[0] if axis else None, "keepdims": keepdims}


def _variance(
    base: Base, x: np.ndarray, *, axis: Shape | None = None, keepdims: bool = False, dtypes: Sequence[str]
) -> Any:
    mean = relay("mean").reference(x, axis, keepdims=True, dtypes=dtypes)
    return base(x, mean, axis=axis, keepdims=keepdims, dtypes=[dtypes[0]] * 2)


def _draw_axes(site: Site) -> Draft:
    operands, attrs = relay("mean").draw(site)
    return operands, {name: value for name, value in attrs.items() if name not in _EXCLUDE}


_VARIANCE = adapted("variance", "variance", _variance, draw=_draw_axes, family="relax.variance")


def _deviation(
    x: np.ndarray, *, axis: Shape | None = None, keepdims: bool = False, dtypes: Sequence[str]
) -> Any:
    variance = _VARIANCE.reference(x, axis=axis, keepdims=keepdims, dtypes=dtypes)
    # The root of a variance that has underflowed is far from the true one.
    require((variance == 0) | (variance > 1e-3), "the variance is nearly zero")
    return np.sqrt(variance)


def _median(x: np.ndarray, *, keepdims: bool = False) -> Any:
    require(x.ndim and x.size % 2 == 1, "the median of an even number of elements is not documented")
    return np.sort(x, None)[x.size // 2 :][:1].reshape((1,) * x.ndim * keepdims)


def _draw_median(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR, where=lambda shape: math.prod(shape) % 2 == 1)
    return [data], {"keepdims": site.choices.chance(0.4)}


def _bucketize(
    base: Base, x: np.ndarray, boundaries: np.ndarray, *, out_int32: bool = False, right: bool = False
) -> Any:
    require(boundaries.ndim == 1 and (boundaries[:-1] < boundaries[1:]).all(), "the boundaries do not rise")
    return base(boundaries, x, right=right)


def _from_searchsorted(_: Site, sequence: Operand, values: Operand, right: bool, dtype: str) -> Draft:
    require(dtype in ("int32", "int64"), "no such dtype of positions")
    return [values, sequence], {"out_int32": dtype == "int32", "right": right}


def _draw_bucketize(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    boundaries = np.unique(site.tensor(data.dtype, shape=(site.dimension(),)).array)
    flags = {name: site.choices.chance(0.5) for name in ("out_int32", "right")}
    return [data, site.given(boundaries)], flags


def _matmul(a: np.ndarray, b: np.ndarray, *, out_dtype: str = "", dtypes: Sequence[str]) -> Any:
    return matrix_product(a, b, dtypes, out_dtype)


def _draw_matmul(site: Site) -> Draft:
    a = site.tensor(rank=range(1, 5))
    batch = site.broadcastable(a.shape[:-2]) if site.choices.chance(0.5) else ()
    shape = a.shape[-1:] if site.choices.chance(0.12) else (*batch, a.shape[-1], site.dimension())
    out_dtype = draw_out_dtype(site, a)
    return [a, draw_weight(site, a, shape, out_dtype)], {"out_dtype": out_dtype}


def _outer(a: np.ndarray, b: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require_same(dtypes)
    require(a.ndim == b.ndim == 1, "wrong rank")
    return a[:, None] * b


def _draw_outer(site: Site) -> Draft:
    first = site.tensor(rank=1)
    return [first, site.tensor(first.dtype, rank=1)], {}


def _extreme(name: str) -> Operator:
    undrawn = (*_EXCLUDE, "select_last_index")
    return adapted(name, name, _position, _from_position, undrawn=undrawn, result_dtype=lambda *_: "int64")


SPECS = [
    *(alike(name, without=_EXCLUDE) for name in ("sum", "prod", "mean", "max", "min")),
    *map(_extreme, ("argmax", "argmin")),
    _VARIANCE,
    native("std", _deviation, _draw_axes, FLOATS, rounding=3, terms=_VARIANCE.terms, family="relax.variance"),
    native("median", _median, _draw_median, NUMBERS),
    *(alike(name, defaults={"exclusive": False}) for name in ("cumsum", "cumprod")),
    *(alike(name, negated={"is_ascend": "descending"}) for name in ("sort", "argsort")),
    alike("topk", negated={"is_ascend": "largest"}),
    adapted(
        "bucketize",
        "searchsorted",
        _bucketize,
        _from_searchsorted,
        draw=_draw_bucketize,
        result_dtype=lambda _, attrs: "int32" if attrs["out_int32"] else "int64",
    ),
    native(
        "matmul",
        _matmul,
        _draw_matmul,
        NUMBERS,
        rounding=1,
        terms=lambda a, *_, **__: a.shape[-1],
        weight=5,
        empty=True,
        any_operands="all",
    ),
    native("outer", _outer, _draw_outer, NUMBERS, rounding=1, any_operands="all"),
    alike("einsum", renamed={"equation": "subscripts"}, any_operands="all"),
]
