"""A scale for each channel, before or after a layer, which can move into the layer's weight."""

from generators.motifs.layers import (
    ANY_RANK,
    add_layer,
    batch_norm,
    bias_add,
    draw_features,
    draw_layer,
    per_channel,
)
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import Link, chain, follow, near_miss, seldom_shared
from program.types import FLOATS


def _scale(layout: str) -> Link:
    """Only a positive scale may cross a rectifier."""
    return per_channel(layout, "multiply", positive=0.65)


def _between(canvas: Canvas, layout: str) -> list[Link]:
    """What a scale can cross or, as a near miss, also what it cannot."""
    crossed = ["nn.relu", "nn.relu", "nn.leaky_relu", per_channel(layout, "add", "subtract")]
    return [*crossed, "clip", "abs", per_channel(layout, "maximum")] if near_miss(canvas) else crossed


def _scale_before_layer(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, canvas.choices.pick(ANY_RANK))
    data = seldom_shared(canvas, follow(canvas, data, [_scale(layout)]))
    data = chain(canvas, data, _between(canvas, layout), 0, 2)
    for _ in range(canvas.choices.weighted({1: 4, 2: 1})):
        add_layer(canvas, data, layout)


def _scale_after_layer(canvas: Canvas) -> None:
    data, layout = draw_features(canvas, canvas.choices.pick(ANY_RANK))
    layer = draw_layer(canvas, data, layout)
    result = seldom_shared(canvas, layer.on(canvas, data))
    result = chain(canvas, result, [*_between(canvas, layout), bias_add(layout)], 0, 2)
    if canvas.choices.chance(0.25):
        result = canvas.call(canvas.choices.pick(("add", "subtract")), result, layer.on(canvas, data))
    chain(canvas, result, [_scale(layout)], 1, 2)


def _normalized_layer(canvas: Canvas) -> None:
    """`batch_norm` after a layer, before one, or between two."""
    data, layout = draw_features(canvas, canvas.choices.pick(ANY_RANK), FLOATS)
    before, after = canvas.choices.weighted({(True, False): 2, (False, True): 1, (True, True): 1})
    if before:
        data = chain(canvas, add_layer(canvas, data, layout), [bias_add(layout)], 0, 1)
    data = chain(canvas, follow(canvas, data, [batch_norm(layout)]), ["nn.relu"], 0, 1)
    if after:
        add_layer(canvas, data, layout)


MOTIFS = [
    Motif(_scale_before_layer, ("FoldScaleAxis", "ForwardFoldScaleAxis"), weight=3),
    Motif(_scale_after_layer, ("FoldScaleAxis", "BackwardFoldScaleAxis"), weight=3),
    Motif(_normalized_layer, ("SimplifyInference",), weight=2),
]
