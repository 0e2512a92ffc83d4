"""Operators that walk along one axis: scans, sorts and searches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.ir import Attrs
from program.operators.casts import convert
from program.operators.movement import NOT_SCALAR
from program.operators.reductions import Fold, draw_flag, factors, summands
from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import DTYPES, FLOATS, INTEGERS, NUMBERS, float_limits

_INDEX_DTYPES = {None: 6, "int32": 4, "int64": 6, "int16": 1, "uint8": 1}
# The sorts can also give their indices as floats, as MXNet's do.
_ORDER_DTYPES = _INDEX_DTYPES | {"float32": 1, "float64": 1}


def _scan(name: str, step: np.ufunc, checked: Fold, reach: float | None = None, **facts: Any) -> Operator:
    def reference(
        x: np.ndarray,
        axis: int | None = None,
        dtype: str | None = None,
        exclusive: Any = None,
        *,
        dtypes: Sequence[str],
    ) -> Any:
        dtype = dtype or dtypes[0]
        require(x.ndim and dtype in NUMBERS, "a scan needs an axis and a numeric accumulator")
        rows = checked(convert(x.ravel() if axis is None else np.moveaxis(x, axis, -1), dtype), dtype)
        if step is np.add and dtype in FLOATS and dtypes[0] not in FLOATS:
            # Integers carry no radius that could bound the error of a sum that cancels.
            require(np.abs(rows).sum(-1) * float(float_limits(dtype).eps) <= 1, "the sums are rounded")
        if exclusive:
            rows = np.insert(rows, 0, step.identity, -1)[..., :-1]
        return np.moveaxis(step.accumulate(rows, -1), -1, axis or 0)

    def terms(x: np.ndarray, axis: int | None, **attrs: Any) -> int:
        return x.size if axis is None else x.shape[axis]

    def draw(site: Site) -> Draft:
        choices = site.choices
        bound = reach if choices.chance(0.5) else None
        data = site.tensor(rank=NOT_SCALAR, low=bound and -bound, high=bound)
        return [data], {
            "axis": site.axis(data.rank) if choices.chance(0.8) else None,
            "dtype": site.dtype(NUMBERS) if data.dtype == "bool" or choices.chance(0.3) else None,
            "exclusive": draw_flag(site),
        }

    # Each step rounds once.
    return Operator(
        name, reference, draw, DTYPES, family="scan", empty=True, rounding=1, terms=terms, **facts
    )


def _spell_cumprod(data: str, **attrs: Any) -> str:
    # TVM 0.19 cannot convert its own default, None, and would build no call at all.
    return python_call("relay.cumprod", data, **({"exclusive": False} | attrs))


def _sort(x: np.ndarray, axis: int = -1, is_ascend: Any = True) -> np.ndarray:
    ascending = np.sort(x, axis)
    return ascending if is_ascend else np.flip(ascending, axis)


def _first(x: np.ndarray, count: int, axis: int) -> np.ndarray:
    return x.take(range(min(count, x.shape[axis])), axis)


def _has_ties(ordered: np.ndarray, axis: int) -> bool:
    rows = np.moveaxis(ordered, axis, -1)
    return bool((rows[..., 1:] == rows[..., :-1]).any())


def _as_indices(positions: np.ndarray, dtype: str) -> np.ndarray:
    require(dtype in NUMBERS, "an index is a number")
    return positions.astype(np.float64) if dtype in FLOATS else positions


def _leading_indices(x: np.ndarray, count: int, axis: int, is_ascend: Any, dtype: str) -> np.ndarray:
    leading = _first(_sort(x, axis, is_ascend), count + 1, axis)
    require(not _has_ties(leading, axis), "the order of ties is open")
    order = np.argsort(x, axis)
    return _as_indices(_first(order if is_ascend else np.flip(order, axis), count, axis), dtype)


def _argsort(x: np.ndarray, axis: int = -1, is_ascend: Any = True, dtype: str = "int32") -> Any:
    return _leading_indices(x, x.shape[axis], axis, is_ascend, dtype)


def _topk(
    x: np.ndarray,
    k: int = 1,
    axis: int = -1,
    ret_type: str = "both",
    is_ascend: Any = False,
    dtype: str = "int32",
) -> Any:
    require(k <= x.shape[axis], "there are fewer than k elements")
    require(ret_type in ("both", "values", "indices") and dtype in NUMBERS, "no such kind of result")
    count = k if k >= 1 else x.shape[axis]
    values = _first(_sort(x, axis, is_ascend), count, axis)
    if ret_type == "values":
        return values
    indices = _leading_indices(x, count, axis, is_ascend, dtype)
    return (values, indices) if ret_type == "both" else indices


def _topk_dtypes(dtypes: Sequence[str], attrs: Attrs) -> str | tuple[str, ...]:
    values, indices = dtypes[0], attrs["dtype"]
    return {"both": (values, indices), "values": values, "indices": indices}[attrs["ret_type"]]


def _spell_topk(data: str, **attrs: Any) -> str:
    return python_call("relay.topk", data, **attrs) + ".astuple()" * (attrs.get("ret_type", "both") == "both")


def _draw_rows(site: Site, distinct: bool) -> tuple[Operand, dict[str, Any]]:
    data = site.tensor(rank=NOT_SCALAR)
    axis = site.axis(data.rank)
    if distinct and _has_ties(_sort(data.array, axis), axis):
        ranks = site.choices.rng().random(data.shape).argsort(axis)
        data = site.given((ranks - site.choices.integer(0, data.shape[axis])).astype(data.dtype))
    omitted = axis == -1 and site.choices.chance(0.5)
    return data, {"axis": None if omitted else axis, "is_ascend": draw_flag(site)}


def _draw_sort(site: Site) -> Draft:
    data, attrs = _draw_rows(site, distinct=False)
    return [data], attrs


def _draw_argsort(site: Site) -> Draft:
    data, attrs = _draw_rows(site, distinct=True)
    return [data], attrs | {"dtype": site.choices.weighted(_ORDER_DTYPES)}


def _draw_topk(site: Site) -> Draft:
    choices = site.choices
    ret_type = choices.pick((None, "both", "values", "indices"))
    data, attrs = _draw_rows(site, distinct=ret_type != "values")
    length = data.shape[-1 if attrs["axis"] is None else attrs["axis"]]
    k = choices.integer(1, length) if choices.chance(0.7) else choices.pick((None, 0, -1))
    return [data], attrs | {"k": k, "ret_type": ret_type, "dtype": choices.weighted(_ORDER_DTYPES)}


def _searchsorted(
    sequence: np.ndarray,
    values: np.ndarray,
    right: Any = False,
    dtype: str = "int32",
    *,
    dtypes: Sequence[str],
) -> Any:
    require(dtypes[0] == dtypes[1], "the dtypes differ")
    require(sequence.ndim and values.ndim, "a scalar has no innermost dimension")
    require(sequence.ndim == 1 or sequence.shape[:-1] == values.shape[:-1], "the outer dimensions differ")
    require(sequence[..., :-1] <= sequence[..., 1:], "the sequence is not sorted")
    require(dtype in INTEGERS, "a position is an integer")
    require_fits(sequence.shape[-1], dtype)
    side: Any = "right" if right else "left"
    rows = sequence.reshape(math.prod(sequence.shape[:-1]), -1)
    found = [
        row.searchsorted(wanted, side)
        for row, wanted in zip(rows, values.reshape(len(rows), -1), strict=True)
    ]
    return np.reshape(found, values.shape)


def _draw_searchsorted(site: Site) -> Draft:
    values = site.tensor(rank=NOT_SCALAR)
    outer = values.shape[:-1] if site.choices.chance(0.5) else ()
    sequence = site.tensor(values.dtype, shape=(*outer, site.dimension()))
    if not np.array_equal(ordered := _sort(sequence.array), sequence.array):
        sequence = site.given(ordered)
    return [sequence, values], {"right": draw_flag(site), "dtype": site.choices.weighted(_INDEX_DTYPES)}


SPECS = [
    _scan("cumsum", np.add, summands),
    _scan("cumprod", np.multiply, factors, reach=2, spell=_spell_cumprod),
    Operator("sort", _sort, _draw_sort, DTYPES, family="sort", empty=True),
    Operator("argsort", _argsort, _draw_argsort, DTYPES, family="sort"),
    Operator(
        "topk",
        _topk,
        _draw_topk,
        DTYPES,
        result_dtype=_topk_dtypes,
        spell=_spell_topk,
        family="sort",
        weight=2,
    ),
    Operator("searchsorted", _searchsorted, _draw_searchsorted, DTYPES),
]
