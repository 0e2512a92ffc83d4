"""Quantized layers. A product is exact: that of the levels less their zero points."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators import registry
from program.operators.layouts import draw_layout, reorder, spatial_axes
from program.operators.pooling import require_no_late_window
from program.operators.quantized_levels import (
    BYTES,
    Grid,
    Levels,
    draw_input_grid,
    draw_output_grid,
    per_channel,
    real,
    require_grid,
    rounded,
    unrounded,
)
from program.operators.site import Draft, Operand, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.operators.windows import draw_padding, draw_steps, draw_window, margins, padded_shape

Array = np.ndarray
_PRODUCT_DTYPES = (*BYTES, "int16")


class _Product:
    """The quantized form of a layer of `nn`."""

    def __init__(self, layer: str, channel_axis: Callable[..., int | None]) -> None:
        self.layer, self.channel_axis = layer, channel_axis

    def __call__(self, operands: Sequence[Array], dtypes: Sequence[str], **attrs: Any) -> Array:
        for zero_point, scale, dtype in zip(operands[2:4], operands[4:], dtypes, strict=False):
            require_grid(scale, zero_point)
            require_fits(zero_point, dtype)
        require(dtypes[1] in BYTES and attrs["out_dtype"] in ("int32", "int64"), "no meaning for this dtype")
        per_channel(operands[4], operands[0], None)
        data, weight = self._offsets(operands, attrs)
        require_fits(data, "int16")  # lowering may subtract in that
        return self._multiply(data, weight, attrs)

    def reach(self, radii: Sequence[Any], *operands: Array, dtypes: Sequence[str], **attrs: Any) -> Array:
        data, weight = map(np.abs, self._offsets(operands, attrs))
        return self._multiply(data + radii[0], weight + radii[1], attrs) - self._multiply(data, weight, attrs)

    def _offsets(self, operands: Sequence[Array], attrs: dict[str, Any]) -> tuple[Array, Array]:
        data, weight, zero_point, weight_zero = operands[:4]
        weight_zero = per_channel(weight_zero, weight, self.channel_axis(**attrs))
        return data - per_channel(zero_point, data, None), weight - weight_zero

    def _multiply(self, data: Array, weight: Array, attrs: dict[str, Any]) -> Array:
        return registry()[self.layer].reference(data, weight, dtypes=[attrs["out_dtype"]] * 2, **attrs)


def _kernel_outputs(*, kernel_layout: str, **_: object) -> int:
    return kernel_layout.index("O")


_DENSE = _Product("nn.dense", lambda **_: 0)
_BATCH_MATMUL = _Product("nn.batch_matmul", lambda **_: None)
_CONV2D = _Product("nn.conv2d", _kernel_outputs)
_CONV2D_TRANSPOSE = _Product("nn.conv2d_transpose", _kernel_outputs)


def _dense(
    *operands: Array, units: int | None = None, out_dtype: str = "int32", dtypes: Sequence[str]
) -> Array:
    return _DENSE(operands, dtypes, units=units, out_dtype=out_dtype)


def _batch_matmul(
    *operands: Array,
    out_dtype: str = "int32",
    transpose_a: bool = False,
    transpose_b: bool = True,
    dtypes: Sequence[str],
) -> Array:
    require(out_dtype == "int32" and transpose_b and not transpose_a, "the Python API cannot ask for this")
    return _BATCH_MATMUL(operands, dtypes, out_dtype=out_dtype)


def _conv2d(
    *operands: Array,
    kernel_size: Shape,
    channels: int | None = None,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilation: Shape = (1, 1),
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_layout: str = "",
    out_dtype: str = "int32",
    dtypes: Sequence[str],
) -> Array:
    return _CONV2D(**locals())


def _conv2d_transpose(
    *operands: Array,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilation: Shape = (1, 1),
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Shape | None = None,
    data_layout: str = "NCHW",
    kernel_layout: str = "IOHW",
    out_layout: str = "",
    output_padding: Shape = (0, 0),
    out_dtype: str = "int32",
    dtypes: Sequence[str],
) -> Array:
    return _CONV2D_TRANSPOSE(**locals())


def _draw_data(site: Site, rank: int) -> Operand:
    return site.tensor(rank=rank, low=-1000, high=1000)


def _draw_operands(site: Site, data: Operand, shape: Shape, axis: int | None) -> list[Operand]:
    weight = site.tensor(BYTES, shape=shape)
    grid = draw_input_grid(site, data)
    weights = draw_input_grid(site, weight, channels=0 if axis is None else 0.4, axis=axis, reach=1)
    return [data, weight, grid.zero_point, weights.zero_point, grid.scale, weights.scale]


def _draw_accumulator(site: Site) -> str:
    return site.choices.weighted({"int32": 7, "int64": 1})


def _draw_dense(site: Site) -> Draft:
    data, units = _draw_data(site, 2), site.dimension()
    operands = _draw_operands(site, data, (units, data.shape[1]), 0)
    return operands, {"units": units, "out_dtype": _draw_accumulator(site)}


def _draw_batch_matmul(site: Site) -> Draft:
    data = _draw_data(site, 3)
    batch = 1 if site.choices.chance(0.15) else data.shape[0]
    return _draw_operands(site, data, (batch, site.dimension(), data.shape[2]), None), {}


def _draw_conv2d(site: Site) -> Draft:
    choices, data, layout = site.choices, _draw_data(site, 4), draw_layout(site, 2)
    _, inputs, *sizes = reorder(data.shape, layout, "NCHW")
    divisors = [count for count in range(1, inputs + 1) if inputs % count == 0]
    groups = choices.pick(divisors or [1]) if choices.chance(0.5) else 1
    channels = groups * choices.integer(1, 2) if groups > 1 else site.dimension()
    padding, dilation = draw_padding(choices, (2, 2)), draw_steps(choices, 2, 0.25)
    window = draw_window(choices, padded_shape(tuple(sizes), margins(padding, 2)), dilation)
    kernel_layout = "OIHW" if layout == "NCHW" else "HWOI" if 1 < groups == inputs == channels else "HWIO"
    shape = reorder((channels, inputs // groups, *window), "OIHW", kernel_layout)
    return _draw_operands(site, data, shape, kernel_layout.index("O")), {
        "kernel_size": window,
        "channels": channels,
        "strides": draw_steps(choices, 2, 0.4),
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "data_layout": layout,
        "kernel_layout": kernel_layout,
        "out_dtype": _draw_accumulator(site),
    }


def _draw_conv2d_transpose(site: Site) -> Draft:
    """As for `nn.conv2d_transpose`, TVM refuses dilation and channel-last data."""
    choices, data = site.choices, _draw_data(site, 4)
    inputs, outputs = data.shape[1], choices.integer(1, 5)
    groups = 2 if inputs % 2 == 0 and choices.chance(0.3) else 1
    window, strides = draw_window(choices, (4, 4), (1, 1)), draw_steps(choices, 2, 0.6)
    return _draw_operands(site, data, (inputs, outputs, *window), 1 if groups == 1 else None), {
        "strides": strides,
        "padding": draw_padding(choices, tuple(min(size, 2) for size in window)),
        "groups": groups,
        "channels": outputs * groups,
        "kernel_size": window,
        "output_padding": tuple(choices.integer(0, stride - 1) for stride in strides),
        "out_dtype": _draw_accumulator(site),
    }


def _avg_pool2d(
    x: Array,
    scale: Array,
    zero_point: Array,
    out_scale: Array,
    out_zero: Array,
    *,
    pool_size: Shape,
    strides: Shape,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: str = "NHWC",
    out_layout: str = "",
    dtypes: Sequence[str],
) -> Levels:
    sizes = [x.shape[axis] for axis in spatial_axes(x.shape, layout, 2)]
    require_no_late_window(sizes, pool_size, strides, dilation, padding, ceil_mode)
    averages = registry()["nn.avg_pool2d"].reference(
        real(x, scale, zero_point),
        pool_size=pool_size,
        strides=strides,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        layout=layout,
        out_layout=out_layout,
        dtypes=["float64"],
    )
    # The data is rounded to the output's scale, and the integer quotient has no documented rounding.
    return Levels(unrounded(averages, out_scale, out_zero), dtypes[0], slack=1.5)


def _draw_avg_pool2d(site: Site) -> Draft:
    choices, data, layout = site.choices, site.tensor(rank=4), draw_layout(site, 2)
    grid, dilation = draw_input_grid(site, data), draw_steps(choices, 2, 0.25)
    window = draw_window(choices, reorder(data.shape, layout, "NCHW")[2:], dilation)
    output: Grid = grid if choices.chance(0.3) else draw_output_grid(site, grid.values_of(data), data.dtype)
    return [data, *grid.operands, *output.operands], {
        "pool_size": window,
        "strides": draw_steps(choices, 2, 0.6),
        "padding": draw_padding(choices, tuple(size - 1 for size in window)),
        "dilation": dilation,
        "ceil_mode": choices.chance(0.3),
        "count_include_pad": choices.chance(0.4),
        "layout": layout,
    }


def _spell(name: str, *operands: str, **attrs: Any) -> str:
    attrs = {key: value for key, value in attrs.items() if not key.startswith("transpose_")}
    return python_call(f"relay.qnn.op.{name}", *operands, **attrs)


def _product(
    name: str,
    product: _Product,
    reference: Callable[..., Array],
    draw: Callable[[Site], Draft],
    dtypes: Sequence[str] = _PRODUCT_DTYPES,
    **unset: None,
) -> Operator:
    """`unset` are the attributes that the Python API wants named even where they have no value."""
    spell = partial(_spell, name, **unset)
    return Operator(f"qnn.{name}", reference, draw, dtypes, spell=spell, quantized=2, reach=product.reach)


SPECS = [
    _product("dense", _DENSE, _dense, _draw_dense, units=None),
    _product("batch_matmul", _BATCH_MATMUL, _batch_matmul, _draw_batch_matmul, BYTES),
    _product("conv2d", _CONV2D, _conv2d, _draw_conv2d, channels=None),
    _product("conv2d_transpose", _CONV2D_TRANSPOSE, _conv2d_transpose, _draw_conv2d_transpose),
    rounded("qnn.avg_pool2d", _avg_pool2d, _draw_avg_pool2d, channelwise=False),
]
