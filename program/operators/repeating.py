"""Operators that repeat elements, and the sums that undo a broadcast."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from program.operators.movement import (
    NOT_SCALAR,
    USUAL_INDEX_DTYPES,
    checked_axis,
    checked_shape,
    integer_vector,
    require_same,
)
from program.operators.site import MAX_RANK, Draft, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import DTYPES, NUMBERS


def broadcast_to(data: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    require(data.ndim <= len(shape), "the rank shrinks")
    return np.broadcast_to(data, checked_shape(shape, empty=True))


def _broadcast_to_like(data: np.ndarray, like: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    require_same(dtypes)
    return broadcast_to(data, like.shape)


def draw_wider(site: Site, shape: Shape, least_rank: int = 0) -> Shape:
    """A shape that this one broadcasts to."""
    added = max(min(site.choices.integer(0, 2), MAX_RANK - len(shape)), least_rank - len(shape))
    grown = (site.dimension() if size == 1 and site.choices.chance(0.7) else size for size in shape)
    return (*(site.choices.integer(1, 3) for _ in range(added)), *grown)


def _draw_broadcast_to(site: Site) -> Draft:
    data = site.tensor()
    return [data], {"shape": draw_wider(site, data.shape)}


def _draw_broadcast_to_like(site: Site) -> Draft:
    data = site.tensor()
    return [data, site.tensor(data.dtype, shape=draw_wider(site, data.shape))], {}


def _collapse_sum(data: np.ndarray, shape: Shape, dtype: str) -> np.ndarray:
    require(np.broadcast_shapes(shape, data.shape) == data.shape, "the shape does not broadcast to the data")
    padded = (1,) * (data.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    # No order of summation may overflow.
    for terms in (np.where(data > 0, data, 0), np.where(data < 0, data, 0)):
        require_fits(terms.sum(axes, keepdims=True), dtype)
    return np.reshape(data.sum(axes, keepdims=True), shape)


def _collapse_sum_like(data: np.ndarray, like: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    require_same(dtypes)
    return _collapse_sum(data, like.shape, dtypes[0])


def _collapse_sum_to(
    data: np.ndarray, sizes: np.ndarray, shape: Shape | None = None, *, dtypes: Sequence[str]
) -> np.ndarray:
    target = checked_shape(integer_vector(sizes, dtypes[1]))
    require(shape in (None, target), "the attribute is a copy of the operand")
    return _collapse_sum(data, target, dtypes[0])


def _draw_narrower(site: Site, shape: Shape, least_rank: int) -> Shape:
    kept = shape[site.choices.integer(0, len(shape) - least_rank) :]
    return tuple(1 if site.choices.chance(0.4) else size for size in kept)


def _draw_collapse_sum_like(site: Site) -> Draft:
    data = site.tensor()
    return [data, site.tensor(data.dtype, shape=_draw_narrower(site, data.shape, 0))], {}


def _draw_collapse_sum_to(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    sizes = np.array(_draw_narrower(site, data.shape, 1), site.choices.pick(USUAL_INDEX_DTYPES))
    return [data, site.constant(sizes)], {}


def tile(data: np.ndarray, reps: Sequence[int]) -> np.ndarray:
    checked_shape((max(data.size, 1), *reps))
    return np.tile(data, reps)


def draw_reps(site: Site, rank: int) -> Shape:
    count = site.choices.integer(1, min(rank + 2, MAX_RANK))
    return tuple(site.choices.weighted({1: 3, 2: 3, 3: 1}) for _ in range(count))


def _draw_tile(site: Site) -> Draft:
    data = site.tensor()
    return [data], {"reps": draw_reps(site, data.rank)}


def _repeat(data: np.ndarray, repeats: int, axis: int) -> np.ndarray:
    checked_shape((max(data.size, 1), repeats))
    return data.repeat(repeats, checked_axis(axis, data.ndim))


def _draw_repeat(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return [data], {"repeats": site.choices.integer(1, 4), "axis": site.axis(data.rank)}


def _sliding_window(data: np.ndarray, axis: int, window_shape: Shape, strides: Shape) -> np.ndarray:
    require(0 <= axis < data.ndim, "the axis is out of range")
    require(len(window_shape) == len(strides) == data.ndim - axis, "one size and stride for each axis")
    windows = sliding_window_view(data, checked_shape(window_shape), tuple(range(axis, data.ndim)))
    steps = itertools.chain([1] * axis, checked_shape(strides))
    strided = windows[tuple(slice(None, None, step) for step in steps)]
    checked_shape(strided.shape)
    return strided


def _draw_sliding_window(site: Site) -> Draft:
    data = site.tensor(rank=range(1, MAX_RANK))
    axis = data.rank - site.choices.integer(1, min(data.rank, MAX_RANK - data.rank))
    window_shape = tuple(site.choices.integer(1, size) for size in data.shape[axis:])
    strides = tuple(site.choices.integer(1, 3) for _ in window_shape)
    return [data], {"axis": axis, "window_shape": window_shape, "strides": strides}


SPECS = [
    Operator("broadcast_to", broadcast_to, _draw_broadcast_to, DTYPES, empty=True),
    Operator(
        "broadcast_to_like",
        _broadcast_to_like,
        _draw_broadcast_to_like,
        DTYPES,
        family="broadcast_to",
        empty=True,
    ),
    Operator(
        "collapse_sum_like",
        _collapse_sum_like,
        _draw_collapse_sum_like,
        NUMBERS,
        rounding=1,
        terms=lambda data, like, **_: data.size // max(like.size, 1),
        empty=True,
    ),
    Operator(
        "collapse_sum_to",
        _collapse_sum_to,
        _draw_collapse_sum_to,
        NUMBERS,
        spell=lambda data, sizes, **_: python_call("relay.collapse_sum_to", data, sizes),
        family="collapse_sum_like",
        rounding=1,
        terms=lambda data, sizes, **_: data.size // sizes.prod(),
    ),
    Operator("tile", tile, _draw_tile, DTYPES, empty=True),
    Operator("repeat", _repeat, _draw_repeat, DTYPES, empty=True),
    Operator("sliding_window", _sliding_window, _draw_sliding_window, DTYPES),
]
