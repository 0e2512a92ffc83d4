"""Operators whose result has a shape that is known only at run time.

The Python API builds the static operator from a constant shape, so the draws never make one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from program.operators import creation, repeating, shapes, slicing
from program.operators.movement import (
    NOT_SCALAR,
    USUAL_INDEX_DTYPES,
    integer_vector,
)
from program.operators.site import Draft, Site
from program.operators.spec import Operator, literal, python_call, require
from program.types import DTYPES


def _sizes(vector: np.ndarray, dtype: str) -> tuple[int, ...]:
    require(dtype in USUAL_INDEX_DTYPES and vector.size > 0, "not a vector of int32 or int64")
    return integer_vector(vector, dtype)


def _reshape(
    data: np.ndarray,
    sizes: np.ndarray,
    newshape: tuple[()] = (),
    allowzero: bool = False,
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    entries = _sizes(sizes, dtypes[1])
    require(not newshape and not {shapes.COPY_REST, shapes.SPLIT} & set(entries), "only for a static shape")
    return shapes.reshape(data, entries, allowzero)


def _draw_reshape(site: Site) -> Draft:
    data = site.tensor()
    if data.rank and site.choices.chance(0.25):
        entries = shapes.draw_newshape(site, data.shape, (shapes.COPY, shapes.MERGE)) or (1,)
        return [data, site.runtime_shape(entries)], {}
    sizes = site.runtime_shape(shapes.draw_factors(site, data.array.size, least_rank=1))
    return [data, sizes], {"allowzero": site.choices.chance(0.2)}


def _broadcast_to(data: np.ndarray, sizes: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    return repeating.broadcast_to(data, _sizes(sizes, dtypes[1]))


def _draw_broadcast_to(site: Site) -> Draft:
    data = site.tensor()
    return [data, site.runtime_shape(repeating.draw_wider(site, data.shape, least_rank=1))], {}


def _tile(data: np.ndarray, counts: np.ndarray, reps: tuple[()] = (), *, dtypes: Sequence[str]) -> np.ndarray:
    require(not reps, "only for static counts")
    return repeating.tile(data, _sizes(counts, dtypes[1]))


def _draw_tile(site: Site) -> Draft:
    data = site.tensor()
    return [data, site.runtime_shape(repeating.draw_reps(site, data.rank))], {}


def _full(fill: np.ndarray, sizes: np.ndarray, dtype: str = "", *, dtypes: Sequence[str]) -> np.ndarray:
    return creation.full(fill, _sizes(sizes, dtypes[1]), dtype, dtypes=dtypes)


def _draw_full(site: Site) -> Draft:
    fill, dtype = creation.draw_typed_fill(site)
    return [fill, site.runtime_shape(site.shape(NOT_SCALAR))], {"dtype": dtype}


def _zeros(sizes: np.ndarray, dtype: str, *, dtypes: Sequence[str]) -> np.ndarray:
    return creation.zeros(_sizes(sizes, dtypes[0]), dtype)


def _ones(sizes: np.ndarray, dtype: str, *, dtypes: Sequence[str]) -> np.ndarray:
    return creation.ones(_sizes(sizes, dtypes[0]), dtype)


def _draw_blank(site: Site) -> Draft:
    return [site.runtime_shape(site.shape(NOT_SCALAR))], {"dtype": site.dtype(DTYPES)}


def _strided_slice(
    data: np.ndarray, *bounds: np.ndarray, slice_mode: str = "end", dtypes: Sequence[str]
) -> np.ndarray:
    begin, end, strides = map(_sizes, bounds, dtypes[1:], strict=True)
    require(len(begin) == len(strides), "the lengths differ")
    for first, size in zip(begin, data.shape, strict=False):
        require(0 <= first <= size, "the Python API brings `begin` into this range before the call")
    return slicing.strided_slice(data, begin, end, strides, slice_mode=slice_mode)


def _draw_strided_slice(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    slice_mode, dtype = "size" if site.choices.chance(0.25) else "end", site.choices.pick(USUAL_INDEX_DTYPES)
    bounds = (np.array(each, dtype) for each in slicing.draw_ranges(site, data.shape, slice_mode))
    return [data, *map(site.given, bounds)], {"slice_mode": slice_mode}


def _spell_strided_slice(*operands: str, slice_mode: str = "end") -> str:
    # `relay.strided_slice` would put further calls around `begin`.
    return python_call("relay.op.dyn._make.strided_slice", *operands, literal(slice_mode))


def _dynamic(
    name: str, reference: Callable[..., Any], draw: Callable[[Site], Draft], family: str = ""
) -> Operator:
    def spell(*operands: str, **attrs: Any) -> str:
        # The Call node keeps the static operator's shape attribute, empty.
        return python_call(
            f"relay.{name}", *operands, **{key: attrs[key] for key in attrs if attrs[key] != ()}
        )

    return Operator(f"dyn.{name}", reference, draw, DTYPES, spell=spell, family=family, dynamic=True)


SPECS = [
    _dynamic("reshape", _reshape, _draw_reshape),
    _dynamic("broadcast_to", _broadcast_to, _draw_broadcast_to),
    _dynamic("tile", _tile, _draw_tile),
    _dynamic("full", _full, _draw_full),
    _dynamic("zeros", _zeros, _draw_blank, family="dyn.full"),
    _dynamic("ones", _ones, _draw_blank, family="dyn.full"),
    Operator(
        "dyn.strided_slice",
        _strided_slice,
        _draw_strided_slice,
        DTYPES,
        spell=_spell_strided_slice,
        dynamic=True,
    ),
]
