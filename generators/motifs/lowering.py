"""Calls that a pass replaces with other calls: plainer, faster, narrower or sparse."""

from dataclasses import replace

from generators.motifs.layers import CONV2D, DENSE, Layer, add_layer, bias_add, draw_features, draw_layer
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ELEMENTWISE, chain, follow, fresh, known, near_miss, small
from generators.values import draw_array
from program.operators.layouts import channel_first, draw_layout, reorder
from program.operators.movement import NOT_SCALAR
from program.operators.quantized_levels import BYTES
from program.operators.spec import require
from program.types import FLOATS

_TRAINING = (
    "nn.batch_norm",
    "nn.layer_norm",
    "nn.group_norm",
    "nn.instance_norm",
    "nn.l2_normalize",
    "nn.dropout",
)
_APPROXIMATED = ("exp", "erf", "tanh", "nn.softmax")


def _one_of(canvas: Canvas, names: tuple[str, ...], rank: range) -> None:
    data = chain(canvas, canvas.tensor(rank=rank), ELEMENTWISE, 0, 1)
    result = follow(canvas, data, names)
    require(result is not data, "none of them took the data")
    chain(canvas, result, (*names, *ELEMENTWISE), 0, 1)


def _normalization(canvas: Canvas) -> None:
    _one_of(canvas, _TRAINING, range(2, 6))


def _transcendental(canvas: Canvas) -> None:
    _one_of(canvas, _APPROXIMATED, NOT_SCALAR)


def _biases(canvas: Canvas) -> None:
    chain(canvas, small(canvas, rank=NOT_SCALAR), ("nn.bias_add",), 1, 2)


def _byte_layer(canvas: Canvas) -> None:
    """Bytes over their whole range, summed in int32. x86 with SSE 4.2 shifts signs and pads channels."""
    choices = canvas.choices
    features, layout = draw_features(canvas, choices.pick((CONV2D, CONV2D, DENSE)), BYTES)
    data = features
    if choices.chance(0.7):
        data = canvas.input(draw_array(choices, features.shape, features.dtype, None, None))
    layer = draw_layer(canvas, data, layout, grouped=0.15).having(out_dtype="int32")
    dtype = canvas.dtype(BYTES) if choices.chance(0.4) else canvas.dtype(("int8",))
    weight = known(canvas, draw_array(choices, layer.weight_shape(data), dtype, None, None))
    chain(canvas, layer.on(canvas, data, weight), (bias_add(layout), "nn.relu", "clip", "cast"), 0, 2)


def _legalized(canvas: Canvas) -> None:
    """Calls that every processor gets in another form."""
    if canvas.choices.chance(0.25):
        data = canvas.call("erf", small(canvas, ("float16",)))
    else:
        data = canvas.apply("nn.conv2d_transpose", draw_features(canvas, CONV2D)[0])
    chain(canvas, data, ELEMENTWISE, 0, 1)


def _mixed_precision(canvas: Canvas) -> None:
    """A layer that goes to half precision, then calls that follow it there and calls that must not."""
    data, layout = draw_features(canvas, canvas.choices.pick((CONV2D, DENSE)), ("float32",))
    following = (*ELEMENTWISE, bias_add(layout), "concatenate", "split", "nn.pad", "where", "nn.max_pool2d")
    staying = ("nn.softmax", "sum", "mean", "exp", "erf", "nn.layer_norm", "cast", "argmax", "zeros_like")
    chain(canvas, add_layer(canvas, data, layout), following + staying, 1, 3)


def _sparse_weight(canvas: Canvas) -> None:
    """A convolution that keeps the image's size, with a weight that is mostly zeros."""
    choices, layout = canvas.choices, draw_layout(canvas, CONV2D)
    inputs, channels, taps = choices.pick((4, 2, 8)), choices.pick((4, 2, 8)), choices.pick((1, 3))
    shape = reorder((1, inputs, choices.integer(3, 5), choices.integer(3, 5)), channel_first(CONV2D), layout)
    data = fresh(canvas, FLOATS if near_miss(canvas) else ("float32",), shape)
    layer = Layer(layout, channels, (taps, taps)).having(padding=(taps // 2,) * 2)
    if near_miss(canvas):
        layer = replace(draw_layer(canvas, data, layout), declared=True)
    weight = draw_array(choices, layer.weight_shape(data), data.dtype, -2, 2)
    weight[choices.rng().random(weight.shape) < choices.pick((0.9, 0.75))] = 0
    chain(canvas, layer.on(canvas, data, known(canvas, weight)), ELEMENTWISE, 0, 1)


MOTIFS = [
    Motif(_normalization, ("SimplifyInference",)),
    Motif(_transcendental, ("FastMath",)),
    Motif(_biases, ("CanonicalizeOps",)),
    Motif(_byte_layer, ("Legalize",), weight=2),
    Motif(_legalized, ("Legalize",)),
    Motif(_mixed_precision, ("ToMixedPrecision",), weight=2),
    Motif(_sparse_weight, ("Conv2dToSparse2",)),
]
