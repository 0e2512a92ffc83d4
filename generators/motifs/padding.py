"""Padding and dilation that are spelled as calls of their own, and can become attributes."""

from dataclasses import replace

import numpy as np

from generators.motifs.layers import CONV2D, Layer, add_layer, draw_channels, draw_features
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import fresh, known, near_miss, seldom_shared
from program.operators.pooling import require_no_late_window
from program.operators.site import Operand
from program.operators.windows import draw_padding, draw_steps, draw_window
from program.types import FLOATS, INTEGERS, NUMBERS

_RANKS = (CONV2D, CONV2D, CONV2D, 1, 3)


def _pad(canvas: Canvas, data: Operand, layout: str, value: int) -> Operand:
    """Near misses pad the channels, with another value, or in another mode."""
    choices = canvas.choices
    spared = "N" if near_miss(canvas) else "NC"
    most = 1 if len(layout) > 4 else 2
    widths = tuple(
        (0, 0) if letter in spared else (choices.integer(0, most), choices.integer(0, most))
        for letter in layout
    )
    fill = known(canvas, np.array(value + near_miss(canvas), data.dtype))
    mode = choices.pick(("edge", "reflect")) if near_miss(canvas) else None
    return seldom_shared(canvas, canvas.call("nn.pad", data, fill, pad_width=widths, pad_mode=mode))


def _pool(canvas: Canvas, kind: str, data: Operand, layout: str, **attrs: bool) -> None:
    choices = canvas.choices
    room = tuple(size for size, letter in zip(data.shape, layout, strict=True) if letter not in "NC")
    dilation = draw_steps(choices, len(room), 0.1)
    window = draw_window(choices, room, dilation)
    geometry = {
        "pool_size": window,
        "strides": draw_steps(choices, len(room), 0.5),
        "dilation": dilation,
        "padding": draw_padding(choices, tuple(size // 2 for size in window)),
        "ceil_mode": choices.chance(0.3),
    }
    require_no_late_window(room, *geometry.values())
    canvas.call(f"nn.{kind}_pool{len(room)}d", data, layout=layout, **geometry, **attrs)


def _padded_convolution(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, canvas.choices.pick(_RANKS))
    add_layer(canvas, _pad(canvas, data, layout, 0), layout)


def _padded_average(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, canvas.choices.pick(_RANKS), FLOATS)
    _pool(canvas, "avg", _pad(canvas, data, layout, 0), layout, count_include_pad=canvas.choices.chance(0.5))


def _padded_maximum(canvas: Canvas) -> None:
    """Only the lowest value of the dtype is neutral, and zero is what people write."""
    dtypes = NUMBERS if canvas.choices.chance(0.3) else INTEGERS
    data, layout = draw_features(canvas, canvas.choices.pick(_RANKS), dtypes)
    lowest = np.iinfo(data.dtype).min if data.dtype in INTEGERS else 0
    _pool(canvas, "max", _pad(canvas, data, layout, lowest), layout)


def _atrous_convolution(canvas: Canvas) -> None:
    """TensorFlow's dilated convolution, with its SAME padding or with none."""
    choices = canvas.choices
    sizes, blocks = (
        (choices.integer(low, high), choices.integer(low, high)) for low, high in ((5, 7), (1, 2))
    )
    window, inputs = draw_window(choices, (3, 3), (1, 1)), choices.integer(1, 4)
    data = fresh(canvas, NUMBERS if choices.chance(0.3) else FLOATS, (choices.integer(1, 2), *sizes, inputs))
    same = choices.chance(0.75)
    paddings, crops = [], []
    for size, block, taps in zip(sizes, blocks, window, strict=True):
        margin = (taps - 1) * block * same
        extra = -(size + margin) % block
        paddings.append((margin // 2, margin - margin // 2 + extra))
        crops.append((0, extra))
    layer = Layer("NHWC", draw_channels(canvas), window)
    if choices.chance(0.3):
        layer = replace(layer, channels=inputs, groups=inputs)
    tiles = canvas.call("nn.space_to_batch_nd", data, block_shape=blocks, paddings=tuple(paddings))
    result = seldom_shared(canvas, layer.on(canvas, tiles))
    canvas.call("nn.batch_to_space_nd", result, block_shape=blocks, crops=tuple(crops))


MOTIFS = [
    Motif(_padded_convolution, ("FoldExplicitPadding",)),
    Motif(_padded_average, ("FoldExplicitPadding",)),
    Motif(_padded_maximum, ("FoldExplicitPadding",)),
    Motif(_atrous_convolution, ("FlattenAtrousConv",)),
]
