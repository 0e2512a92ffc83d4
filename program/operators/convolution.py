"""Convolutions and transposed convolutions over one, two or three axes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.dense import draw_out_dtype, draw_weight, matrix_product
from program.operators.layouts import (
    channel_first,
    channel_last,
    convert,
    draw_layout,
    reorder,
    spatial_letters,
)
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require
from program.operators.windows import (
    crop,
    draw_padding,
    draw_steps,
    draw_window,
    extents,
    margins,
    padded_shape,
    require_positive,
    spread,
    surround,
    windows,
)
from program.types import NUMBERS


def _correlate(
    patches: np.ndarray, weight: np.ndarray, groups: int, dtypes: Sequence[str], out_dtype: str
) -> np.ndarray:
    """Applies a weight (output, input within the group, *window) to the windows of channel-first data."""
    rank = weight.ndim - 2
    batch, channels, *positions = patches.shape[:-rank]
    require(groups > 0 and channels == groups * weight.shape[1], "the weight does not match the channels")
    require(len(weight) % groups == 0, "the groups do not divide the output channels")
    columns = np.moveaxis(patches, range(2, 2 + rank), range(-rank, 0))
    columns = columns.reshape(batch, groups, -1, math.prod(positions))
    rows = weight.reshape(groups, len(weight) // groups, -1)
    return matrix_product(rows, columns, dtypes, out_dtype).reshape(batch, len(weight), *positions)


def _require_declared(weight: np.ndarray, channels: int | None, kernel_size: Shape | None) -> None:
    require(channels in (None, len(weight)), "channels differs from the weight's")
    require(kernel_size in (None, weight.shape[2:]), "kernel_size differs from the weight's")


def _convolution(rank: int) -> Callable[..., np.ndarray]:
    ones, zeros = (1,) * rank, (0,) * rank
    canonical, canonical_kernel = channel_first(rank), f"OI{spatial_letters(rank)}"

    def reference(
        data: np.ndarray,
        weight: np.ndarray,
        *,
        strides: Shape = ones,
        padding: Shape = zeros,
        dilation: Shape = ones,
        groups: int = 1,
        channels: int | None = None,
        kernel_size: Shape | None = None,
        data_layout: str = canonical,
        kernel_layout: str = canonical_kernel,
        out_layout: str = "",
        out_dtype: str = "",
        dtypes: Sequence[str],
    ) -> np.ndarray:
        data = convert(data, data_layout, canonical)
        weight = convert(weight, kernel_layout, canonical_kernel)
        if rank == 2 and channels and kernel_size and 1 < groups == data.shape[1] == len(weight):
            # Importers give a depthwise weight as (input, multiplier, height, width).
            weight = weight.reshape(-1, 1, *weight.shape[2:])
        _require_declared(weight, channels, kernel_size)
        require(rank > 1 or groups == 1 or bool(channels and kernel_size), "groups is documented as unused")
        patches = windows(surround(data, margins(padding, rank)), weight.shape[2:], strides, dilation)
        result = _correlate(patches, weight, groups, dtypes, out_dtype)
        return convert(result, canonical, out_layout or data_layout)

    return reference


def _transposed_convolution(rank: int) -> Callable[..., np.ndarray]:
    ones, zeros = (1,) * rank, (0,) * rank
    canonical, canonical_kernel = channel_first(rank), f"IO{spatial_letters(rank)}"

    def reference(
        data: np.ndarray,
        weight: np.ndarray,
        *,
        strides: Shape = ones,
        padding: Shape = zeros,
        dilation: Shape = ones,
        groups: int = 1,
        channels: int | None = None,
        kernel_size: Shape | None = None,
        data_layout: str = canonical,
        kernel_layout: str = canonical_kernel,
        out_layout: str = "",
        output_padding: Shape = zeros,
        out_dtype: str = "",
        dtypes: Sequence[str],
    ) -> np.ndarray:
        """The gradient of a convolution: the spread data meets the mirrored weight at every overlap."""
        require_positive(rank, strides, dilation)
        require(all(0 <= extra < s for extra, s in zip(output_padding, strides, strict=True)), "too wide")
        weight = _mirrored(convert(weight, kernel_layout, canonical_kernel), groups)
        _require_declared(weight, channels, kernel_size)
        reaches = zip(extents(weight.shape[2:], dilation), output_padding, strict=True)
        data = spread(convert(data, data_layout, canonical), strides)
        data = surround(data, [(reach - 1, reach - 1 + extra) for reach, extra in reaches])
        patches = windows(crop(data, margins(padding, rank)), weight.shape[2:], ones, dilation)
        result = _correlate(patches, weight, groups, dtypes, out_dtype)
        return convert(result, canonical, out_layout or data_layout)

    return reference


def _mirrored(weight: np.ndarray, groups: int) -> np.ndarray:
    """Reverses the window, and swaps inputs and outputs within each group."""
    require(groups > 0 and len(weight) % groups == 0, "the groups do not divide the input channels")
    grouped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    return np.flip(grouped.reshape(-1, *grouped.shape[2:]), tuple(range(2, weight.ndim)))


def _terms(
    data: np.ndarray, weight: np.ndarray, *, data_layout: str, kernel_layout: str, groups: int, **_: object
) -> int:
    window = (size for size, letter in zip(weight.shape, kernel_layout, strict=True) if letter not in "IO")
    return data.shape[data_layout.index("C")] // groups * math.prod(window)


def _draw_channels(site: Site, inputs: int, grouped: bool) -> tuple[int, int]:
    """The number of groups and of output channels."""
    if inputs == 1 or not (grouped and site.choices.chance(0.4)):
        return 1, site.dimension()
    groups = site.choices.pick([count for count in range(2, inputs + 1) if inputs % count == 0])
    return groups, groups * site.choices.weighted({1: 3, 2: 2, 3: 1})


def _draw_declared(site: Site, channels: int, window: Shape, needed: bool) -> dict[str, Any]:
    """Importers declare both attributes, and people often neither."""
    declared = {"channels": channels, "kernel_size": window}
    if needed or site.choices.chance(0.5):
        return declared
    return {name: value for name, value in declared.items() if site.choices.chance(0.25)}


def _draw_kernel_layout(site: Site, rank: int, data_layout: str, depthwise: bool) -> str:
    first, last = f"OI{spatial_letters(rank)}", f"{spatial_letters(rank)}IO"
    if rank == 2:
        # Only `conv2d` says which pairs of layouts it takes.
        return first if data_layout == "NCHW" else "HWOI" if depthwise else last
    return first if (data_layout == channel_first(rank)) != site.choices.chance(0.05) else last


def _draw_convolution(rank: int, site: Site) -> Draft:
    choices, data, layout = site.choices, site.tensor(rank=rank + 2), draw_layout(site, rank)
    _, inputs, *sizes = reorder(data.shape, layout, channel_first(rank))
    groups, channels = _draw_channels(site, inputs, grouped=True)
    padding, dilation = draw_padding(choices, (2,) * rank), draw_steps(choices, rank, 0.25)
    window = draw_window(choices, padded_shape(tuple(sizes), margins(padding, rank)), dilation)
    kernel_layout = _draw_kernel_layout(site, rank, layout, depthwise=1 < groups == inputs == channels)
    shape = reorder((channels, inputs // groups, *window), f"OI{spatial_letters(rank)}", kernel_layout)
    out_dtype = draw_out_dtype(site, data)
    return [data, draw_weight(site, data, shape, out_dtype)], {
        "strides": draw_steps(choices, rank, 0.4),
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        **_draw_declared(site, channels, window, needed=rank == 1 < groups),
        "data_layout": layout,
        "kernel_layout": kernel_layout,
        "out_layout": choices.weighted({"": 36, channel_first(rank): 2, channel_last(rank): 2}),
        "out_dtype": out_dtype,
    }


def _draw_transposed(rank: int, site: Site) -> Draft:
    """Dilation is rare, since TVM 0.19 refuses it. Only over two axes does it take other layouts."""
    choices, data = site.choices, site.tensor(rank=rank + 2)
    canonical_kernel = f"IO{spatial_letters(rank)}"
    layout, kernel_layout = channel_first(rank), canonical_kernel
    if rank == 2 and choices.chance(0.2):
        layout, kernel_layout = "NHWC", choices.pick(("HWOI", "HWIO", "IOHW", "OHWI"))
    elif rank == 2 and choices.chance(0.25):
        kernel_layout = choices.pick(("OIHW", "OIHW", "HWOI", "OIWH"))
    inputs = data.shape[layout.index("C")]
    groups, channels = _draw_channels(site, inputs, grouped=rank < 3)
    window, strides = draw_window(choices, (4,) * rank, (1,) * rank), draw_steps(choices, rank, 0.6)
    # Reading the weight, the type checker forgets the groups, and over three axes it swaps the window's
    # height and width. Every later call would then be ill-typed in a way of its own.
    declared = _draw_declared(site, channels, window, needed=groups > 1 or len(set(window[1:])) > 1)
    out_dtype = draw_out_dtype(site, data)
    shape = reorder((inputs, channels // groups, *window), canonical_kernel, kernel_layout)
    return [data, draw_weight(site, data, shape, out_dtype)], {
        "strides": strides,
        "dilation": draw_steps(choices, rank, 0.04),
        "data_layout": layout,
        "kernel_layout": kernel_layout,
        "padding": draw_padding(choices, tuple(min(size, 2) for size in window)),
        "groups": groups,
        **declared,
        "output_padding": tuple(choices.integer(0, stride - 1) for stride in strides),
        "out_dtype": out_dtype,
    }


# A term is rounded once as a product and once as it is added.
SPECS = [
    Operator(
        f"nn.conv{rank}d{suffix}",
        build(rank),
        partial(draw, rank),
        NUMBERS,
        rounding=1,
        terms=_terms,
        family=f"nn.conv{suffix}",
        weight=4 if rank == 2 else 2,
    )
    for suffix, build, draw in (
        ("", _convolution, _draw_convolution),
        ("_transpose", _transposed_convolution, _draw_transposed),
    )
    for rank in (1, 2, 3)
]
