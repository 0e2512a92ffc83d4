"""Sparse matrices: compressed rows of elements or of blocks, as in SciPy, and lists of coordinates."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators import shapes
from program.operators.dense import matrix_product
from program.operators.movement import (
    USUAL_INDEX_DTYPES,
    checked_indices,
    checked_shape,
    draw_coordinates,
    require_same,
)
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, python_call, require
from program.types import FLOATS

_Tensors = tuple[np.ndarray, ...]


def _positions(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> _Tensors:
    """The row and the column of each stored value."""
    require(starts.ndim == 1 and starts[0] == 0 and columns.shape == values.shape[:1], "not compressed rows")
    require(starts[-1] == len(values) and (np.diff(starts) >= 0).all(), "the rows do not hold the values")
    rows, columns = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), checked_indices(columns, width)
    require(np.diff(rows * width + columns) > 0, "the columns are repeated or out of order")
    return rows, columns


def _require_dtypes(dtypes: Sequence[str]) -> None:
    require(
        len(set(dtypes[:-2])) == 1 and set(dtypes[-2:]) == {"int32"}, "mixed dtypes, or not int32 indices"
    )


def _as_dense(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    blocks = values[:, None, None] if values.ndim == 1 else values
    _, tall, wide = blocks.shape
    dense = np.zeros((len(starts) - 1, width // wide, tall, wide))
    dense[_positions(blocks, columns, starts, width // wide)] = blocks
    return dense.swapaxes(1, 2).reshape((len(starts) - 1) * tall, width)


def _draw_compressed(site: Site, dtype: str, rows: int, width: int, block: Shape = ()) -> list[Operand]:
    require(rows * width > 0, "nothing can be stored")
    stored = site.choices.rng().random((rows, width)) < site.choices.pick((0.3, 0.7))
    stored.flat[site.choices.integer(0, stored.size - 1)] = True
    columns, starts = stored.nonzero()[1], np.append(0, stored.sum(1).cumsum())
    values = site.tensor(dtype, shape=(len(columns), *block))
    return [values, site.given(columns.astype("int32")), site.given(starts.astype("int32"))]


def _sparse_dense(x: np.ndarray, *sparse: np.ndarray, sparse_lhs: bool = False, dtypes: Sequence[str]) -> Any:
    _require_dtypes(dtypes)
    (_, width), (values, columns, starts) = x.shape, sparse
    product = matrix_product(x, _as_dense(values, columns, starts, width).T, dtypes, "")
    return product.T if sparse_lhs else product


def _draw_sparse_dense(site: Site) -> Draft:
    choices, data = site.choices, site.tensor(rank=2)
    width, rows = data.shape[1], choices.integer(1, 5)
    wide = choices.pick([each for each in (1, 2, 3, 4) if width % each == 0]) if choices.chance(0.5) else 0
    block = (choices.pick((1, 2, 3, 4, 8)), wide) if wide else ()
    sparse = _draw_compressed(site, data.dtype, rows, width // (wide or 1), block)
    return [data, *sparse], {"sparse_lhs": choices.chance(0.4)}


def _sparse_add(
    x: np.ndarray, values: np.ndarray, columns: np.ndarray, starts: np.ndarray, *, dtypes: Sequence[str]
) -> np.ndarray:
    _require_dtypes(dtypes)
    require(x.ndim == 2 and values.ndim == 1 and len(starts) == len(x) + 1, "the shapes differ")
    return x + _as_dense(values, columns, starts, x.shape[1])


def _draw_sparse_add(site: Site) -> Draft:
    data = site.tensor(rank=2)
    return [data, *_draw_compressed(site, data.dtype, data.shape[0], data.shape[1])], {}


def _sparse_transpose(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, *, dtypes: Sequence[str]
) -> _Tensors:
    """The matrix is square."""
    _require_dtypes(dtypes)
    require(values.ndim == 1, "blocks are not documented")
    rows, columns = _positions(values, columns, starts, len(starts) - 1)
    order = np.lexsort((rows, columns))
    return values[order], rows[order], np.searchsorted(columns[order], np.arange(len(starts)))


def _draw_sparse_transpose(site: Site) -> Draft:
    size = site.choices.integer(1, 6)
    return _draw_compressed(site, site.dtype(FLOATS), size, size), {}


def _spell_compressed(name: str, *operands: str, **attrs: Any) -> str:
    return python_call(f"relay.nn.{name}", *operands[:-3], f"[{', '.join(operands[-3:])}]", **attrs)


def _flat_positions(coordinates: np.ndarray, shape: np.ndarray) -> np.ndarray:
    require(coordinates.ndim == 2 and coordinates.size > 0 and shape.ndim == 1, "wrong rank")
    return np.asarray(np.ravel_multi_index(tuple(coordinates.T), checked_shape(shape.tolist())))


def _draw_listed(site: Site, least_rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct coordinates in row-major order, and the shape that they lie in."""
    shape, dtype = site.shape(range(least_rank, 4)), site.dtype(USUAL_INDEX_DTYPES)
    count = site.choices.integer(1, min(math.prod(checked_shape(shape)), 8))
    coordinates = draw_coordinates(site, shape, (count,), distinct=True)
    return np.array(sorted(coordinates.T.tolist()), dtype), np.array(shape, dtype)


