"""Layers that divide by a measure of size. Executors do inference, so none of them learns anything."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.layouts import along, draw_channel_axis
from program.operators.movement import NOT_SCALAR
from program.operators.site import MAX_RANK, Draft, Operand, Shape, Site
from program.operators.spec import Operator, Undefined, python_call, require, require_fits
from program.operators.windows import surround, windows
from program.types import FLOATS, float_limits

Standardize = Callable[[np.ndarray, Shape, float, Sequence[str]], np.ndarray]


def _require_settings(dtypes: Sequence[str], *settings: float) -> None:
    require(len(set(dtypes)) == 1, "mixed dtypes")
    require(min(settings) >= 0, "negative setting")
    require_fits(settings, dtypes[0])
    # ONNX stores these in single precision, and TVM's documents promise no more.
    require(
        dtypes[0] != "float64" or np.array_equal(np.array(settings, np.float32), settings), "open precision"
    )


def _require_divisor(square: np.ndarray, dtype: str) -> None:
    """Its terms may be flushed to zero if they are denormal, which must make no difference."""
    info = float_limits(dtype)
    require(~(square < float(info.tiny) / float(info.eps)), "the divisor is negative or nearly zero")
    require_fits(square, dtype)


def _sum_of_squares(x: np.ndarray, axes: Shape | None, dtype: str) -> np.ndarray:
    total = np.square(x).sum(axes, keepdims=True)
    require_fits(total, dtype)
    return total


def _standardized(x: np.ndarray, axes: Shape, epsilon: float, dtypes: Sequence[str]) -> np.ndarray:
    _require_settings(dtypes, epsilon)
    count = math.prod(x.shape[axis] for axis in axes)
    require_fits(np.maximum(np.abs(x).sum(axes), count), dtypes[0])
    centered = x - x.mean(axes, keepdims=True)
    square = _sum_of_squares(centered, axes, dtypes[0]) / count + epsilon
    _require_divisor(square, dtypes[0])
    return centered / np.sqrt(square)


def _cancelled(x: np.ndarray, axes: Shape, epsilon: float, dtypes: Sequence[str]) -> np.ndarray:
    ratio = np.square(x.mean(axes, keepdims=True)) / (x.var(axes, keepdims=True) + epsilon)
    require(ratio * float(float_limits(dtypes[0]).eps) < 1 / 8, "rounding could make the variance negative")
    return _standardized(x, axes, epsilon, dtypes) * ratio / 2


def _affine(
    x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, axis: int, center: bool, scale: bool, dtype: str
) -> np.ndarray:
    gamma, beta = along(gamma, x, axis), along(beta, x, axis)
    scaled = x * gamma if scale else x
    require_fits(scaled, dtype)
    return scaled + beta if center else scaled


def _batch_norm(
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    dtypes: Sequence[str],
) -> tuple[np.ndarray, ...]:
    _require_settings(dtypes, epsilon)
    require(axis >= -1, "-1 is the only negative axis that TVM documents and takes")
    require(variance >= 0, "negative variance")
    square, offset = along(variance, x, axis) + epsilon, along(mean, x, axis)
    _require_divisor(square, dtypes[0])
    # A compiler may scale the data and the mean before it subtracts them.
    factor = np.maximum(np.abs(along(gamma, x, axis)), 1) / np.minimum(np.sqrt(square), 1)
    require_fits((np.abs(x).max() + np.abs(offset) + 1) * factor, dtypes[0])
    return (
        _affine((x - offset) / np.sqrt(square), gamma, beta, axis, center, scale, dtypes[0]),
        mean,
        variance,
    )


def _layer_norm(
    standardize: Standardize,
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    return _affine(standardize(x, (axis,), epsilon, dtypes), gamma, beta, axis, center, scale, dtypes[0])


def _group_norm(
    standardize: Standardize,
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    *,
    num_groups: int,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(axis % x.ndim != 0, "the first axis is the batch")
    require(num_groups > 0 and x.shape[axis] % num_groups == 0, "the groups do not divide the channels")
    first = np.moveaxis(x, axis, 1)
    groups = standardize(first.reshape(len(x), num_groups, -1), (2,), epsilon, dtypes)
    return _affine(
        np.moveaxis(groups.reshape(first.shape), 1, axis), gamma, beta, axis, center, scale, dtypes[0]
    )


def _instance_norm(
    standardize: Standardize,
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    require(x.ndim > 2, "an instance needs a spatial axis")
    settings: dict[str, Any] = {"epsilon": epsilon, "center": center, "scale": scale, "dtypes": dtypes}
    return _group_norm(standardize, x, gamma, beta, num_groups=x.shape[axis], axis=axis, **settings)


def one_pass_scale(name: str) -> Callable[..., np.ndarray]:
    """The spec's `scale`, for a norm that takes its variance as E[x²] - E[x]². ONNX defines it so."""
    layer: Any = {
        "nn.layer_norm": _layer_norm,
        "nn.group_norm": _group_norm,
        "nn.instance_norm": _instance_norm,
    }[name]

    def scale(x: np.ndarray, *vectors: np.ndarray, **attrs: Any) -> np.ndarray:
        try:
            return np.abs(layer(_cancelled, x, *vectors, **attrs | {"center": False}))
        except Undefined:
            return np.full(x.shape, np.inf)

    return scale


