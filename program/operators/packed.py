"""Layers on blocked layouts such as `NCHW4c`, which `AlterOpLayout` puts in on x86."""

import math
import re
from collections.abc import Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from program.operators import convolution, dense, shapes
from program.operators.dense import draw_out_dtype, draw_weight
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, python_call, require
from program.operators.variants import spec_in
from program.operators.windows import draw_padding, draw_steps, draw_window, margins, padded_shape
from program.types import FLOATS, NUMBERS

_TRANSFORM = spec_in(shapes, "layout_transform").reference
_DENSE = spec_in(dense, "nn.dense").reference
_CONVOLUTION = spec_in(convolution, "nn.conv2d").reference
_BLOCKS = (1, 2, 4, 3, 8)


def _dense_pack(
    x: np.ndarray,
    weight: np.ndarray,
    *,
    weight_layout: str = "NC",
    units: int | None = None,
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    require(x.ndim == 2 and weight.ndim == 3, "wrong rank")
    # The documented shape of the weight holds under the default layout too.
    layout = f"NC{weight.shape[2]}n"
    require(weight_layout in ("NC", layout), "the layout does not fit")
    return _DENSE(x, _TRANSFORM(weight, layout, "NC"), units=units, out_dtype=out_dtype, dtypes=dtypes)


def _draw_dense_pack(site: Site) -> Draft:
    data, count, block = site.tensor(rank=2), site.choices.integer(1, 3), site.choices.pick(_BLOCKS)
    out_dtype = draw_out_dtype(site, data)
    return [data, draw_weight(site, data, (count, data.shape[1], block), out_dtype)], {
        "weight_layout": f"NC{block}n",
        "units": count * block if site.choices.chance(0.5) else None,
        "out_dtype": out_dtype,
    }


def _blocked_convolution(
    x: np.ndarray,
    weight: np.ndarray,
    *,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilation: Shape = (1, 1),
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Shape | None = None,
    data_layout: str = "NCHW8c",
    kernel_layout: str = "OIHW",
    out_layout: str = "",
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    out_layout = out_layout or data_layout
    require(all(re.fullmatch(r"NCHW\d+c", each) for each in (data_layout, out_layout)), "not blocked")
    blocks = re.fullmatch(r"OIHW(\d+)i(\d+)o", kernel_layout)
    require(blocks and out_layout == f"NCHW{blocks[2]}c", "the weight's block differs from the result's")
    inner = f"NCHW{blocks and blocks[1]}c"
    require(inner == (data_layout if groups == 1 else "NCHW1c"), "the weight's block differs from the data's")
    result = _CONVOLUTION(
        _TRANSFORM(x, data_layout, "NCHW"),
        _TRANSFORM(weight, kernel_layout, "OIHW"),
        strides=strides,
        padding=padding,
        dilation=dilation,
        groups=groups,
        channels=channels,
        kernel_size=kernel_size,
        out_dtype=out_dtype,
        dtypes=dtypes,
    )
    return _TRANSFORM(result, "NCHW", out_layout)


def _draw_blocked_convolution(depthwise: bool, site: Site) -> Draft:
    choices, data = site.choices, site.tensor(rank=5)
    _, count, height, width, block = data.shape
    padding, dilation = draw_padding(choices, (2, 2)), draw_steps(choices, 2, 0.25)
    window = draw_window(choices, padded_shape((height, width), margins(padding, 2)), dilation)
    if depthwise:
        require(count * block > 1, "one channel makes an ordinary convolution")
        out_block = choices.pick([each for each in (block, *_BLOCKS) if count * block % each == 0])
        shape = (count * block // out_block, 1, *window, 1, out_block)
    else:
        shape = (choices.integer(1, 2), count, *window, block, choices.pick(_BLOCKS))
    return [data, draw_weight(site, data, shape, "")], {
        "strides": draw_steps(choices, 2, 0.4),
        "padding": padding,
        "dilation": dilation,
        "groups": count * block if depthwise else 1,
        "channels": shape[0] * shape[5],
        "kernel_size": window,
        "data_layout": f"NCHW{block}c",
        "kernel_layout": f"OIHW{shape[4]}i{shape[5]}o",
        "out_layout": f"NCHW{shape[5]}c",
        "out_dtype": data.dtype if choices.chance(0.5) else "",
    }


def _convolution_spec(name: str, depthwise: bool) -> Operator:
    def reference(x: np.ndarray, weight: np.ndarray, **attrs: Any) -> np.ndarray:
        require(attrs["groups"] == (x.shape[1] * x.shape[-1] if depthwise else 1), "not for these groups")
        return _blocked_convolution(x, weight, **attrs)

    return Operator(
        name,
        wraps(_blocked_convolution)(reference),
        partial(_draw_blocked_convolution, depthwise),
        FLOATS,
        spell=partial(python_call, f"relay.{name.lower()}"),
        family="nn.conv",
        rounding=1,
        terms=lambda _, weight, **__: math.prod(weight.shape[1:-1]),
    )


SPECS = [
    Operator(
        "nn.contrib_dense_pack",
        _dense_pack,
        _draw_dense_pack,
        NUMBERS,
        family="nn.dense",
        rounding=1,
        terms=lambda x, *_, **__: x.shape[1],
    ),
    _convolution_spec("nn.contrib_conv2d_NCHWc", depthwise=False),
    _convolution_spec("nn.contrib_depthwise_conv2d_NCHWc", depthwise=True),
]
