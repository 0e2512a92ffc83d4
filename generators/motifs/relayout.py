"""Calls that must follow when the layer before them changes its layout."""

from dataclasses import replace
from functools import partial

from generators.motifs.layers import (
    CONV2D,
    DENSE,
    add_layer,
    axis_of,
    batch_norm,
    bias_add,
    draw_channels,
    draw_features,
    draw_layer,
    per_channel,
)
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ACTIVATIONS, Link, chain, follow, partner, static_specs, with_partner
from program.operators.site import Operand
from program.operators.windows import draw_steps, draw_window
from program.types import FLOATS

_LAYOUT_PASSES = ("ConvertLayout", "AlterOpLayout")
# Each has a rule of its own for translating its axes into the new layout.
_WITH_RULES = (
    *("sum", "max", "min", "mean", "prod", "argmax", "argmin", "variance"),
    *("nn.pad", "nn.mirror_pad", "strided_slice", "strided_slice", "slice_like", "split", "take", "repeat"),
    *("squeeze", "expand_dims", "transpose", "reshape", "nn.batch_flatten", "concatenate", "where"),
    *("nn.softmax", "nn.log_softmax", "nn.prelu", "nn.lrn", "nn.l2_normalize", "nn.dropout"),
    *("nn.instance_norm", "nn.layer_norm", "nn.group_norm", "topk", "cast", "broadcast_to_like"),
    *("nn.max_pool2d", "nn.avg_pool2d", "nn.adaptive_avg_pool2d", "nn.adaptive_max_pool2d"),
    *("image.resize2d", "nn.upsampling", "nn.depth_to_space", "nn.space_to_depth", "nn.conv2d_transpose"),
    *("vision.roi_align", "vision.roi_pool", "nn.deformable_conv2d"),
)


def _pool(layout: str, canvas: Canvas, data: Operand) -> Operand:
    """Unlike a drawn pool, it names the layout of the layer."""
    choices, kind = canvas.choices, canvas.choices.pick(("max", "avg"))
    if choices.chance(0.3):
        return canvas.call(f"nn.global_{kind}_pool2d", data, layout=layout)
    room = tuple(data.shape[axis_of(letter, data, layout)] for letter in "HW")
    attrs = {"pool_size": draw_window(choices, room, (1, 1)), "strides": draw_steps(choices, 2, 0.5)}
    return canvas.call(f"nn.{kind}_pool2d", data, layout=layout, **attrs)


def _slice_channels(layout: str, canvas: Canvas, data: Operand) -> Operand:
    """The cut falls on the edge of a block of channels, or inside one."""
    choices, axis = canvas.choices, axis_of("C", data, layout)
    begin = choices.integer(0, data.shape[axis] - 1)
    end, stride = choices.integer(begin + 1, data.shape[axis]), choices.weighted({1: 4, 2: 1})
    if begin and choices.chance(0.4):
        return choices.pick(canvas.fields("split", data, indices_or_sections=(begin,), axis=axis))
    if choices.chance(0.5):
        return canvas.call("strided_slice", data, begin=(begin,), end=(end,), strides=(stride,), axes=(axis,))
    bounds = {"begin": (0,) * axis + (begin,), "end": (*data.shape[:axis], end)}
    return canvas.call("strided_slice", data, **bounds, strides=(1,) * axis + (stride,))


def _any_operator(canvas: Canvas, data: Operand) -> Operand:
    return canvas.apply(canvas.choices.pick(static_specs(canvas, data.dtype)).name, data)


def _channel_links(layout: str) -> list[Link]:
    links = [per_channel(layout, "add", "multiply", "maximum"), bias_add(layout), batch_norm(layout)]
    return [*links, with_partner("add", "multiply", "less"), partial(_slice_channels, layout)]


def _after_convolution(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, CONV2D)
    data = chain(canvas, add_layer(canvas, data, layout), ACTIVATIONS, 0, 1)
    others: list[Link] = [partial(_pool, layout), _any_operator]
    chain(canvas, data, [*_WITH_RULES, *_channel_links(layout) * 2, *others * 4], 1, 3)


def _between_convolutions(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, CONV2D, FLOATS)
    links = [*_channel_links(layout), partial(_pool, layout), "nn.pad", "nn.softmax", "nn.upsampling"]
    data = chain(canvas, add_layer(canvas, data, layout), links, 1, 2)
    if data.rank == len(layout):
        follow(canvas, data, [lambda canvas, data: add_layer(canvas, data, layout)])


def _joined_convolutions(canvas: Canvas) -> None:
    """Operands that arrive in different layouts: other blocks of channels, or none."""
    choices = canvas.choices
    data, layout = draw_features(canvas, CONV2D)
    layer = draw_layer(canvas, data, layout, grouped=0)
    left = layer.on(canvas, data)
    if choices.chance(0.6):
        axis = layout.index("C") if choices.chance(0.7) else canvas.axis(data.rank)
        if layout[axis] == "C" and choices.chance(0.6):
            layer = replace(layer, channels=draw_channels(canvas))
        parts = [left, layer.on(canvas, data)]
        if choices.chance(0.3):
            parts.append(canvas.tensor(left.dtype, shape=left.shape))
        joined = canvas.call("concatenate", choices.shuffled(parts), axis=axis)
    else:
        right = layer.on(canvas, data) if choices.chance(0.5) else partner(canvas, left)
        right = chain(canvas, right, [partial(_summarize, layout)], 0, 1)
        joined = canvas.call(choices.pick(("add", "subtract", "maximum")), *choices.shuffled((left, right)))
    chain(canvas, joined, _WITH_RULES, 0, 1)


def _summarize(layout: str, canvas: Canvas, data: Operand) -> Operand:
    """A reduction that keeps its axes, so that it is broadcast in the new layout."""
    axes = tuple(map(layout.index, canvas.choices.pick(("HW", "C", "CHW", "W"))))
    return canvas.call(canvas.choices.pick(("max", "mean", "sum")), data, axis=axes, keepdims=True)


def _squeezed(canvas: Canvas) -> None:
    """A layer leaves one channel or one row, and that axis goes, although the new layout may split it."""
    data, layout = draw_features(canvas, CONV2D)
    layer = draw_layer(canvas, data, layout, grouped=0)
    if canvas.choices.chance(0.5):
        data = replace(layer, channels=1).on(canvas, data)
    else:
        data = _summarize(layout, canvas, layer.on(canvas, data))
    chain(canvas, canvas.apply("squeeze", data), _WITH_RULES, 0, 1)


def _after_other_layer(canvas: Canvas) -> None:
    """Dense weights get packed, and the other convolutions have layout rules of their own."""
    rank = canvas.choices.pick((DENSE, DENSE, 3, CONV2D))
    data, layout = draw_features(canvas, rank, FLOATS)
    if rank == CONV2D:
        data, layout = canvas.apply("nn.conv2d_transpose", data), "NCHW"
    else:
        data = add_layer(canvas, data, layout)
    chain(canvas, data, [*_WITH_RULES, *_channel_links(layout) * 3], 1, 2)


MOTIFS = [
    Motif(_after_convolution, _LAYOUT_PASSES, weight=6),
    Motif(_between_convolutions, _LAYOUT_PASSES, weight=2),
    Motif(_joined_convolutions, _LAYOUT_PASSES, weight=2),
    Motif(_squeezed, _LAYOUT_PASSES),
    Motif(_after_other_layer, _LAYOUT_PASSES),
]
