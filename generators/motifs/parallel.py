"""Branches that apply the same kind of layer to one tensor, and can be merged into one call."""

from collections.abc import Callable
from dataclasses import replace

from generators.motifs.layers import (
    CONV2D,
    DENSE,
    add_layer,
    bias_add,
    draw_channels,
    draw_features,
    draw_layer,
    draw_weight,
    per_channel,
)
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ACTIVATIONS, follow, near_miss, seldom_shared, small
from program.operators.site import Operand


def _branch_out(canvas: Canvas, layout: str, head: Callable[[], Operand]) -> None:
    """The passes merge three branches or more, and with them the calls that all go on to make.

    Those calls have the same operators in each branch, and attributes and operands of their own.
    """
    choices = canvas.choices
    binary = (per_channel(layout, name) for name in ("add", "multiply", "subtract", "maximum"))
    links = [*ACTIVATIONS, *binary, bias_add(layout), bias_add(layout)]
    tail = [choices.pick(links) for _ in range(choices.integer(0, 2))]
    ends = []
    for _ in range(choices.weighted({3: 6, 4: 2, 2: 1})):
        data = head()
        for link in tail:
            data = follow(canvas, seldom_shared(canvas, data), links if near_miss(canvas) else [link])
        if data.rank == len(layout) == 4 and choices.chance(0.2):  # as in an Inception block
            data = add_layer(canvas, data, layout)
        ends.append(data)
    axis = layout.index("C")
    others = {(end.rank, end.dtype, end.shape[:axis], end.shape[axis + 1 :]) for end in ends}
    if len(others) == 1 and choices.chance(0.4):
        canvas.call("concatenate", ends, axis=axis)


def _parallel_layers(canvas: Canvas, rank: int) -> None:
    data, layout = draw_features(canvas, rank)
    layer, same_size = draw_layer(canvas, data, layout, grouped=0), canvas.choices.chance(0.6)

    def head() -> Operand:
        if canvas.choices.chance(0.06):
            return draw_layer(canvas, data, layout).on(canvas, data)
        return (layer if same_size else replace(layer, channels=draw_channels(canvas))).on(canvas, data)

    _branch_out(canvas, layout, head)


def _parallel_convolutions(canvas: Canvas) -> None:
    _parallel_layers(canvas, CONV2D)


def _parallel_dense(canvas: Canvas) -> None:
    _parallel_layers(canvas, DENSE)


def _parallel_batch_matmul(canvas: Canvas) -> None:
    data = small(canvas, rank=3)
    batch, _, inner = data.shape

    def head() -> Operand:
        flipped = canvas.choices.chance(0.06)
        matrix = (draw_channels(canvas), inner)[:: -1 if flipped else 1]
        weight = draw_weight(canvas, (1 if near_miss(canvas) else batch, *matrix), data.dtype)
        return canvas.call("nn.batch_matmul", data, weight, transpose_b=False if flipped else None)

    _branch_out(canvas, "BNC", head)


MOTIFS = [
    Motif(_parallel_convolutions, ("CombineParallelConv2D", "BatchingOps"), weight=2),
    Motif(_parallel_dense, ("CombineParallelDense", "BatchingOps"), weight=2),
    Motif(_parallel_batch_matmul, ("CombineParallelBatchMatmul", "BatchingOps")),
]