def _l2_normalize(
    x: np.ndarray, *, eps: float, axis: Shape | None = None, dtypes: Sequence[str]
) -> np.ndarray:
    _require_settings(dtypes, eps)
    require(x.ndim > 0 and axis != (), "no axis")
    square = np.maximum(_sum_of_squares(x, axis, dtypes[0]), eps)
    _require_divisor(square, dtypes[0])
    return x / np.sqrt(square)


def _lrn(
    x: np.ndarray,
    *,
    size: int = 5,
    axis: int = 1,
    bias: float = 2,
    alpha: float = 1e-5,
    beta: float = 0.75,
    dtypes: Sequence[str],
) -> np.ndarray:
    _require_settings(dtypes, bias, alpha, beta)
    require(x.ndim == 4 and axis in (1, 3), "TVM takes only NCHW and NHWC")
    require(size % 2 == 1, "an even region has no center")
    require(alpha == 0 or alpha >= float_limits(dtypes[0]).tiny, "alpha is denormal")
    squares = surround(np.square(x).swapaxes(axis, -1), [(size // 2, size // 2)])
    total = windows(squares, (size,), (1,), (1,)).sum(-1).swapaxes(axis, -1)
    require_fits(total * max(alpha, 1), dtypes[0])
    base = bias + alpha * total / size
    for divisor in (base, base**beta):
        _require_divisor(divisor, dtypes[0])
    return x / base**beta


def _draw_setting(site: Site, data: Operand, usual: Sequence[float], exact: Sequence[float]) -> float:
    """Float64 needs one of the `exact` values, which single precision holds."""
    return site.choices.pick(exact if data.dtype == "float64" else (*usual, *exact))


def _draw_epsilon(site: Site, data: Operand) -> float:
    return _draw_setting(site, data, (1e-5, 1e-5, 1e-5, 1e-3), (2**-10, 0.125, 0.125, 1.0, 1.0))


def _draw_affine(site: Site, data: Operand, axis: int) -> tuple[list[Operand], dict[str, Any]]:
    gamma, beta = (site.tensor(data.dtype, shape=(data.shape[axis],)) for _ in range(2))
    switches = {name: not site.choices.chance(0.2) for name in ("center", "scale")}
    return [data, gamma, beta], {"axis": axis, "epsilon": _draw_epsilon(site, data), **switches}


def _draw_batch_norm(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axis = draw_channel_axis(site, data)
    axis += data.rank * (axis < -1)
    operands, attrs = _draw_affine(site, data, axis)
    statistics = [site.tensor(data.dtype, shape=(data.shape[axis],), low=low) for low in (None, 0.125)]
    return operands + statistics, attrs


def _draw_layer_norm(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return _draw_affine(site, data, site.axis(data.rank) if site.choices.chance(0.6) else -1)


def _draw_per_example(site: Site, least_rank: int = 3) -> tuple[list[Operand], dict[str, Any]]:
    data = site.tensor(rank=range(least_rank, MAX_RANK + 1))
    return _draw_affine(site, data, draw_channel_axis(site, data))


def _draw_group_norm(site: Site) -> Draft:
    operands, attrs = _draw_per_example(site, least_rank=2)
    channels = operands[1].shape[0]
    groups = site.choices.pick([count for count in range(1, channels + 1) if channels % count == 0])
    return operands, {"num_groups": groups, **attrs}


def _draw_l2_normalize(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axes = tuple(
        axis - data.rank * site.choices.chance(0.3) for axis in site.choices.subset(range(data.rank))
    )
    return [data], {"eps": _draw_epsilon(site, data), "axis": axes or None}


def _draw_lrn(site: Site) -> Draft:
    data, pick = site.tensor(rank=4), site.choices.pick
    return [data], {
        "size": pick((5, 3, 1, 7)),
        "axis": pick((1, 3)),
        "bias": pick((2, 1.0, 0.5)),
        "alpha": _draw_setting(site, data, (1e-5, 1e-4), (0.125, 0.5, 1.0)),
        "beta": pick((0.75, 0.5, 1.0, 2.0)),
    }


def _group_terms(x: np.ndarray, *_: object, axis: int, num_groups: int = 0, **__: object) -> int:
    return x.size // len(x) // (num_groups or x.shape[axis])


# A sum of squares, a root and a quotient. Moving the operands shows what cancels against the mean or beta.
_norm = partial(Operator, dtypes=FLOATS, rounding=2, weight=2)

SPECS = [
    _norm(
        "nn.batch_norm",
        _batch_norm,
        _draw_batch_norm,
        spell=lambda *args, **attrs: python_call("relay.nn.batch_norm", *args, **attrs) + ".astuple()",
        first_field_only=True,
    ),
    _norm(
        "nn.layer_norm",
        partial(_layer_norm, _standardized),
        _draw_layer_norm,
        terms=lambda x, *_, axis, **__: x.shape[axis],
    ),
    _norm("nn.instance_norm", partial(_instance_norm, _standardized), _draw_per_example, terms=_group_terms),
    _norm("nn.group_norm", partial(_group_norm, _standardized), _draw_group_norm, terms=_group_terms),
    _norm(
        "nn.l2_normalize",
        _l2_normalize,
        _draw_l2_normalize,
        terms=lambda x, axis, **_: math.prod(x.shape[each] for each in axis or range(x.ndim)),
    ),
    _norm("nn.lrn", _lrn, _draw_lrn, terms=lambda _, size, **__: size),
]
