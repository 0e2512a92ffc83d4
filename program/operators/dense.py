"""Matrix products."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, require, require_fits
from program.types import NUMBERS, SIGNED, float_limits

_BYTES = ("uint8", "int8")  # processors have instructions that multiply the first by the second
_HALVES = {"float16", "bfloat16"}  # one has more digits, and the other more range


def _accumulators(dtype: str) -> list[str]:
    """The dtypes of the same sort that hold every value of this one."""
    alike = (other for other in NUMBERS if ("int" in other) == ("int" in dtype))
    return [other for other in alike if np.can_cast(dtype, other) and {dtype, other} != _HALVES]


def matrix_product(a: np.ndarray, b: np.ndarray, dtypes: Sequence[str], out_dtype: str) -> np.ndarray:
    """`a @ b`, if no order of summation overflows."""
    out_dtype = out_dtype or dtypes[0]
    require(dtypes[0] == dtypes[1] or tuple(dtypes[:2]) == _BYTES, "mixed dtypes")
    require([out_dtype in _accumulators(dtype) for dtype in dtypes[:2]], "an operand may not fit the output")
    limits: Any = np.iinfo(out_dtype) if "int" in out_dtype else float_limits(out_dtype)
    # The cheap bound spares large layers a second product.
    if _largest(a) * _largest(b) * a.shape[-1] >= float(limits.max):
        require_fits(np.abs(a) @ np.abs(b), out_dtype)
    return a @ b


def _largest(array: np.ndarray) -> float:
    return max(float(array.max(initial=0)), -float(array.min(initial=0)))


def draw_out_dtype(site: Site, data: Operand) -> str:
    narrow_integer = "int" in data.dtype and data.array.itemsize <= 2
    if data.dtype in _BYTES and site.choices.chance(0.5):
        return site.dtype(("int32",))  # as in every quantized network
    return (
        site.dtype(_accumulators(data.dtype)) if site.choices.chance(0.7 if narrow_integer else 0.2) else ""
    )


def draw_weight(site: Site, data: Operand, shape: Shape, out_dtype: str) -> Operand:
    """Weights are small where the sums have little room."""
    mixed = data.dtype == "uint8" and out_dtype in SIGNED and site.choices.chance(0.6)
    dtype = site.dtype(("int8",)) if mixed else data.dtype
    if dtype == "bfloat16":  # so that the rounding of a long sum stays small
        return site.tensor(dtype, shape=shape, low=-0.25, high=0.25)
    if np.dtype(out_dtype or dtype).itemsize <= 2:
        return site.tensor(dtype, shape=shape, low=-2, high=2)
    return site.tensor(dtype, shape=shape)


def _oriented(array: np.ndarray, transposed: bool) -> np.ndarray:
    return array.swapaxes(-1, -2) if transposed else array


def _matmul(
    a: np.ndarray,
    b: np.ndarray,
    *,
    units: int | None = None,
    out_dtype: str = "",
    transpose_a: bool = False,
    transpose_b: bool = False,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(a.ndim >= 2 and b.ndim == 2, "wrong rank")
    b = _oriented(b, transpose_b)
    require(units in (None, b.shape[1]), "units differs from the weight's")
    return matrix_product(_oriented(a, transpose_a), b, dtypes, out_dtype)


def _dense(
    x: np.ndarray, weight: np.ndarray, *, units: int | None = None, out_dtype: str = "", dtypes: Sequence[str]
) -> np.ndarray:
    return _matmul(x[None], weight, units=units, out_dtype=out_dtype, transpose_b=True, dtypes=dtypes)[0]


def _batch_matmul(
    a: np.ndarray,
    b: np.ndarray,
    *,
    out_dtype: str = "",
    transpose_a: bool = False,
    transpose_b: bool = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(a.ndim == b.ndim == 3, "wrong rank")
    return matrix_product(_oriented(a, transpose_a), _oriented(b, transpose_b), dtypes, out_dtype)


def _inner_size(a: Any, *_: object, transpose_a: bool = False, **__: object) -> int:
    return a.shape[-2 if transpose_a else -1]


def _draw_product(site: Site, a: Operand, batch: Shape, **transposes: bool) -> Draft:
    inner, units, out_dtype = _inner_size(a, **transposes), site.dimension(), draw_out_dtype(site, a)
    matrix = (units, inner) if transposes.get("transpose_b", True) else (inner, units)
    attrs: dict[str, Any] = {"out_dtype": out_dtype, **transposes}
    if not batch and site.choices.chance(0.4):
        attrs["units"] = units
    return [a, draw_weight(site, a, batch + matrix, out_dtype)], attrs


def _draw_rows(site: Site) -> Operand:
    return site.tensor(rank=range(3, 5) if site.choices.chance(0.1) else 2)


def _draw_dense(site: Site) -> Draft:
    return _draw_product(site, site.tensor(rank=1) if site.choices.chance(0.1) else _draw_rows(site), ())


def _draw_matmul(site: Site) -> Draft:
    # The Python API turns the fourth combination into `nn.dense`.
    first, second = site.choices.pick(((False, False), (True, False), (True, True)))
    return _draw_product(site, _draw_rows(site), (), transpose_a=first, transpose_b=second)


def _draw_batch_matmul(site: Site) -> Draft:
    a, chance = site.tensor(rank=3), site.choices.chance
    batch = a.shape[0]
    if chance(0.2):
        batch = 1 if batch > 1 else site.choices.integer(2, 3)
    return _draw_product(site, a, (batch,), transpose_a=chance(0.3), transpose_b=not chance(0.4))


# Each term is rounded once as a product and once as it is added.
SPECS = [
    Operator(name, reference, draw, NUMBERS, rounding=1, terms=_inner_size, weight=2, empty=True)
    for name, reference, draw in (
        ("nn.dense", _dense, _draw_dense),
        ("nn.matmul", _matmul, _draw_matmul),
        ("nn.batch_matmul", _batch_matmul, _draw_batch_matmul),
    )
]
