"""Quantized operators that mean: dequantize, apply the function of the reals, quantize."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy

from program.operators.quantized_levels import (
    BYTES,
    Grid,
    Levels,
    draw_input_grid,
    draw_output_grid,
    real,
    rounded,
    unrounded,
)
from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, literal, python_call, require, require_fits

Array = np.ndarray


def _draw_output(site: Site, values: Array, data: Operand, grid: Grid) -> tuple[Operand, Operand]:
    """At times the input's own grid, for which lowering leaves out a step."""
    if grid.scale.rank == grid.zero_point.rank == 0 and site.choices.chance(0.15):
        return grid.operands
    return draw_output_grid(site, values, data.dtype).operands


def _unary(name: str, function: Callable[[Array], Array], positive: bool = False) -> Operator:
    def meaning(
        x: Array, scale: Array, zero_point: Array, out_scale: Array, out_zero: Array, *, dtypes: Sequence[str]
    ) -> Levels:
        values = real(x, scale, zero_point)
        # The function is evaluated in float32, on an operand that has been rounded to it.
        error = np.abs(function(values * (1 + 1e-6)) - function(values)) / out_scale
        return Levels(unrounded(function(values), out_scale, out_zero), dtypes[0], 0.5 + error)

    def draw(site: Site) -> Draft:
        data = site.tensor()
        if positive and data.array.min() == np.iinfo(data.dtype).min:
            data = site.tensor(data.dtype, low=np.iinfo(data.dtype).min + 1)
        grid = draw_input_grid(site, data, below=positive)
        return [data, *grid.operands, *_draw_output(site, function(grid.values_of(data)), data, grid)], {}

    return rounded(f"qnn.{name}", meaning, draw, family="qnn.lookup")


def _binary(name: str, function: Callable[[Array, Array], Array], slack: float, family: str = "") -> Operator:
    def meaning(
        lhs: Array,
        rhs: Array,
        lhs_scale: Array,
        lhs_zero: Array,
        rhs_scale: Array,
        rhs_zero: Array,
        out_scale: Array,
        out_zero: Array,
        *,
        lhs_axis: int = -1,
        rhs_axis: int = -1,
        dtypes: Sequence[str],
    ) -> Levels:
        require(dtypes[0] == dtypes[1], "the dtypes differ")
        left, right = real(lhs, lhs_scale, lhs_zero, lhs_axis), real(rhs, rhs_scale, rhs_zero, rhs_axis)
        require(-max(lhs.ndim, 1) <= lhs_axis < max(lhs.ndim, 1), "no such axis")
        require(-max(rhs.ndim, 1) <= rhs_axis < max(rhs.ndim, 1), "no such axis")
        terms = (np.abs(left) + np.abs(right)) / out_scale
        require_fits(terms * 2, "int32")
        exact = unrounded(function(left, right), out_scale, out_zero)
        return Levels(exact, dtypes[0], slack + terms * 1e-6)

    def draw(site: Site) -> Draft:
        lhs = site.tensor()
        rhs = site.tensor(lhs.dtype, shape=site.broadcastable(lhs.shape))
        left = draw_input_grid(site, lhs, channels=0.25)
        if name != "mul":
            right = draw_input_grid(site, rhs, channels=0.25)
        elif left.scale.rank and lhs.shape == rhs.shape:
            # TVM says that it multiplies by channel only along one axis of both operands.
            right = draw_input_grid(site, rhs, channels=1, axis=left.axis)
        else:
            left, right = draw_input_grid(site, lhs), draw_input_grid(site, rhs)
        output = _draw_output(site, function(left.values_of(lhs), right.values_of(rhs)), lhs, left)
        operands = [lhs, rhs, *left.operands, *right.operands, *output]
        return operands, {"lhs_axis": left.axis, "rhs_axis": right.axis}

    return rounded(f"qnn.{name}", meaning, draw, quantized=2, family=family)


def _leaky_relu(
    x: Array,
    scale: Array,
    zero_point: Array,
    out_scale: Array,
    out_zero: Array,
    *,
    alpha: float,
    dtypes: Sequence[str],
) -> Levels:
    require(0 < alpha < 1, "its fixed point multipliers are for a slope below 1")
    values = real(x, scale, zero_point)
    # Below zero it rounds the data before the slope, the product, and the zero point's share.
    slack = np.where(values < 0, alpha / 2 + 0.5 + 0.5 * (out_zero != 0), 0.5)
    exact = unrounded(np.where(values < 0, alpha * values, values), out_scale, out_zero)
    return Levels(exact, dtypes[0], slack)


