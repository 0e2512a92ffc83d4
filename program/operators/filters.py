"""Relatives of convolution: morphological dilation, correlation of two images, and deformable windows."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.dense import matrix_product
from program.operators.layouts import convert, draw_layout, reorder
from program.operators.movement import require_same
from program.operators.sampling import WIDE_FLOATS, coordinate_error, interpolate
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require, require_fits
from program.operators.windows import (
    draw_padding,
    draw_steps,
    draw_window,
    margins,
    padded_shape,
    surround,
    windows,
)
from program.types import FLOATS, NUMBERS


def _dilation2d(
    x: np.ndarray,
    weight: np.ndarray,
    *,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilations: Shape = (1, 1),
    data_layout: str = "NCHW",
    kernel_layout: str = "IHW",
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same([*dtypes, out_dtype or dtypes[0]])
    x, weight = convert(x, data_layout, "NCHW"), convert(weight, kernel_layout, "IHW")
    require(x.shape[1] == len(weight), "the weight does not match the channels")

    def dilated(fill: Any) -> np.ndarray:
        patches = windows(surround(x, margins(padding, 2), fill), weight.shape[1:], strides, dilations)
        return patches + weight[:, None, None]

    sums, lowest = dilated(0), min(x.min() + weight.min() - weight.max(), 0) - 1
    require_fits(sums, dtypes[0])
    result = sums.max((-2, -1))
    require(result == dilated(lowest).max((-2, -1)), "whether the padding counts as zeros is not documented")
    return convert(result, "NCHW", data_layout)


def _draw_dilation2d(site: Site) -> Draft:
    choices, layout = site.choices, draw_layout(site, 2)
    padded = choices.chance(0.5)
    # Against data that is this large the padding loses, whatever it holds.
    data, dilations = site.tensor(rank=4, low=4 if padded else None), draw_steps(choices, 2, 0.3)
    _, channels, *sizes = reorder(data.shape, layout, "NCHW")
    window, kernel_layout = (
        draw_window(choices, tuple(sizes), dilations),
        layout.replace("N", "").replace("C", "I"),
    )
    weight = site.tensor(data.dtype, shape=reorder((channels, *window), "IHW", kernel_layout), low=-2, high=2)
    return [data, weight], {
        "strides": draw_steps(choices, 2, 0.4),
        "padding": draw_padding(choices, tuple((size - 1) * padded for size in window)),
        "dilations": dilations,
        "data_layout": layout,
        "kernel_layout": kernel_layout,
        "out_dtype": data.dtype if choices.chance(0.2) else "",
    }


def _correlation(
    first: np.ndarray,
    second: np.ndarray,
    *,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    padding: Shape,
    is_multiply: bool,
    layout: str,
    dtypes: Sequence[str],
) -> np.ndarray:
    """FlowNet's layer. The documented formula is its paper's, which leaves out that the sum is a mean."""
    require_same(dtypes)
    require(layout == "NCHW" and first.ndim == 4 and first.shape == second.shape, "the shapes differ")
    require(kernel_size % 2 == 1 and max_displacement >= 0 and stride2 > 0, "invalid window")
    first, second = (surround(each, margins(padding, 2)) for each in (first, second))
    height, width = (size - 2 * max_displacement for size in first.shape[2:])
    require(min(height, width) >= kernel_size, "nothing is left")

    def shifted(image: np.ndarray, down: int, right: int) -> np.ndarray:
        return image[..., max_displacement + down :, max_displacement + right :][..., :height, :width]

    reach, centre, planes = max_displacement // stride2 * stride2, shifted(first, 0, 0), []
    for shift in itertools.product(range(-reach, reach + 1, stride2), repeat=2):
        other = shifted(second, *shift)
        planes.append(centre * other if is_multiply else np.abs(centre - other))
    terms = np.stack(planes, 1)
    require_fits(np.abs(terms).max() * first.shape[1] * kernel_size**2, dtypes[0])
    return windows(terms.mean(2), (kernel_size,) * 2, (stride1,) * 2, (1, 1)).mean((-2, -1))


def _draw_correlation(site: Site) -> Draft:
    choices, first = site.choices, site.tensor(rank=4)
    padding = draw_padding(choices, (2, 2))
    room = (min(padded_shape(first.shape[2:], margins(padding, 2))) - 1) // 2
    displacement = choices.integer(0, min(room, 2))
    return [first, site.tensor(first.dtype, shape=first.shape)], {
        "kernel_size": 2 * choices.integer(0, min(room - displacement, 1)) + 1,
        "max_displacement": displacement,
        "stride1": choices.integer(1, 2),
        "stride2": choices.integer(1, 2),
        "padding": padding,
        "is_multiply": not choices.chance(0.5),
        "layout": "NCHW",
    }


def _regular_taps(sizes: Shape, window: Shape, strides: Shape, padding: Shape, dilation: Shape) -> np.ndarray:
    """Where an ordinary convolution reads, as (tap, row or column, *position)."""
    widths = margins(padding, 2)
    coordinates = np.indices(padded_shape(sizes, widths)) - np.array(widths)[:, :1, None]
    taps = windows(coordinates, window, strides, dilation)
    return np.moveaxis(taps.reshape(*taps.shape[:3], -1), -1, 0)


def _deformable_conv2d(
    x: np.ndarray,
    offsets: np.ndarray,
    weight: np.ndarray,
    *,
    strides: Shape = (1, 1),
    padding: Shape = (0, 0),
    dilation: Shape = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
    channels: int,  # the Python API cannot convert its own default
    kernel_size: Shape | None = None,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_layout: str = "",
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same(dtypes)
    x, offsets = convert(x, data_layout, "NCHW"), convert(offsets, data_layout, "NCHW")
    weight, (batch, inputs, *sizes) = convert(weight, kernel_layout, "OIHW"), x.shape
    require(channels == len(weight) and kernel_size in (None, weight.shape[2:]), "not the weight's")
    require(inputs == groups * weight.shape[1] and inputs % deformable_groups == 0, "the groups do not fit")
    taps = _regular_taps(tuple(sizes), weight.shape[2:], strides, padding, dilation)
    require(offsets.shape == (batch, deformable_groups * len(taps) * 2, *taps.shape[2:]), "wrong offsets")
    at = offsets.reshape(-1, *taps.shape) + taps
    beyond = np.maximum(-at, at - np.reshape(sizes, (2, 1, 1)) + 1).max(2)
    require((beyond <= 0) | (beyond >= 1), "implementations disagree within a pixel of the image")
    images = x.reshape(len(at), -1, *sizes)
    samples = [interpolate(image, [each[:, 0], each[:, 1]]) for image, each in zip(images, at, strict=True)]
    columns = np.reshape(samples, (batch, groups, -1, math.prod(taps.shape[2:])))
    result = matrix_product(weight.reshape(groups, len(weight) // groups, -1), columns, dtypes, out_dtype)
    return convert(result.reshape(batch, -1, *taps.shape[2:]), "NCHW", out_layout or data_layout)


def _deformable_error(x: np.ndarray, _: np.ndarray, weight: np.ndarray, **attrs: Any) -> float:
    gain = np.abs(convert(weight, attrs["kernel_layout"], "OIHW")).sum((1, 2, 3)).max()
    reach = sum(reorder(x.shape, attrs["data_layout"], "NCHW")[2:])
    return coordinate_error(x, reach, attrs["dtypes"][0]) * float(gain)


def _draw_deformable_conv2d(site: Site) -> Draft:
    choices, layout, rng = site.choices, draw_layout(site, 2), site.choices.rng()
    data = site.tensor(rank=4, where=lambda shape: math.prod(shape) <= 200 and shape[0] <= 3)
    batch, inputs, *sizes = reorder(data.shape, layout, "NCHW")
    divisors = [count for count in (1, 2, 3) if inputs % count == 0]
    deformable_groups, groups = choices.pick(divisors), choices.pick(divisors) if choices.chance(0.1) else 1
    strides, dilation = draw_steps(choices, 2, 0.4), draw_steps(choices, 2, 0.25)
    padding, channels = draw_padding(choices, (1, 1)), groups * choices.integer(1, 4)
    window = draw_window(choices, padded_shape(tuple(sizes), margins(padding, 2)), dilation)
    taps = _regular_taps(tuple(sizes), window, strides, padding, dilation)
    shape = (batch, deformable_groups, *taps.shape)
    # Eighths are exact, so that a sample on the image's edge stays on it.
    inside = np.round(rng.random(shape) * (np.reshape(sizes, (2, 1, 1)) - 1) * 8) / 8
    at = np.where(rng.random(shape) < 0.08, rng.choice([-2, max(sizes) + 1], shape), inside)
    offsets = convert((at - taps).reshape(batch, -1, *taps.shape[2:]), "NCHW", layout)
    kernel_layout = "OIHW" if layout == "NCHW" else "HWIO"
    weight = site.tensor(
        data.dtype, shape=reorder((channels, inputs // groups, *window), "OIHW", kernel_layout)
    )
    return [data, site.given(offsets.astype(data.dtype, order="C")), weight], {
        "strides": strides,
        "padding": padding,
        "dilation": dilation,
        "deformable_groups": deformable_groups,
        "groups": groups,
        "channels": channels,
        "kernel_size": window if choices.chance(0.7) else None,
        "data_layout": layout,
        "kernel_layout": kernel_layout,
    }


SPECS = [
    Operator("image.dilation2d", _dilation2d, _draw_dilation2d, NUMBERS, rounding=1),
    Operator(
        "nn.correlation",
        _correlation,
        _draw_correlation,
        FLOATS,
        rounding=2,
        terms=lambda first, _, kernel_size, **__: first.shape[1] * kernel_size**2,
    ),
    Operator(
        "nn.deformable_conv2d",
        _deformable_conv2d,
        _draw_deformable_conv2d,
        WIDE_FLOATS,
        rounding=1,
        scale=_deformable_error,
        steady=(1,),
    ),
]
