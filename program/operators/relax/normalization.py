"""Layers that divide by a measure of size."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR, checked_axes, checked_axis, either_end
from program.operators.normalization import one_pass_scale
from program.operators.relax.deriving import Base, adapted, relay
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, require
from program.types import IEEE_FLOATS

_EPSILONS = (2**-10, 0.125)  # single precision holds them, as float64 needs


def _batch_norm(
    base: Base,
    x: np.ndarray,
    *vectors: np.ndarray,
    axis: int,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    momentum: float = 0.1,
    training: bool = True,
    dtypes: Sequence[str],
) -> Any:
    gamma, beta, mean, variance = vectors
    axis = checked_axis(axis, x.ndim)
    if training:
        others = tuple(each for each in range(x.ndim) if each != axis)
        center_of = relay("mean").reference(x, others, keepdims=True, dtypes=dtypes)
        require(mean.shape == variance.shape == (x.shape[axis],), "the vector does not match the axis")
        mean = center_of.reshape(-1)
        variance = relay("variance").reference(x, center_of, others, dtypes=dtypes)
    return base(x, gamma, beta, mean, variance, axis=axis, epsilon=epsilon, center=center, scale=scale)


def _from_batch_norm(_: Site, *operands: Operand, **attrs: Any) -> Draft:
    return operands, attrs | {"training": False}


def _draw_batch_norm(site: Site) -> Draft:
    operands, attrs = relay("nn.batch_norm").draw(site)
    return operands, attrs | {"training": site.choices.chance(0.3)}


def _batch_terms(x: np.ndarray, *_: object, axis: int, training: bool, **__: object) -> int:
    return x.size // x.shape[axis] if training else 1


def _over_axes(x: np.ndarray, axes: int | Shape, weights: Sequence[np.ndarray], normalize: Base) -> Any:
    """`normalize(rows, *vectors)` sees the axes as one, which is the last."""
    places = checked_axes((axes,) if isinstance(axes, int) else axes, x.ndim)
    require(bool(places) and list(places) == sorted(places), "the order of the axes is open")
    last = tuple(range(-len(places), 0))
    moved = np.moveaxis(x, places, last)
    require([weight.shape == moved.shape[last[0] :] for weight in weights], "the shapes differ")
    rows = normalize(moved.reshape(-1, weights[0].size), *(weight.reshape(-1) for weight in weights))
    return np.moveaxis(rows.reshape(moved.shape), last, places)


def _layer_norm(
    base: Base,
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    *,
    axes: int | Shape,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Any:
    return _over_axes(
        x, axes, (gamma, beta), lambda *flat: base(*flat, epsilon=epsilon, center=center, scale=scale)
    )


def _rms_norm(
    base: Base, x: np.ndarray, weight: np.ndarray, *, axes: int | Shape = -1, epsilon: float = 1e-5
) -> Any:
    def normalize(rows: np.ndarray, gamma: np.ndarray) -> Any:
        # Beside their negatives the elements have a mean of 0, and their mean square as the variance.
        twice = np.tile(gamma, 2)
        return base(np.hstack([rows, -rows]), twice, twice, epsilon=epsilon, center=False)[:, : len(gamma)]

    return _over_axes(x, axes, (weight,), normalize)


def _draw_over_axes(weights: int) -> Callable[[Site], Draft]:
    def draw(site: Site) -> Draft:
        choices, data = site.choices, site.tensor(rank=NOT_SCALAR)
        axes = (
            sorted(choices.subset(range(data.rank), at_least=1)[:2])
            if choices.chance(0.5)
            else [data.rank - 1]
        )
        shape = tuple(data.shape[axis] for axis in axes)
        usual = data.dtype != "float64" and choices.chance(0.5)
        attrs = {
            "axes": tuple(either_end(site, axis, data.rank) for axis in axes),
            "epsilon": None if usual else choices.pick(_EPSILONS),
            **{name: not choices.chance(0.15) for name in ("center", "scale") if weights > 1},
        }
        return [data, *(site.tensor(data.dtype, shape=shape) for _ in range(weights))], attrs

    return draw


def _weight_terms(_: np.ndarray, weight: np.ndarray, *__: object, **___: object) -> int:
    return math.prod(weight.shape)


def _from_layer_norm(_: Site, *operands: Operand, axis: int, **attrs: Any) -> Draft:
    return operands, {"axes": (axis,), **attrs}


def _spatial_axes(rank: int, channel_axis: int) -> Shape:
    return tuple(axis for axis in range(1, rank) if axis != checked_axis(channel_axis, rank))


def _require_spatial(x: np.ndarray, channel_axis: int, axes: Shape) -> None:
    spatial = _spatial_axes(x.ndim, channel_axis)
    require(bool(spatial) and checked_axes(axes, x.ndim) == spatial, "no reference for these axes")


def _group_norm(
    base: Base,
    x: np.ndarray,
    *vectors: np.ndarray,
    num_groups: int,
    channel_axis: int,
    axes: Shape,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Any:
    _require_spatial(x, channel_axis, axes)
    return base(
        x, *vectors, num_groups=num_groups, axis=channel_axis, epsilon=epsilon, center=center, scale=scale
    )


def _instance_norm(
    base: Base,
    x: np.ndarray,
    *vectors: np.ndarray,
    channel_axis: int,
    axes: Shape,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Any:
    _require_spatial(x, channel_axis, axes)
    return base(x, *vectors, axis=channel_axis, epsilon=epsilon, center=center, scale=scale)


def _from_per_example(_: Site, x: Operand, *vectors: Operand, axis: int, **attrs: Any) -> Draft:
    return [x, *vectors], {"channel_axis": axis, "axes": _spatial_axes(x.rank, axis), **attrs}


# Their legalizations and kernels follow one pattern, and share its faults.
_norm = partial(adapted, family="relax.nn.layer_norm")


def _centering(name: str, *definition: Any, **facts: Any) -> Operator:
    return _norm(name, name, *definition, origin_facts={"scale": one_pass_scale(name)}, **facts)


SPECS = [
    adapted(
        "nn.batch_norm",
        "nn.batch_norm",
        _batch_norm,
        _from_batch_norm,
        draw=_draw_batch_norm,
        terms=_batch_terms,
    ),
    _centering(
        "nn.layer_norm",
        _layer_norm,
        _from_layer_norm,
        draw=_draw_over_axes(2),
        terms=_weight_terms,
    ),
    _norm("nn.rms_norm", "nn.layer_norm", _rms_norm, draw=_draw_over_axes(1), terms=_weight_terms),
    # Its type rule refuses bfloat16.
    _centering("nn.group_norm", _group_norm, _from_per_example, dtypes=IEEE_FLOATS),
    _centering("nn.instance_norm", _instance_norm, _from_per_example),
]
