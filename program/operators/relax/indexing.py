"""Operators that read or write a part of a tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR, checked_axis, draw_coordinates, index_dtype, integer_vector
from program.operators.relax.deriving import Base, adapted, alike, native, relay
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.slicing import draw_ranges, strided_slice
from program.operators.spec import require
from program.types import DTYPES, INTEGERS, SIGNED


def _require_an_axis(x: np.ndarray, _: np.ndarray, *, axis: int | None, **__: object) -> None:
    require(axis is not None or x.ndim == 1, "without an axis, the data has the wrong rank")


def _strided_slice(
    base: Base,
    x: np.ndarray,
    *,
    axes: Shape,
    begin: Shape,
    end: Shape,
    strides: Shape | None = None,
    assume_inbound: bool = False,
) -> Any:
    places = tuple(checked_axis(axis, x.ndim) for axis in axes)
    ranges = zip(begin, end, places, strict=True)
    is_inside = all(0 <= first <= last <= x.shape[axis] for first, last, axis in ranges)
    require(is_inside or not assume_inbound, "an index is out of range")
    return base(x, begin=begin, end=end, strides=strides or (1,) * len(axes), axes=places)


def _from_strided_slice(
    _: Site, x: Operand, begin: Shape, end: Shape, strides: Shape, axes: Shape | None, slice_mode: str
) -> Draft:
    require(slice_mode == "end", "Relax takes no sizes")
    steps = None if set(strides) == {1} else strides + (1,) * (len(begin) - len(strides))
    return [x], {"axes": axes or tuple(range(len(begin))), "begin": begin, "end": end, "strides": steps}


def _dynamic_slice(x: np.ndarray, *bounds: np.ndarray, dtypes: Sequence[str]) -> Any:
    require(set(dtypes[1:]) == {"int64"}, "the bounds are not int64")
    begin, end, strides = (integer_vector(vector, "int64") for vector in bounds)
    require(len(begin) == len(end) == len(strides) == x.ndim, "the bounds have the wrong rank")
    return strided_slice(x, begin, end, strides)


def _draw_dynamic_slice(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    bounds = draw_ranges(site, data.shape, "end")
    return [data, *(site.given(np.array(each, "int64")) for each in bounds)], {}


def _slice_scatter(
    base: Base,
    x: np.ndarray,
    part: np.ndarray,
    *,
    start: int,
    end: int,
    step: int,
    axis: int = 0,
    dtypes: Sequence[str],
) -> Any:
    place = checked_axis(axis, x.ndim)
    require(0 <= start < end <= x.shape[place] and step > 0, "only a forward slice inside is documented")
    bounds = ([0] * place + [start], [*x.shape[:place], end], [1] * place + [step])
    return base(x, part, *map(np.array, bounds), dtypes=[*dtypes, *["int32"] * 3])


def _draw_slice_scatter(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axis, step, shape = site.axis(data.rank), site.choices.weighted({1: 3, 2: 2, 3: 1}), list(data.shape)
    start = site.choices.integer(0, shape[axis] - 1)
    end = site.choices.integer(start + 1, shape[axis])
    shape[axis] = len(range(start, end, step))
    part = site.tensor(data.dtype, shape=tuple(shape))
    return [data, part], {"start": start, "end": end, "step": step, "axis": axis}


def _coordinates_last(site: Site, indices: Operand) -> Operand:
    return site.given(np.moveaxis(indices.array, 0, -1).astype("int64"))


def _gather_nd(
    base: Base, x: np.ndarray, indices: np.ndarray, *, batch_dims: int = 0, dtypes: Sequence[str]
) -> Any:
    require(dtypes[1] == "int64", "the indices are not int64")
    return base(x, np.moveaxis(indices, -1, 0), batch_dims=batch_dims)


def _from_gather_nd(site: Site, x: Operand, indices: Operand, batch_dims: int, **_: object) -> Draft:
    return [x, _coordinates_last(site, indices)], {"batch_dims": batch_dims}


def _index_tensor(
    base: Base, x: np.ndarray, indices: tuple[np.ndarray, ...], *, dtypes: Sequence[str]
) -> Any:
    require(isinstance(indices, tuple) and set(dtypes[1:]) <= set(SIGNED), "not a tuple of signed indices")
    return base((x, *indices))


def _scatter_nd(
    base: Base, x: np.ndarray, indices: np.ndarray, updates: np.ndarray, *, reduction: str = "update"
) -> Any:
    return base(x, np.moveaxis(indices, -1, 0), updates, mode=reduction)


def _from_scatter_nd(site: Site, x: Operand, indices: Operand, updates: Operand, mode: str) -> Draft:
    return [x, _coordinates_last(site, indices), updates], {"reduction": mode}


def _index_put(
    base: Base,
    x: np.ndarray,
    indices: tuple[np.ndarray, ...],
    values: np.ndarray,
    *,
    accumulate: bool = False,
    dtypes: Sequence[str],
) -> Any:
    require(isinstance(indices, tuple) and len(indices) == x.ndim, "not one index for each axis")
    require(set(dtypes[1:-1]) <= set(INTEGERS), "the indices are not integers")
    mode = "add" if accumulate else "update"
    return base(x, np.stack(indices), values, mode=mode, dtypes=[dtypes[0], dtypes[1], dtypes[-1]])


def _draw_index_put(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    accumulate = data.dtype != "bool" and site.choices.chance(0.5)
    shape = (site.choices.integer(1, min(4, data.array.size)),)
    coordinates = draw_coordinates(site, data.shape, shape, distinct=not accumulate)
    indices = [site.given(row) for row in coordinates.astype(index_dtype(site, max(data.shape)))]
    return [data, indices, site.tensor(data.dtype, shape=shape)], {"accumulate": accumulate}


def _nonzero(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    return relay("argwhere").reference(x, dtypes=dtypes).T


SPECS = [
    alike(
        "take", defaults={"mode": "fast"}, without=("batch_dims",), check=_require_an_axis, any_operands="all"
    ),
    adapted("strided_slice", "strided_slice", _strided_slice, _from_strided_slice),
    native("dynamic_strided_slice", _dynamic_slice, _draw_dynamic_slice, DTYPES, dynamic=True),
    adapted("slice_scatter", "strided_set", _slice_scatter, draw=_draw_slice_scatter),
    alike("gather", "gather_elements", defaults={"axis": 0}, any_operands="all"),
    adapted("gather_nd", "gather_nd", _gather_nd, _from_gather_nd),
    adapted(
        "index_tensor",
        "adv_index",
        _index_tensor,
        lambda _, tensors: ([tensors[0], tensors[1:]], {}),
    ),
    alike("scatter_elements"),
    adapted("scatter_nd", "scatter_nd", _scatter_nd, _from_scatter_nd),
    adapted("index_put", "scatter_nd", _index_put, draw=_draw_index_put),
    # Floats that differ by rounding alone may or may not be one element.
    native(
        "unique",
        lambda x: np.unique(x),
        lambda site: ([site.tensor(rank=NOT_SCALAR)], {}),
        INTEGERS,
        dynamic=True,
    ),
    native(
        "nonzero",
        _nonzero,
        relay("argwhere").draw,
        DTYPES,
        result_dtype=lambda *_: "int64",
        dynamic=True,
        open_axes=lambda *_: (1,),
        critical=relay("argwhere").critical,
    ),
]
