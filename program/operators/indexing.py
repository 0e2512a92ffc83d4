"""Operators that read at positions which an operand holds."""

import math
from collections.abc import Sequence

import numpy as np

from program.operators.joining import require_tuple, spell_on_tuple
from program.operators.movement import (
    NOT_SCALAR,
    checked_axis,
    checked_indices,
    checked_shape,
    draw_coordinates,
    draw_indices,
    either_end,
    index_dtype,
    integer_vector,
)
from program.operators.site import MAX_RANK, Draft, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import DTYPES, INTEGERS, SIGNED


def draw_index_shape(site: Site, most_rank: int) -> Shape:
    return tuple(min(size, 4) for size in site.shape(range(min(most_rank, 3) + 1)))


def _take(
    data: np.ndarray,
    indices: np.ndarray,
    axis: int | None = None,
    batch_dims: int = 0,
    mode: str = "clip",
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(dtypes[1] in INTEGERS, "the indices are not integers")
    data, axis = (data.reshape(-1), 0) if axis is None else (data, checked_axis(axis, data.ndim))
    batch, size = data.shape[:batch_dims], data.shape[axis]
    require(0 <= batch_dims <= axis and indices.shape[:batch_dims] == batch, "the batches differ")
    require(size > 0, "there is nothing to take")
    shape = checked_shape(data.shape[:axis] + indices.shape[batch_dims:] + data.shape[axis + 1 :], empty=True)
    if 0 in shape:
        return np.zeros(shape, data.dtype)
    rows = indices.reshape(math.prod(batch), 1, -1, 1)
    inside = {"clip": rows.clip(0, size - 1), "wrap": rows % size, "fast": rows}[mode]
    grouped = data.reshape(len(rows), math.prod(data.shape[batch_dims:axis]), size, -1)
    return np.take_along_axis(grouped, checked_indices(inside, size), 2).reshape(shape)


def _draw_take(site: Site) -> Draft:
    data = site.tensor()
    mode = site.choices.pick(("clip", "wrap", "fast"))
    if data.rank and site.choices.chance(0.75):
        axis = site.choices.integer(0, data.rank - 1)
        batch_dims = site.choices.integer(0, axis) * site.choices.chance(0.5)
        size = data.shape[axis]
        shape = data.shape[:batch_dims] + draw_index_shape(site, MAX_RANK + 1 - data.rank)
        attrs = {"axis": either_end(site, axis, data.rank), "batch_dims": batch_dims}
    else:
        size, shape, attrs = data.array.size, draw_index_shape(site, MAX_RANK), {}
    if mode == "fast" or site.choices.chance(0.3):
        indices = draw_indices(site, shape, size)
    else:
        indices = site.tensor(index_dtype(site), shape=shape, low=-2 * size, high=3 * size)
    return [data, indices], {**attrs, "mode": mode}


def positions_along(shape: Shape, indices: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    """For each index, its own position with the coordinate at `axis` replaced by the index."""
    axis = checked_axis(axis, len(shape))
    require(indices.shape == (*shape[:axis], indices.shape[axis], *shape[axis + 1 :]), "the shapes differ")
    positions: list[np.ndarray] = list(np.indices(indices.shape, sparse=True))
    positions[axis] = checked_indices(indices, shape[axis])
    return tuple(positions)


def positions_in(sizes: Shape, coordinates: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first axis of `coordinates` runs over the leading axes of a tensor with these sizes."""
    require(0 < len(coordinates) <= len(sizes), "too many coordinates")
    return tuple(map(checked_indices, coordinates, sizes, strict=False))


def _gather(data: np.ndarray, indices: np.ndarray, axis: int, *, dtypes: Sequence[str]) -> np.ndarray:
    require(dtypes[1] in SIGNED, "the indices are not signed integers")
    return data[positions_along(data.shape, indices, axis)]


def _draw_gather(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axis, shape = site.axis(data.rank), list(data.shape)
    shape[axis] = site.dimension()
    return [data, draw_indices(site, tuple(shape), data.shape[axis], SIGNED)], {"axis": axis}


def _gather_nd(
    data: np.ndarray,
    indices: np.ndarray,
    batch_dims: int = 0,
    index_rank: int | None = None,
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(dtypes[1] in INTEGERS, "the indices are not integers")
    require(index_rank in (None, len(indices)), "the indices have another rank")
    shape = indices.shape[1:]
    require(batch_dims >= 0 and shape[:batch_dims] == data.shape[:batch_dims], "the batches differ")
    checked_shape(shape + data.shape[batch_dims + len(indices) :])
    return data[(*np.indices(shape)[:batch_dims], *positions_in(data.shape[batch_dims:], indices))]


def _draw_gather_nd(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    batch_dims = site.choices.integer(0, data.rank - 1) * site.choices.chance(0.4)
    sizes = data.shape[batch_dims : site.choices.integer(batch_dims + 1, data.rank)]
    shape = data.shape[:batch_dims] + draw_index_shape(site, MAX_RANK - data.rank)
    indices = site.given(draw_coordinates(site, sizes, shape).astype(index_dtype(site, max(sizes))))
    index_rank = len(sizes) if site.choices.chance(0.3) else None
    return [data, indices], {"batch_dims": batch_dims, "index_rank": index_rank}


def _adv_index(tensors: tuple[np.ndarray, ...], *, dtypes: Sequence[str]) -> np.ndarray:
    require_tuple(tensors)
    data, *indices = tensors
    require(0 < len(indices) <= data.ndim and set(dtypes[1:]) <= set(INTEGERS), "not integer indices")
    checked_shape(np.broadcast_shapes(*(each.shape for each in indices)) + data.shape[len(indices) :])
    # The operator is documented as NumPy's indexing, where negative indices count from the end.
    wrapped = (np.where(each < 0, each + size, each) for each, size in zip(indices, data.shape, strict=False))
    return data[tuple(map(checked_indices, wrapped, data.shape, strict=False))]


def _draw_adv_index(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    sizes = data.shape[: site.choices.integer(1, data.rank)]
    shape = draw_index_shape(site, MAX_RANK - data.rank + len(sizes))
    dtype, negative = index_dtype(site), site.choices.chance(0.15)
    indices = [
        site.tensor(dtype, shape=site.broadcastable(shape, grow=False), low=-size * negative, high=size - 1)
        for size in sizes
    ]
    return [[data, *indices]], {}


def _unravel_index(indices: np.ndarray, shape: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    sizes = checked_shape(integer_vector(shape, dtypes[1]))
    require(indices.ndim <= 1 and len(sizes) > 0, "not a flat index or a vector of them")
    return np.array(np.unravel_index(checked_indices(indices, math.prod(sizes)), sizes))


def _draw_unravel_index(site: Site) -> Draft:
    sizes = site.shape(NOT_SCALAR)
    indices = draw_indices(site, site.shape(range(2)), math.prod(sizes))
    dtype = index_dtype(site) if site.choices.chance(0.2) else indices.dtype
    require_fits(sizes, dtype)
    return [indices, site.given(np.array(sizes, dtype))], {}


def _invert_permutation(data: np.ndarray) -> np.ndarray:
    require(data.ndim == 1 and sorted(data.tolist()) == list(range(data.size)), "not a permutation")
    return data.argsort()


def _draw_invert_permutation(site: Site) -> Draft:
    permutation = site.choices.rng().permutation(site.dimension())
    return [site.given(permutation.astype(site.dtype(INTEGERS)))], {}


SPECS = [
    Operator("take", _take, _draw_take, DTYPES, weight=2, empty=True),
    Operator(
        "gather",
        _gather,
        _draw_gather,
        DTYPES,
        spell=lambda data, indices, axis: python_call("relay.gather", data, str(axis), indices),
    ),
    Operator("gather_nd", _gather_nd, _draw_gather_nd, DTYPES),
    Operator(
        "adv_index",
        _adv_index,
        _draw_adv_index,
        DTYPES,
        spell=lambda tensors: spell_on_tuple("adv_index", tensors),
    ),
    Operator("unravel_index", _unravel_index, _draw_unravel_index, INTEGERS),
    Operator("invert_permutation", _invert_permutation, _draw_invert_permutation, INTEGERS),
]
