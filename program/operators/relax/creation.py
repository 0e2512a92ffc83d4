"""Operators that make a tensor from scalars, or from another's shape."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.movement import MATRICES, checked_shape, converted
from program.operators.relax.deriving import Base, adapted, alike, native, relay, unchanged
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import literal, python_call, require
from program.types import DTYPES, FLOATS, INTEGERS


def scalar_of(operand: Operand, dtype: str) -> Any:
    """An operand of Relay's, as the number that Relax takes in its place."""
    return converted(operand.array.item(), dtype).item()


def _full_like(
    base: Base, x: np.ndarray, fill: np.ndarray, *, dtype: str | None = None, dtypes: Sequence[str]
) -> Any:
    return base(x, fill, dtypes=[dtype or dtypes[0]])


def _arange(base: Base, *, start: float, end: float, step: float = 1, dtype: str) -> Any:
    return base(*map(np.array, (start, end, step)), dtype=dtype, dtypes=[dtype] * 3)


def _from_arange(_: Site, *bounds: Operand, dtype: str) -> Draft:
    start, end, step = (scalar_of(bound, dtype) for bound in bounds)
    return [], {"start": start, "end": end, "step": step, "dtype": dtype}


def _one_hot(
    base: Base,
    indices: np.ndarray,
    *,
    on_value: float,
    off_value: float,
    depth: int,
    axis: int = -1,
    dtype: str,
) -> Any:
    """The Python API has no `dtype`. It takes that of the two values."""
    require(dtype in FLOATS or max(on_value, off_value) < 2**63, "no reference for a value beyond int64")
    return base(indices, np.array(on_value), np.array(off_value), depth=depth, axis=axis, dtype=dtype)


def _from_one_hot(_: Site, indices: Operand, on: Operand, off: Operand, **attrs: Any) -> Draft:
    values = {"on_value": scalar_of(on, attrs["dtype"]), "off_value": scalar_of(off, attrs["dtype"])}
    return [indices], values | attrs


def _spell_one_hot(indices: str, on_value: float, off_value: float, dtype: str, **attrs: Any) -> str:
    values = (f"T.{dtype}({literal(value)})" for value in (on_value, off_value))
    return python_call("R.one_hot", indices, *values, **attrs)


def _eye(*, n: int, m: int | None = None, k: int = 0, dtype: str = "float32") -> Any:
    require(dtype in DTYPES, "no such dtype")
    rows, columns = checked_shape((n, n if m is None else m))
    return np.eye(rows, columns, k, np.int64)


def _draw_eye(site: Site) -> Draft:
    columns = site.dimension() if site.choices.chance(0.6) else None
    return [], {
        "n": site.dimension(),
        "m": columns,
        "k": site.choices.integer(-2, 2),
        "dtype": site.dtype(DTYPES),
    }


def _eye_like(x: np.ndarray, *, k: int = 0, dtype: str | None = None, dtypes: Sequence[str]) -> Any:
    rows, columns = x.shape
    return _eye(n=rows, m=columns, k=k, dtype=dtype or dtypes[0])


def _draw_eye_like(site: Site) -> Draft:
    dtype = site.dtype(DTYPES) if site.choices.chance(0.3) else None
    return [site.tensor(rank=2)], {"k": site.choices.integer(-2, 2), "dtype": dtype}


def _hamming_window(*, window_size: int, periodic: bool, alpha: float, beta: float, dtype: str) -> Any:
    require(dtype in FLOATS and window_size > 1, "not a window of floats")
    (size,) = checked_shape([window_size])
    return alpha - beta * np.cos(2 * np.pi * np.arange(size) / (size - (not periodic)))


def _draw_hamming_window(site: Site) -> Draft:
    alpha, beta = site.choices.pick(((0.54, 0.46), (0.5, 0.5)))
    size, periodic = site.choices.integer(2, 9), site.choices.chance(0.5)
    dtype = site.dtype(("float32", "float64"))
    return [], {"window_size": size, "periodic": periodic, "alpha": alpha, "beta": beta, "dtype": dtype}


def _triangle(upper: bool) -> Base:
    def meaning(base: Base, x: np.ndarray, *, k: int = 0, dtypes: Sequence[str]) -> Any:
        return base(x, np.array(k), upper=upper, dtypes=[dtypes[0], "int64"])

    return meaning


def _from_trilu(wanted: bool, _: Site, x: Operand, k: Operand, upper: bool) -> Draft:
    require(upper == wanted, "the other triangle")
    return [x], {"k": k.array.item()}


def _draw_triangle(site: Site) -> Draft:
    data = site.tensor(rank=MATRICES)
    return [data], {"k": site.choices.integer(-data.shape[-2], data.shape[-1])}


def _measure(name: str, origin: str, **facts: Any) -> Any:
    def translate(_: Site, x: Operand, dtype: str) -> Draft:
        require(dtype == "int64", "Relax measures in int64")
        return [x], {}

    def draw(site: Site) -> Draft:
        return relay(origin).draw(site)[0], {}

    return adapted(
        name, origin, lambda base, x: base(x), translate, draw=draw, result_dtype=lambda *_: "int64", **facts
    )


def _spell_full(fill: str, shape: Shape = (), **attrs: Any) -> str:
    return python_call("R.full", literal(shape), fill, **attrs)


SPECS = [
    alike("zeros"),
    alike("ones"),
    alike("full", spell=_spell_full, any_operands=""),
    adapted("full_like", "full_like", _full_like, unchanged),
    adapted("arange", "arange", _arange, _from_arange),
    adapted("one_hot", "one_hot", _one_hot, _from_one_hot, data=0, dtypes=INTEGERS, spell=_spell_one_hot),
    native("eye", _eye, _draw_eye, DTYPES, family="relax.eye"),
    native("eye_like", _eye_like, _draw_eye_like, DTYPES, family="relax.eye"),
    # The error of an angle of up to a full turn goes into its cosine.
    native("hamming_window", _hamming_window, _draw_hamming_window, FLOATS, rounding=3, scale=4),
    *(
        adapted(
            name,
            "trilu",
            _triangle(upper),
            partial(_from_trilu, upper),
            draw=_draw_triangle,
            family="relax.tril",
        )
        for name, upper in (("tril", False), ("triu", True))
    ),
    _measure("size", "ndarray_size"),
    _measure("shape_to_tensor", "shape_of", spell=lambda x: f"R.shape_to_tensor(R.shape_of({x}))"),
]
