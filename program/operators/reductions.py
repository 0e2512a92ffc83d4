"""Operators that fold some axes away."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from program.operators.movement import NOT_SCALAR
from program.operators.site import MAX_RANK, Draft, Operand, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import BOOL, DTYPES, FLOATS, NUMBERS, float_limits

_Axis = int | Sequence[int] | None
# (rows, their dtype) -> one element for each row along the last axis
Fold = Callable[[np.ndarray, str], Any]

INDEX_FAMILY = "argmax"  # TVM gives these indices the dtype of the first size of the data


def draw_flag(site: Site) -> bool | None:
    """None leaves the attribute out."""
    return site.choices.pick((None, False, True, True))


def summands(rows: np.ndarray, dtype: str) -> np.ndarray:
    """The rows, if their sums stay within the dtype in any order."""
    rows = rows if dtype in FLOATS else rows.astype(object)
    for one_sign in (np.maximum(rows, 0), np.minimum(rows, 0)):
        require_fits(one_sign.sum(-1, keepdims=True), dtype)
    return rows


def factors(rows: np.ndarray, dtype: str) -> np.ndarray:
    """The rows, if their products stay within the dtype in any order."""
    rows = rows if dtype in FLOATS else rows.astype(object)
    sizes = np.abs(np.where(rows == 0, 1, rows))
    largest = np.maximum(sizes, 1).prod(-1, keepdims=True)
    require_fits(largest, dtype)
    if dtype in FLOATS:
        smallest = np.minimum(sizes, 1).prod(-1, keepdims=True)
        require(
            (smallest >= float_limits(dtype).tiny) | (largest == 1), "an underflow may be scaled up again"
        )
    return rows


def _reduced_axes(rank: int, axis: _Axis, exclude: Any) -> tuple[int, ...]:
    if axis is None:
        require(not exclude, "there are no axes to exclude")
        return tuple(range(rank))
    named = normalize_axis_tuple(axis, rank)
    require(len(named), "an empty list may mean all axes or none")
    return tuple(each for each in range(rank) if each not in named) if exclude else named


def _kept_shape(x: np.ndarray, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(1 if each in axes else size for each, size in enumerate(x.shape))


def _reduce(fold: Fold, x: np.ndarray, dtype: str, axes: Sequence[int], keepdims: Any) -> np.ndarray:
    kept = [each for each in range(x.ndim) if each not in axes]
    shape = [x.shape[each] for each in kept]
    rows = x.transpose(*kept, *axes).reshape(math.prod(shape), math.prod(x.shape[each] for each in axes))
    return fold(rows, dtype).reshape(_kept_shape(x, axes) if keepdims else shape)


def _terms(x: np.ndarray, *_: np.ndarray, axis: _Axis, exclude: Any, **attrs: Any) -> int:
    return math.prod(x.shape[each] for each in _reduced_axes(x.ndim, axis, exclude))


def _draw_axes(site: Site, data: Operand, ordered: bool = False) -> dict[str, Any]:
    choices = site.choices
    attrs: dict[str, Any] = {"keepdims": draw_flag(site)}
    if data.rank and choices.chance(0.85):
        axes = choices.subset(range(data.rank), at_least=1)[: choices.pick((1, MAX_RANK))]
        axes = sorted(axes) if ordered else axes
        attrs["axis"] = tuple(each - data.rank * choices.chance(0.3) for each in axes)
        # Excluding every axis leaves nothing to fold, which deserves only a few draws.
        attrs["exclude"] = draw_flag(site) if len(axes) < data.rank or choices.chance(0.2) else None
    return attrs


def _reduction(
    name: str, fold: Fold, dtypes: Sequence[str], reach: float | None = None, **facts: Any
) -> Operator:
    def reference(
        x: np.ndarray,
        axis: _Axis = None,
        keepdims: Any = False,
        exclude: Any = False,
        *,
        dtypes: Sequence[str],
    ) -> Any:
        return _reduce(fold, x, dtypes[0], _reduced_axes(x.ndim, axis, exclude), keepdims)

    def draw(site: Site) -> Draft:
        data = site.tensor(low=-reach, high=reach) if reach and site.choices.chance(0.5) else site.tensor()
        return [data], _draw_axes(site, data)

    return Operator(name, reference, draw, dtypes, empty=True, **facts)


def _position(name: str, find: Callable[..., Any]) -> Operator:
    def reference(
        x: np.ndarray,
        axis: _Axis = None,
        keepdims: Any = False,
        exclude: Any = False,
        select_last_index: Any = False,
    ) -> Any:
        def fold(rows: np.ndarray, dtype: str) -> Any:
            return rows.shape[-1] - 1 - find(rows[:, ::-1], -1) if select_last_index else find(rows, -1)

        require(x.ndim, "a scalar has no index")
        axes = _reduced_axes(x.ndim, axis, exclude)
        require(list(axes) == sorted(axes), "the flat index may follow the list's order or the tensor's")
        return _reduce(fold, x, "", axes, keepdims)

    def draw(site: Site) -> Draft:
        data = site.tensor(rank=NOT_SCALAR)
        return [data], _draw_axes(site, data, ordered=True) | {"select_last_index": draw_flag(site)}

    return Operator(
        name,
        reference,
        draw,
        DTYPES,
        result_dtype=lambda dtypes, attrs: "int32",
        family=INDEX_FAMILY,
        weight=2,
        empty=True,
    )


def _mean(rows: np.ndarray, dtype: str) -> Any:
    require(rows.shape[-1], "nothing has no mean")
    return summands(rows, dtype).mean(-1)


def _variance(
    x: np.ndarray,
    mean: np.ndarray,
    axis: _Axis = None,
    keepdims: Any = False,
    exclude: Any = False,
    unbiased: Any = False,
    *,
    dtypes: Sequence[str],
) -> Any:
    def fold(squares: np.ndarray, dtype: str) -> Any:
        degrees = squares.shape[-1] - bool(unbiased)
        require(degrees > 0, "too few elements")
        return summands(squares, dtype).sum(-1) / degrees

    require(x.ndim, "a scalar has no variance")
    axes = _reduced_axes(x.ndim, axis, exclude)
    require(dtypes[0] == dtypes[1] and mean.shape == _kept_shape(x, axes), "the mean does not fit the data")
    return _reduce(fold, (x - mean) ** 2, dtypes[0], axes, keepdims)


def _draw_variance(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    attrs = _draw_axes(site, data) | {"unbiased": draw_flag(site)}
    axes = _reduced_axes(data.rank, attrs.get("axis"), attrs.get("exclude"))
    if site.choices.chance(0.3):
        return [data, site.tensor(data.dtype, shape=_kept_shape(data.array, axes))], attrs
    with np.errstate(all="ignore"):  # the data may hold infinities, and is then refused later
        return [data, site.given(data.array.mean(axes, np.float64, keepdims=True).astype(data.dtype))], attrs


def _spell_variance(data: str, mean: str, **attrs: Any) -> str:
    return python_call("relay.variance", data, **attrs, with_mean={"python": mean})


# Each step of the fold rounds once.
_ROUNDED: dict[str, Any] = {"rounding": 1, "terms": _terms}

SPECS = [
    _reduction("sum", lambda rows, dtype: summands(rows, dtype).sum(-1), NUMBERS, weight=2, **_ROUNDED),
    _reduction("prod", lambda rows, dtype: factors(rows, dtype).prod(-1), NUMBERS, reach=2, **_ROUNDED),
    # How a mean of integers rounds is open.
    _reduction("mean", _mean, FLOATS, **_ROUNDED),
    _reduction("max", lambda rows, dtype: rows.max(-1), DTYPES, family="max"),
    _reduction("min", lambda rows, dtype: rows.min(-1), DTYPES, family="max"),
    _reduction("all", lambda rows, dtype: rows.all(-1), BOOL, family="all"),
    _reduction("any", lambda rows, dtype: rows.any(-1), BOOL, family="all"),
    _position("argmax", np.argmax),
    _position("argmin", np.argmin),
    # Each term is also subtracted and squared.
    Operator("variance", _variance, _draw_variance, FLOATS, spell=_spell_variance, rounding=2, terms=_terms),
]