def _fill_empty_rows(
    coordinates: np.ndarray,
    values: np.ndarray,
    shape: np.ndarray,
    default: np.ndarray,
    *,
    dtypes: Sequence[str],
) -> _Tensors:
    require(set(dtypes) <= set(USUAL_INDEX_DTYPES), "every field of the result is typed int64")
    require(np.diff(_flat_positions(coordinates, shape)) > 0, "not in row-major order")
    require(values.shape == coordinates.shape[:1] and default.shape == (1,), "the shapes differ")
    empty = ~np.isin(np.arange(shape[0]), coordinates[:, 0])
    added = np.outer(np.flatnonzero(empty), np.arange(len(shape)) == 0)
    coordinates, values = np.vstack([coordinates, added]), np.append(values, default.repeat(len(added)))
    order = coordinates[:, 0].argsort(kind="stable")
    return coordinates[order], values[order], empty.astype(np.int64)


def _draw_fill_empty_rows(site: Site) -> Draft:
    coordinates, shape = _draw_listed(site, least_rank=2)
    values = site.tensor(shape=coordinates.shape[:1])
    return [site.given(coordinates), values, site.given(shape), site.tensor(values.dtype, shape=(1,))], {}


def _sparse_reshape(
    coordinates: np.ndarray, old: np.ndarray, new: np.ndarray, *, dtypes: Sequence[str]
) -> _Tensors:
    require_same(dtypes)
    positions = _flat_positions(coordinates, old)
    require(new.ndim == 1 and ((new > 0) | (new == shapes.INFER)).all(), "not a shape")
    shape = np.broadcast_to(0, math.prod(old.tolist())).reshape(new.tolist()).shape
    return np.column_stack(np.unravel_index(positions, shape)), np.array(shape)


def _draw_sparse_reshape(site: Site) -> Draft:
    coordinates, old = _draw_listed(site, least_rank=1)
    new = np.array(shapes.draw_factors(site, int(old.prod()), least_rank=1), old.dtype)
    if site.choices.chance(0.5):
        new[site.choices.integer(0, len(new) - 1)] = shapes.INFER
    return [*map(site.given, (coordinates, old, new))], {}


SPECS = [
    Operator(
        "nn.sparse_dense",
        _sparse_dense,
        _draw_sparse_dense,
        FLOATS,
        spell=partial(_spell_compressed, "sparse_dense"),
        rounding=1,
        terms=lambda x, *_, **__: x.shape[1],
    ),
    Operator(
        "nn.sparse_add",
        _sparse_add,
        _draw_sparse_add,
        FLOATS,
        spell=partial(_spell_compressed, "sparse_add"),
        rounding=1,
    ),
    Operator(
        "nn.sparse_transpose",
        _sparse_transpose,
        _draw_sparse_transpose,
        FLOATS,
        result_dtype=lambda dtypes, _: tuple(dtypes),
        spell=lambda *operands: _spell_compressed("sparse_transpose", *operands) + ".astuple()",
    ),
    Operator(
        "sparse_fill_empty_rows",
        _fill_empty_rows,
        _draw_fill_empty_rows,
        USUAL_INDEX_DTYPES,
        data=1,
        result_dtype=lambda *_: "int64",
        # `relay.sparse_fill_empty_rows` would put casts around each field.
        spell=partial(python_call, "relay.op._make.sparse_fill_empty_rows"),
        dynamic=True,
        open_axes=lambda *_: (0,),
    ),
    Operator(
        "sparse_reshape",
        _sparse_reshape,
        _draw_sparse_reshape,
        USUAL_INDEX_DTYPES,
        spell=lambda *operands: python_call("relay.sparse_reshape", *operands) + ".astuple()",
    ),
]
