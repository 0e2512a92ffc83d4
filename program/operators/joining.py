"""Operators that take a tuple of tensors or give one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import (
    NOT_SCALAR,
    checked_axis,
    checked_shape,
    require_same,
)
from program.operators.site import MAX_RANK, Draft, Site
from program.operators.spec import Operator, literal, python_call, require
from program.types import DTYPES

_Tensors = tuple[np.ndarray, ...]


def spell_on_tuple(name: str, operand: str, unwrap: str = "", **attrs: Any) -> str:
    """Spell a function of the Python API that wants a list. Only its FFI takes any tuple-typed expression."""
    fields = operand.removeprefix("relay.Tuple(")
    if fields != operand:
        return python_call(f"relay.{name}", fields.removesuffix(")"), **attrs) + unwrap
    return python_call(f"relay.op._make.{name}", operand, *map(literal, attrs.values()))


def require_tuple(tensors: _Tensors) -> None:
    require(isinstance(tensors, tuple), "not a tuple of tensors")


def _concatenate(tensors: _Tensors, axis: int, *, dtypes: Sequence[str]) -> np.ndarray:
    require_tuple(tensors)
    require_same(dtypes)
    return np.concatenate(tensors, checked_axis(axis, tensors[0].ndim))


def _draw_count(site: Site) -> int:
    return site.choices.weighted({1: 1, 2: 5, 3: 3, 4: 1})


def _draw_concatenate(site: Site) -> Draft:
    first = site.tensor(rank=NOT_SCALAR)
    axis = site.axis(first.rank)
    tensors, shape = [first], list(first.shape)
    for _ in range(_draw_count(site) - 1):
        shape[axis] = site.dimension() if site.choices.chance(0.6) else first.shape[axis]
        tensors.append(site.tensor(first.dtype, shape=tuple(shape)))
    return [site.choices.shuffled(tensors)], {"axis": axis}


def _stack(tensors: _Tensors, axis: int, *, dtypes: Sequence[str]) -> np.ndarray:
    require_tuple(tensors)
    require_same(dtypes)
    return np.stack(tensors, axis)


def _draw_stack(site: Site) -> Draft:
    first = site.tensor(rank=range(MAX_RANK))
    others = [site.tensor(first.dtype, shape=first.shape) for _ in range(_draw_count(site) - 1)]
    return [site.choices.shuffled([first, *others])], {"axis": site.axis(first.rank + 1)}


def _split(data: np.ndarray, indices_or_sections: int | tuple[int, ...], axis: int = 0) -> _Tensors:
    size = data.shape[checked_axis(axis, data.ndim)]
    require(size > 0, "every part is empty")
    if isinstance(indices_or_sections, tuple):
        bounds = itertools.pairwise((0, *indices_or_sections, size))
        require(all(begin < end for begin, end in bounds), "a part is empty")
    return tuple(np.split(data, indices_or_sections, axis))


def _draw_split(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axis = site.axis(data.rank)
    size = data.shape[axis]
    parts: int | tuple[int, ...]
    if size > 1 and site.choices.chance(0.5):
        parts = tuple(sorted({site.choices.integer(1, size - 1) for _ in range(site.choices.integer(1, 3))}))
    else:
        parts = site.choices.weighted({count: min(count, 3) for count in range(1, 6) if size % count == 0})
    return [data], {"indices_or_sections": parts, "axis": axis}


def _meshgrid(tensors: _Tensors, indexing: str = "ij", *, dtypes: Sequence[str]) -> _Tensors:
    require_tuple(tensors)
    require_same(dtypes)
    require(all(each.ndim <= 1 for each in tensors), "not scalars or vectors")
    checked_shape([each.size for each in tensors])
    return tuple(np.meshgrid(*tensors, indexing=indexing))  # type: ignore[call-overload]


def _draw_meshgrid(site: Site) -> Draft:
    first = site.tensor(rank=range(2))
    others = [site.tensor(first.dtype, shape=site.shape(range(2))) for _ in range(_draw_count(site) - 1)]
    return [site.choices.shuffled([first, *others])], {"indexing": site.choices.pick(("ij", "xy"))}


SPECS = [
    Operator(
        "concatenate",
        _concatenate,
        _draw_concatenate,
        DTYPES,
        spell=lambda tensors, axis: spell_on_tuple("concatenate", tensors, axis=axis),
        empty=True,
    ),
    Operator(
        "stack",
        _stack,
        _draw_stack,
        DTYPES,
        spell=lambda tensors, axis: spell_on_tuple("stack", tensors, axis=axis),
        empty=True,
    ),
    Operator(
        "split",
        _split,
        _draw_split,
        DTYPES,
        spell=lambda data, **attrs: python_call("relay.split", data, **attrs) + ".astuple()",
        empty=True,
    ),
    Operator(
        "meshgrid",
        _meshgrid,
        _draw_meshgrid,
        DTYPES,
        spell=lambda tensors, indexing="ij": spell_on_tuple(
            "meshgrid", tensors, ".astuple()", indexing=indexing
        ),
    ),
]
