"""The gradients of pools and of a convolution's weight."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators import pooling
from program.operators.dense import matrix_product
from program.operators.layouts import convert, draw_layout, reorder
from program.operators.movement import require_same
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.operators.variants import spec_in
from program.operators.windows import (
    draw_padding,
    draw_steps,
    draw_window,
    margins,
    padded_shape,
    surround,
    windows,
)
from program.types import FLOATS

_AVERAGE = spec_in(pooling, "nn.avg_pool1d").reference
_MAXIMUM = spec_in(pooling, "nn.max_pool2d").reference


def _channels_first(
    gradient: np.ndarray, x: np.ndarray, layout: str, out_layout: str, dilation: Shape, dtypes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    require_same(dtypes)
    require(out_layout in ("", layout) and set(dilation) <= {1}, "the gradient has no such attribute")
    gradient, x = convert(gradient, layout, "NCHW"), convert(x, layout, "NCHW")
    require(gradient.shape[:2] == x.shape[:2] and x.size > 0, "the shapes differ")
    require_fits(np.abs(gradient).sum((2, 3)), dtypes[0])
    return gradient, x


def _avg_pool_grad(
    gradient: np.ndarray,
    x: np.ndarray,
    *,
    pool_size: Shape = (1, 1),
    strides: Shape = (1, 1),
    dilation: Shape = (),
    padding: Shape = (0, 0),
    layout: str = "NCHW",
    out_layout: str = "",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dtypes: Sequence[str],
) -> np.ndarray:
    """An average is linear on each axis, so pooling the identity gives the matrix to transpose."""
    gradient, x = _channels_first(gradient, x, layout, out_layout, dilation, dtypes)
    pooling.require_no_late_window(x.shape[2:], pool_size, strides, (1, 1), padding, ceil_mode)
    settings = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad, "dtypes": dtypes}
    rows, columns = (
        _AVERAGE(np.eye(size)[None], pool_size=(window,), strides=(stride,), padding=widths, **settings)[0]
        for size, window, stride, widths in zip(
            x.shape[2:], pool_size, strides, margins(padding, 2), strict=True
        )
    )
    return convert(rows @ gradient @ columns.T, "NCHW", layout)


def _max_pool_grad(
    gradient: np.ndarray,
    x: np.ndarray,
    *,
    pool_size: Shape = (1, 1),
    strides: Shape = (1, 1),
    dilation: Shape = (),
    padding: Shape = (0, 0),
    layout: str = "NCHW",
    out_layout: str = "",
    ceil_mode: bool = False,
    dtypes: Sequence[str],
) -> np.ndarray:
    gradient, x = _channels_first(gradient, x, layout, out_layout, dilation, dtypes)
    pooling.require_no_late_window(x.shape[2:], pool_size, strides, (1, 1), padding, ceil_mode)

    def winners(tiebreak: np.ndarray) -> np.ndarray:
        """Pooling the elements' ranks says which element each window takes."""
        order = np.lexsort((tiebreak, x.ravel()))
        ranks = order.argsort().reshape(x.shape)
        return order[
            _MAXIMUM(ranks, pool_size=pool_size, strides=strides, padding=padding, ceil_mode=ceil_mode)
        ]

    taken = winners(np.arange(x.size))
    require(taken.shape == gradient.shape, "the shapes differ")
    require(taken == winners(-np.arange(x.size)), "who gets the gradient of a tie is open")
    return convert(np.bincount(taken.ravel(), gradient.ravel(), x.size).reshape(x.shape), "NCHW", layout)


def _draw_pool_grad(site: Site, data: Operand, **attrs: Any) -> Draft:
    choices, layout = site.choices, draw_layout(site, 2)
    window = draw_window(choices, reorder(data.shape, layout, "NCHW")[2:], (1, 1))
    geometry = {
        "pool_size": window,
        "strides": draw_steps(choices, 2, 0.6),
        "padding": draw_padding(choices, tuple(size - 1 for size in window)),
        "layout": layout,
        "ceil_mode": choices.chance(0.35),
    }
    gradient = site.tensor(data.dtype, shape=_MAXIMUM(np.zeros(data.shape), **geometry).shape)
    return [gradient, data], geometry | attrs


