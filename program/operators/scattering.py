"""Operators that write at positions which an operand holds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.indexing import draw_index_shape, positions_along, positions_in
from program.operators.movement import (
    NOT_SCALAR,
    checked_shape,
    draw_coordinates,
    draw_indices,
    index_dtype,
    require_same,
)
from program.operators.site import MAX_RANK, Draft, Operand, Shape, Site
from program.operators.spec import Operator, literal, python_call, require, require_fits
from program.types import DTYPES, FLOATS, INTEGERS, SIGNED, float_limits

_COMBINATIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def _scatter(
    data: np.ndarray, positions: tuple[np.ndarray, ...], updates: np.ndarray, mode: str, dtype: str
) -> np.ndarray:
    targets = np.arange(data.size).reshape(data.shape)[positions]
    require(targets.shape == updates.shape, "the updates have another shape")
    require(dtype != "bool" or mode == "update", "no arithmetic on booleans")
    wide = object if dtype in INTEGERS else data.dtype
    result, targets, values = data.astype(wide).ravel(), targets.ravel(), updates.astype(wide).ravel()
    if mode in _COMBINATIONS:
        _require_any_order(result, targets, values, mode, dtype)
        _COMBINATIONS[mode].at(result, targets, values)
    else:
        require(len(np.unique(targets)) == len(targets), "the order of writes is open")
        require(mode == "update" or (mode == "mean" and dtype in FLOATS), "no such mode for this dtype")
        result[targets] = values if mode == "update" else (result[targets] + values) / 2
    return result.reshape(data.shape)


def _require_any_order(
    data: np.ndarray, targets: np.ndarray, values: np.ndarray, mode: str, dtype: str
) -> None:
    """Refuse a sum or a product that overflows or underflows on the way in some order."""

    def accumulated(select: Any) -> np.ndarray:
        result = select(data)
        _COMBINATIONS[mode].at(result, targets, select(values))
        return result

    if mode == "add":
        require_fits(accumulated(lambda terms: np.maximum(terms, 0)), dtype)
        require_fits(accumulated(lambda terms: np.minimum(terms, 0)), dtype)
    elif mode == "mul":
        require_fits(accumulated(lambda factors: np.maximum(np.abs(factors), 1)), dtype)
        if dtype in FLOATS:
            least = accumulated(lambda factors: np.where(factors == 0, 1, np.minimum(np.abs(factors), 1)))
            require(least >= float_limits(dtype).tiny, "underflow")


def _scatter_elements(
    data: np.ndarray,
    indices: np.ndarray,
    updates: np.ndarray,
    axis: int = 0,
    reduction: str = "update",
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same(dtypes[::2])
    require(dtypes[1] in INTEGERS, "the indices are not integers")
    return _scatter(data, positions_along(data.shape, indices, axis), updates, reduction, dtypes[0])


def _draw_mode(site: Site, data: Operand, *others: str) -> str:
    return (
        "update" if data.dtype == "bool" else site.choices.pick(("update", "update", *_COMBINATIONS, *others))
    )


def _draw_updates(site: Site, data: Operand, shape: Shape, mode: str) -> Operand:
    reach = {"add": 9, "mul": 2}.get(mode)
    return site.tensor(data.dtype, shape=shape, low=reach and -reach, high=reach)


def _draw_scatter_elements(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axis = site.axis(data.rank)
    size, mode = data.shape[axis], _draw_mode(site, data, *["mean"] * (data.dtype in FLOATS))
    count = site.choices.integer(1, size) if site.choices.chance(0.5) else size
    orders = site.choices.rng().random(data.shape).argsort(axis).take(range(count), axis)
    if mode in _COMBINATIONS:
        indices = draw_indices(site, orders.shape, size)
    else:
        indices = site.given(orders.astype(index_dtype(site, size)))
    return [data, indices, _draw_updates(site, data, indices.shape, mode)], {"axis": axis, "reduction": mode}


def _scatter_nd(
    data: np.ndarray, indices: np.ndarray, updates: np.ndarray, mode: str = "update", *, dtypes: Sequence[str]
) -> np.ndarray:
    require_same(dtypes[::2])
    require(dtypes[1] in INTEGERS, "the indices are not integers")
    require(mode != "mean", "no such mode")
    return _scatter(data, positions_in(data.shape, indices), updates, mode, dtypes[0])


def _draw_scatter_nd(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    depth, mode = site.choices.integer(1, data.rank), _draw_mode(site, data)
    sizes, shape = data.shape[:depth], draw_index_shape(site, MAX_RANK - data.rank + depth)
    while mode == "update" and math.prod(shape) > math.prod(sizes):
        shape = shape[1:]
    coordinates = draw_coordinates(site, sizes, shape, distinct=mode == "update")
    indices = site.given(coordinates.astype(index_dtype(site, max(sizes))))
    return [data, indices, _draw_updates(site, data, shape + data.shape[depth:], mode)], {"mode": mode}


def _sparse_to_dense(
    indices: np.ndarray,
    values: np.ndarray,
    default: np.ndarray,
    output_shape: Shape,
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same(dtypes[1:])
    require(dtypes[0] in SIGNED and indices.ndim <= 2, "not signed indices of rank 2 or less")
    require(default.ndim == 0, "the default is not a scalar")
    coordinates = indices.T if indices.ndim == 2 else indices[None]
    require(len(coordinates) == len(output_shape), "the indices have another rank")
    dense = np.full(checked_shape(output_shape), default)
    return _scatter(dense, positions_in(output_shape, coordinates), values, "update", dtypes[1])


def _draw_sparse_to_dense(site: Site) -> Draft:
    values = site.tensor(rank=range(2))
    rank = site.choices.integer(1, 4) if values.rank else 1
    *leading, last = site.shape(rank)
    shape = (*leading, max(last, math.ceil(values.array.size / math.prod(leading))))
    coordinates = draw_coordinates(site, shape, values.shape, distinct=True)
    flat = rank == 1 and (not values.rank or site.choices.chance(0.7))
    indices = np.asarray(coordinates[0] if flat else coordinates.T, index_dtype(site, max(shape), SIGNED))
    operands = [site.given(indices.copy()), values, site.tensor(values.dtype, shape=())]
    return operands, {"output_shape": shape}


SPECS = [
    Operator(
        "scatter_elements",
        _scatter_elements,
        _draw_scatter_elements,
        DTYPES,
        rounding=1,
        terms=lambda data, indices, updates, axis, **_: 1 + indices.shape[axis],
    ),
    Operator(
        "scatter_nd",
        _scatter_nd,
        _draw_scatter_nd,
        DTYPES,
        rounding=1,
        terms=lambda data, indices, updates, **_: 1 + indices.size // len(indices),
    ),
    Operator(
        "sparse_to_dense",
        _sparse_to_dense,
        _draw_sparse_to_dense,
        DTYPES,
        data=1,
        spell=lambda indices, values, default, output_shape: python_call(
            "relay.sparse_to_dense", indices, literal(output_shape), values, default
        ),
    ),
]
