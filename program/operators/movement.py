"""Checks and draws that the operators which move, select or create elements have in common."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.site import MAX_RANK, Operand, Shape, Site
from program.operators.spec import require, require_fits
from program.types import INTEGERS

NOT_SCALAR = range(1, MAX_RANK + 1)
MATRICES = range(2, MAX_RANK + 1)
USUAL_INDEX_DTYPES = ("int32", "int64")
# A mutated size can ask for any amount of memory.
_MOST_ELEMENTS = 2**24


def checked_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    require(-rank <= axis < rank, "the axis is out of range")
    return axis % rank


def checked_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    checked = tuple(checked_axis(axis, rank) for axis in axes)
    require(len(set(checked)) == len(checked), "an axis is repeated")
    return checked


def checked_shape(sizes: Sequence[int], empty: bool = False) -> Shape:
    require(all(size >= (0 if empty else 1) for size in sizes), "a size is not positive")
    require(math.prod(sizes) <= _MOST_ELEMENTS, "too large to evaluate")
    return tuple(sizes)


def checked_indices(indices: np.ndarray, size: int) -> np.ndarray:
    require((indices >= 0) & (indices < size), "an index is out of range")
    return np.asarray(indices, np.int64)


def integer_vector(vector: np.ndarray, dtype: str) -> tuple[int, ...]:
    require(vector.ndim == 1 and dtype in INTEGERS, "not a vector of integers")
    return tuple(vector.tolist())


def require_same(dtypes: Sequence[str]) -> None:
    require(len(set(dtypes)) == 1, "the dtypes differ")


def converted(scalar: Any, dtype: str) -> np.ndarray:
    """A fill value as an element of this dtype. How a fraction becomes an integer is not documented."""
    require(np.ndim(scalar) == 0, "the fill value is not a scalar")
    value = np.asarray(scalar).item()
    if dtype == "bool":
        require(value in (0, 1), "not a truth value")
        return np.array(bool(value))
    require_fits(value, dtype)
    if dtype in INTEGERS:
        require(value == int(value), "not a whole number")
        return np.array(int(value), np.int64 if abs(value) < 2**63 else object)
    return np.array(float(value))


def either_end(site: Site, axis: int, rank: int) -> int:
    """This axis, sometimes counted from the end."""
    return axis - rank * site.choices.chance(0.3)


def index_dtype(site: Site, largest: int = 0, options: Sequence[str] = INTEGERS) -> str:
    fitting = (dtype for dtype in options if largest <= np.iinfo(dtype).max)
    return site.choices.weighted({dtype: 6 if dtype in USUAL_INDEX_DTYPES else 1 for dtype in fitting})


def draw_indices(site: Site, shape: Shape, size: int, options: Sequence[str] = INTEGERS) -> Operand:
    return site.tensor(index_dtype(site, options=options), shape=shape, low=0, high=size - 1)


def draw_coordinates(site: Site, sizes: Shape, shape: Shape, distinct: bool = False) -> np.ndarray:
    """A position within `sizes` for each element of `shape`. The first axis runs over the coordinates."""
    require(not distinct or math.prod(shape) <= math.prod(sizes), "too few positions")
    flat = site.choices.rng().choice(math.prod(sizes), math.prod(shape), replace=not distinct)
    return np.reshape(np.unravel_index(flat, sizes), (len(sizes), *shape))
