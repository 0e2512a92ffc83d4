"""Activations, and the other small layers of a network."""

import math
from collections.abc import Sequence

import numpy as np

from program.operators.layouts import along, draw_channel_axis
from program.operators.movement import NOT_SCALAR
from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import DTYPES, FLOATS, NUMBERS, float_limits


def _leaky_relu(x: np.ndarray, *, alpha: float = 0.01, dtypes: Sequence[str]) -> np.ndarray:
    require(alpha >= 0, "the attribute is declared with a lower bound of 0")
    require(alpha == 0 or alpha >= float_limits(dtypes[0]).tiny, "the slope is denormal")
    require_fits(alpha, dtypes[0])
    return np.where(x > 0, x, alpha * x)


def _draw_leaky_relu(site: Site) -> Draft:
    return [site.tensor()], {"alpha": site.choices.pick((0.01, 0.1, 0.25, 0.0, 1.0, 2.0, 0.5))}


def _prelu(x: np.ndarray, alpha: np.ndarray, *, axis: int = 1, dtypes: Sequence[str]) -> np.ndarray:
    require(dtypes[0] == dtypes[1], "mixed dtypes")
    require(axis >= 0, "TVM neither documents nor takes a negative axis here")
    return np.where(x > 0, x, along(alpha, x, axis) * x)


def _bias_add(x: np.ndarray, bias: np.ndarray, *, axis: int = 1, dtypes: Sequence[str]) -> np.ndarray:
    require(dtypes[0] == dtypes[1], "mixed dtypes")
    return x + along(bias, x, axis)


def _with_vector(site: Site, data: Operand, axis: int) -> Draft:
    return [data, site.tensor(data.dtype, shape=(data.shape[axis],))], {"axis": axis}


def _draw_prelu(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return _with_vector(site, data, draw_channel_axis(site, data) % data.rank)


def _draw_bias_add(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return _with_vector(site, data, draw_channel_axis(site, data))


def _log_softmax(x: np.ndarray, *, axis: int = -1, dtypes: Sequence[str]) -> np.ndarray:
    require(-x.ndim <= axis < x.ndim, "no such axis")
    shifted = x - x.max(axis, keepdims=True)
    require_fits(np.nan_to_num(shifted, neginf=0), dtypes[0])
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _softmax(x: np.ndarray, *, axis: int = -1, dtypes: Sequence[str]) -> np.ndarray:
    return np.exp(_log_softmax(x, axis=axis, dtypes=dtypes))


def _draw_softmax(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return [data], {"axis": site.axis(data.rank) if site.choices.chance(0.7) else -1}


def _axis_length(x: np.ndarray, axis: int, **_: object) -> int:
    return x.shape[axis]


def _dropout(x: np.ndarray, *, rate: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Executors do inference, which drops nothing. The second field is the mask."""
    require(0 <= rate < 1, "the rate is no probability")
    return x, np.ones_like(x)


SPECS = [
    Operator("nn.relu", lambda x: np.maximum(x, 0), lambda s: ([s.tensor()], {}), NUMBERS, elementwise=True),
    # The slope is rounded, and then the product.
    Operator("nn.leaky_relu", _leaky_relu, _draw_leaky_relu, FLOATS, elementwise=True, rounding=1),
    Operator("nn.prelu", _prelu, _draw_prelu, FLOATS, rounding=1, empty=True),
    Operator("nn.bias_add", _bias_add, _draw_bias_add, NUMBERS, rounding=1, empty=True),
    # An exponential, a sum and a quotient. `FastMath` swaps in a polynomial with five or six good digits.
    Operator(
        "nn.softmax",
        _softmax,
        _draw_softmax,
        FLOATS,
        family="nn.softmax",
        empty=True,
        rounding=2,
        terms=_axis_length,
        fast_math=1e-5,
    ),
    # The logarithm of a sum near 1 is near 0, but has the sum's error.
    Operator(
        "nn.log_softmax",
        _log_softmax,
        _draw_softmax,
        FLOATS,
        family="nn.softmax",
        empty=True,
        rounding=2,
        terms=_axis_length,
        scale=1,
    ),
    Operator(
        "nn.batch_flatten",
        lambda x: x.reshape(x.shape[0], math.prod(x.shape[1:])),
        lambda site: ([site.tensor(rank=NOT_SCALAR)], {}),
        DTYPES,
        empty=True,
    ),
    Operator(
        "nn.dropout",
        _dropout,
        lambda site: ([site.tensor()], {"rate": site.choices.pick((0.5, 0.0, 0.1, 0.9))}),
        FLOATS,
        spell=lambda x, **attrs: python_call("relay.nn.dropout_raw", x, **attrs),
        first_field_only=True,
        empty=True,
    ),
]