def _draw_leaky_relu(site: Site) -> Draft:
    data = site.tensor()
    grid = draw_input_grid(site, data)
    output = _draw_output(site, grid.values_of(data), data, grid)
    return [data, *grid.operands, *output], {"alpha": site.choices.pick((0.01, 0.1, 0.25, 0.5, 0.9))}


def _spell_leaky_relu(x: str, *settings: str, alpha: float) -> str:
    return python_call("relay.qnn.op.leaky_relu", x, literal(alpha), *settings)


def _softmax(
    x: Array, scale: Array, zero_point: Array, out_scale: Array, out_zero: Array, *, axis: int = -1
) -> Levels:
    """TVM cites Shiftmax, of I-ViT, which approximates each exponential with integers."""
    values = real(x, scale, zero_point)
    span = np.ptp(values, axis, keepdims=True)
    require(scale <= 1 / 16 and span.max() <= 8, "the approximation has no useful accuracy")
    # A chord stands in for 2^x (6%), three shifts drop a level each, and 1/scale and log2(e) are rounded.
    odds = np.exp(0.06 + 3.5 * scale + span * (0.55 * scale + 0.004))
    shares = scipy.special.softmax(values, axis)
    above = shares * odds / (1 - shares + shares * odds) - shares
    below = shares - shares / ((1 - shares) * odds + shares)
    # The sum's reciprocal is cut to 30 bits, and the quotient to 7.
    cut = x.shape[axis] * 2 * np.exp(span) / scale / 2**30 + 2**-7
    error = np.maximum(above, below + cut) / out_scale
    return Levels(unrounded(shares, out_scale, out_zero), "int8", 0.5 + error)


def _draw_softmax(site: Site) -> Draft:
    data = site.tensor(rank=range(1, 5))
    grid = draw_input_grid(site, data, reach=0.8)
    output = (
        np.array(site.choices.pick((1 / 64, 0.012)), "float32"),
        np.array(site.choices.pick((0, -128)), "int32"),
    )
    return [data, *grid.operands, *map(site.constant, output)], {"axis": site.axis(data.rank)}


def _concatenate(
    parts: Sequence[Array],
    scales: Sequence[Array],
    zero_points: Sequence[Array],
    out_scale: Array,
    out_zero: Array,
    *,
    axis: int,
    dtypes: Sequence[str],
) -> Levels:
    require(all(isinstance(each, tuple) for each in (parts, scales, zero_points)), "it takes tuples")
    require(len(set(dtypes[: len(parts)])) == 1, "the dtypes differ")
    values = [real(*each) for each in zip(parts, scales, zero_points, strict=True)]
    return Levels(unrounded(np.concatenate(values, axis), out_scale, out_zero), dtypes[0])


def _draw_concatenate(site: Site) -> Draft:
    first = site.tensor(rank=range(1, 5))
    parts, axis = [first], site.axis(first.rank)
    for _ in range(site.choices.integer(0, 2) or site.choices.chance(0.7)):
        shape = list(first.shape)
        shape[axis] = site.choices.integer(1, 4)
        parts.append(site.tensor(first.dtype, shape=tuple(shape)))
    grids = [draw_input_grid(site, part) for part in parts]
    values = np.concatenate(list(map(Grid.values_of, grids, parts, strict=True)), axis)
    scales, zero_points = [grid.scale for grid in grids], [grid.zero_point for grid in grids]
    return [parts, scales, zero_points, *_draw_output(site, values, first, grids[0])], {"axis": axis}


def _hardswish(x: Array) -> Any:
    return x * np.clip(x + 3, 0, 6) / 6


_positive = partial(_unary, positive=True)

SPECS = [
    _unary("abs", np.abs),
    _unary("erf", lambda x: scipy.special.erf(x)),
    _unary("exp", np.exp),
    _unary("hardswish", _hardswish),
    _unary("sigmoid", lambda x: scipy.special.expit(x)),
    _unary("tanh", np.tanh),
    _positive("log", np.log),
    _positive("sqrt", np.sqrt),
    _positive("rsqrt", lambda x: 1 / np.sqrt(x)),
    # A sum rounds each operand to the output's scale, and a product only its result.
    _binary("add", np.add, 1, "qnn.add"),
    _binary("subtract", np.subtract, 1, "qnn.add"),
    _binary("mul", np.multiply, 0.5),
    rounded("qnn.leaky_relu", _leaky_relu, _draw_leaky_relu, BYTES, spell=_spell_leaky_relu),
    rounded("qnn.softmax", _softmax, _draw_softmax, ("int8",), channelwise=False),
    rounded("qnn.concatenate", _concatenate, _draw_concatenate, channelwise=False),
]
