"""Operators that find elements: those that are not zero, or those that differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR, USUAL_INDEX_DTYPES
from program.operators.site import Draft, Site
from program.operators.spec import Operator, python_call, require
from program.types import DTYPES, INTEGERS, float_limits, is_float


def _argwhere(x: np.ndarray, *, dtypes: Sequence[str]) -> np.ndarray:
    require(x.ndim > 0, "a scalar has no indices")
    if is_float(dtypes[0]):
        require((x == 0) | (np.abs(x) >= float(float_limits(dtypes[0]).tiny)), "a denormal or a NaN")
    return np.argwhere(x != 0)


def _draw_argwhere(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    if data.array.all() and site.choices.chance(0.7):
        kept = site.choices.rng().random(data.shape) < 0.6
        data = site.given(np.where(kept, data.array, np.zeros_like(data.array)))
    return [data], {}


def _unique(x: np.ndarray, sorted: bool = True, return_counts: bool = False) -> Any:
    require(x.ndim == 1 and x.size > 0, "not a vector")
    require(len(set(x.tolist())) == x.size, "a repeated element leaves padding whose values are undefined")
    first = x.argsort() if sorted else np.arange(x.size)
    fields = x[first], first, first.argsort(), np.array([x.size])
    return (*fields, np.ones(x.size, np.int64)) if return_counts else fields


def _draw_unique(site: Site) -> Draft:
    choices = site.choices
    data = site.tensor(site.dtype(INTEGERS if choices.chance(0.15) else USUAL_INDEX_DTYPES), rank=1)
    if np.unique(data.array).size < data.array.size:
        start = choices.integer(0 if data.dtype.startswith("u") else -9, 9)
        data = site.given((choices.rng().permutation(data.array.size) + start).astype(data.dtype))
    return [data], {"sorted": not choices.chance(0.5), "return_counts": choices.chance(0.5)}


def _spell_unique(x: str, **attrs: Any) -> str:
    renamed = {"is_sorted" if name == "sorted" else name: value for name, value in attrs.items()}
    return python_call("relay.unique", x, **renamed) + ".astuple()"


SPECS = [
    Operator(
        "argwhere",
        _argwhere,
        _draw_argwhere,
        DTYPES,
        result_dtype=lambda *_: "int32",
        dynamic=True,
        open_axes=lambda *_: (0,),
        critical=lambda x, **_: x.astype(np.float64),
    ),
    Operator(
        "unique",
        _unique,
        _draw_unique,
        INTEGERS,
        result_dtype=lambda dtypes, attrs: (dtypes[0], *["int32"] * (3 + bool(attrs["return_counts"]))),
        spell=_spell_unique,
    ),
]