def _draw_avg_pool_grad(site: Site) -> Draft:
    return _draw_pool_grad(site, site.tensor(rank=4), count_include_pad=site.choices.chance(0.4))


def _draw_max_pool_grad(site: Site) -> Draft:
    data = site.tensor(rank=4)
    if np.unique(data.array.astype(np.float64)).size < data.array.size:
        distinct = site.choices.rng().permutation(data.array.size) - data.array.size // 2
        data = site.given(distinct.reshape(data.shape).astype(data.dtype))
    return _draw_pool_grad(site, data)


def _pool_grad(name: str, reference: Any, draw: Any) -> Operator:
    def spell(*operands: str, dilation: Shape = (), **attrs: Any) -> str:
        # The Call node has the forward pool's attributes, of which this one is never set.
        return python_call(f"relay.{name}", *operands, **attrs)

    def terms(*_: np.ndarray, pool_size: Shape, **__: object) -> int:
        return math.prod(pool_size)

    # The data is only compared, or gives a shape.
    return Operator(
        name,
        reference,
        draw,
        FLOATS,
        spell=spell,
        family="nn.pool_grad",
        rounding=1,
        terms=terms,
        steady=(1,),
    )


def _backward_weight(
    gradient: np.ndarray,
    x: np.ndarray,
    *,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilation: Shape = (1, 1),
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Shape,
    data_layout: str = "NCHW",
    kernel_layout: str = "NCHW",
    out_layout: str = "OIHW",
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    """The Call node has the attributes of a convolution whose data is the gradient and whose kernel is x."""
    gradient, x = convert(gradient, data_layout, "NCHW"), convert(x, kernel_layout, "NCHW")
    patches = windows(surround(x, margins(padding, 2)), kernel_size, strides, dilation)
    (batch, outputs, *positions), inputs = gradient.shape, x.shape[1]
    require(patches.shape[:4] == (batch, inputs, *positions), "not the gradient of this convolution")
    require(groups > 0 and not (inputs % groups or outputs % groups), "the groups do not fit")
    require(channels == outputs or (channels is None and not inputs == outputs == groups), "wrong channels")
    rows = gradient.swapaxes(0, 1).reshape(groups, outputs // groups, -1)
    columns = convert(patches, "NCHWyx", "CyxNHW").reshape(groups, -1, rows.shape[2]).swapaxes(1, 2)
    weight = matrix_product(rows, columns, dtypes, out_dtype).reshape(outputs, -1, *kernel_size)
    return convert(weight, "OIHW", out_layout)


def _draw_backward_weight(site: Site) -> Draft:
    choices, data = site.choices, site.tensor(rank=4)
    batch, inputs, *sizes = data.shape
    groups = choices.pick([each for each in range(1, inputs + 1) if inputs % each == 0])
    groups = groups if choices.chance(0.3) else 1
    padding, strides, dilation = draw_padding(choices, (2, 2)), *(draw_steps(choices, 2, 0.3) for _ in "sd")
    room, channels = padded_shape(tuple(sizes), margins(padding, 2)), groups * choices.integer(1, 3)
    window = draw_window(choices, room, dilation)
    positions = windows(np.empty(room), window, strides, dilation).shape[:2]
    return [site.tensor(data.dtype, shape=(batch, channels, *positions)), data], {
        "strides": strides,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "channels": channels,
        "kernel_size": window,
        "out_dtype": data.dtype if choices.chance(0.5) else "",
    }


def _spell_backward_weight(*operands: str, **attrs: Any) -> str:
    names = {"data_layout": "grad_layout", "kernel_layout": "data_layout", "out_layout": "kernel_layout"}
    renamed = {names.get(name, name): value for name, value in attrs.items()}
    return python_call("relay.nn.conv2d_backward_weight", *operands, **renamed)


SPECS = [
    Operator(
        "nn.conv2d_backward_weight",
        _backward_weight,
        _draw_backward_weight,
        FLOATS,
        spell=_spell_backward_weight,
        rounding=1,
        terms=lambda gradient, _, data_layout, **__: gradient.size // gradient.shape[data_layout.index("C")],
    ),
    _pool_grad("nn.avg_pool2d_grad", _avg_pool_grad, _draw_avg_pool_grad),
    _pool_grad("nn.max_pool2d_grad", _max_pool_grad, _draw_max_pool_grad),
]
