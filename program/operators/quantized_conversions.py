"""Between floats and levels, and from one scale to another."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR
from program.operators.quantized_levels import (
    BYTES,
    Levels,
    draw_input_grid,
    draw_output_grid,
    per_channel,
    real,
    require_grid,
    rounded,
    unrounded,
)
from program.operators.site import Draft, Site
from program.operators.spec import Operator, python_call, require, require_fits

_QUANTIZED = (*BYTES, "int16", "uint16", "int32")
_REQUANTIZED = (*BYTES, "int16", "int32")
_SIMULATED = {1: "int8", 2: "uint8", 3: "int32"}  # code 0 passes the data through
_FLOAT32 = ("float32",)


def _require_axis(data: np.ndarray, axis: int) -> None:
    require(-max(data.ndim, 1) <= axis < max(data.ndim, 1), "no such axis")


def _quantize(
    data: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, *, axis: int = -1, out_dtype: str = "int8"
) -> Levels:
    require(out_dtype in _QUANTIZED, "no meaning for this dtype")
    _require_axis(data, axis)
    return Levels(unrounded(data, scale, zero_point, axis), out_dtype)


def _draw_quantize(site: Site) -> Draft:
    data, dtype = site.tensor(), site.choices.pick(BYTES + _QUANTIZED)
    grid = draw_output_grid(site, data.array, dtype, channels=0.4)
    return [data, *grid.operands], {"axis": grid.axis, "out_dtype": dtype}


def _dequantize(
    data: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, *, axis: int = -1, out_dtype: str = "float32"
) -> np.ndarray:
    require(out_dtype in ("float32", "float16"), "no meaning for this dtype")
    _require_axis(data, axis)
    return real(data, scale, zero_point, axis)


def _draw_dequantize(site: Site) -> Draft:
    data = site.tensor(low=-(2**20), high=2**20)
    grid = draw_input_grid(site, data, channels=0.4)
    out_dtype = site.choices.weighted({"float32": 4, "float16": 1})
    return [data, *grid.operands], {"axis": grid.axis, "out_dtype": out_dtype}


def _requantize(
    data: np.ndarray,
    scale: np.ndarray,
    zero_point: np.ndarray,
    output_scale: np.ndarray,
    output_zero_point: np.ndarray,
    *,
    axis: int = -1,
    rounding: str = "None",
    compute_dtype: str = "None",
    out_dtype: str = "int8",
) -> Levels:
    require(out_dtype in _REQUANTIZED, "no meaning for this dtype")
    require(rounding in ("None", "UPWARD", "TONEAREST"), "no such rounding")
    require(compute_dtype in ("None", "int64", "float32", "float64"), "no such compute_dtype")
    _require_axis(data, axis)
    exact = unrounded(real(data, scale, zero_point, axis), output_scale, output_zero_point)
    # Only a power of two is the same multiplier in every `compute_dtype`.
    is_shift = np.frexp(per_channel(scale, data, axis) / output_scale)[0] == 0.5
    settled = is_shift & (exact % 1 == 0.5) & (np.abs(np.asarray(data, np.float64)) < 2**20)
    upward: Any = True
    if rounding == "TONEAREST":
        # Ties go away from zero, and it is open whether the zero point is added first.
        upward = exact > 0
        settled &= upward == (exact > output_zero_point)
    return Levels(exact, out_dtype, ties=np.where(settled, np.floor(exact) + upward, np.nan))


def _draw_requantize(site: Site) -> Draft:
    choices, data = site.choices, site.tensor(low=-(2**20), high=2**20)
    grid, dtype = draw_input_grid(site, data, channels=0.4), choices.pick(BYTES + _REQUANTIZED)
    output = draw_output_grid(site, grid.values_of(data), dtype).operands
    if choices.chance(0.3):  # a shift to the right, where the rounding of ties shows
        output = site.constant(grid.scale.array.max() * np.float32(choices.pick((2, 2, 4, 1)))), output[1]
    return [data, *grid.operands, *output], {
        "axis": grid.axis,
        "rounding": choices.pick(("None", "UPWARD", "TONEAREST")),
        "compute_dtype": choices.pick(("None", "int64", "float32", "float64")),
        "out_dtype": dtype,
    }


def _simulated(values: np.ndarray, data: np.ndarray) -> np.ndarray:
    """The simulated operators take a vector of one element where the others take a scalar."""
    require(values.ndim == 1 and data.ndim > 0, "wrong rank")
    return values.reshape(()) if values.size == 1 else values


def _require_settings(code: np.ndarray, scale: np.ndarray, zero_point: np.ndarray) -> None:
    require(code.dtype.kind != "f" and code.item() in (0, *_SIMULATED), "no such code")
    require_grid(scale, zero_point)


def _simulated_levels(
    data: np.ndarray, code: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, axis: int
) -> Levels | None:
    _require_settings(code, scale, zero_point)
    scale, zero_point = _simulated(scale, data), _simulated(zero_point, data)
    return _quantize(data, scale, zero_point, axis=axis, out_dtype=_SIMULATED[code.item()]) if code else None


def _simulated_quantize(
    data: np.ndarray, code: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, *, axis: int = -1
) -> np.ndarray:
    levels = _simulated_levels(data, code, scale, zero_point, axis)
    return levels.nearest() if levels else data


def _simulated_bounds(data: np.ndarray, *settings: Any, **attrs: Any) -> tuple[np.ndarray, np.ndarray]:
    levels = _simulated_levels(data, *settings, **attrs)
    return levels.bounds() if levels else (data, data)


def _simulated_dequantize(
    data: np.ndarray, code: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, *, axis: int = -1
) -> np.ndarray:
    _require_settings(code, scale, zero_point)
    values = _dequantize(data, _simulated(scale, data), _simulated(zero_point, data), axis=axis)
    return values if code else data


def _draw_simulated(site: Site) -> Draft:
    data, code = site.tensor(rank=NOT_SCALAR), site.choices.weighted({0: 1, 1: 3, 2: 3, 3: 2})
    grid = draw_output_grid(site, data.array, _SIMULATED.get(code, "int8"), channels=0.5)
    settings = [np.array(code, "int32"), *(operand.array.reshape(-1) for operand in grid.operands)]
    return [data, *map(site.given, settings)], {"axis": grid.axis}


def _spell_simulated(name: str, *operands: str, axis: int = -1) -> str:
    """The public function would add two calls of `reshape`."""
    return python_call(f"relay.qnn.op._make.{name}", *operands, str(axis))


def _simulating(name: str, reference: Callable[..., np.ndarray], **facts: Any) -> Operator:
    spell = partial(_spell_simulated, name)
    return Operator(
        f"qnn.{name}",
        reference,
        _draw_simulated,
        _FLOAT32,
        spell=spell,
        quantized=1,
        channelwise=True,
        **facts,
    )


def _fixed_point_multiply(data: np.ndarray, *, multiplier: int, shift: int) -> Levels:
    """The docstring has `2^(-shift)`, but `tir.q_multiply_shift` and all its callers shift to the left."""
    require(0 <= multiplier < 2**31 and abs(shift) < 31, "no fixed point number")
    values = np.asarray(data, np.float64)
    require_fits(values * 2.0 ** max(shift, 0), "int32")
    return Levels(np.asarray(values * multiplier * 2.0 ** (shift - 31)), "int32")


def _draw_fixed_point_multiply(site: Site) -> Draft:
    choices = site.choices
    multiplier = 2**30 if choices.chance(0.3) else choices.integer(2**30, 2**31 - 1)
    return [site.tensor(low=-(2**16), high=2**16)], {
        "multiplier": multiplier,
        "shift": choices.integer(-4, 3),
    }


SPECS: Sequence[Operator] = [
    rounded("qnn.quantize", _quantize, _draw_quantize, _FLOAT32, rounding=1),
    rounded("qnn.requantize", _requantize, _draw_requantize, _REQUANTIZED),
    rounded("fixed_point_multiply", _fixed_point_multiply, _draw_fixed_point_multiply, ("int32",)),
    Operator(
        "qnn.dequantize", _dequantize, _draw_dequantize, _QUANTIZED, rounding=1, quantized=1, channelwise=True
    ),
    _simulating("simulated_quantize", _simulated_quantize, bounds=_simulated_bounds),
    _simulating("simulated_dequantize", _simulated_dequantize, rounding=2),
]
