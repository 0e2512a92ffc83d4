"""Graphs that must be cut into kernels, or into a vendor's regions and the rest."""

from generators.motifs.layers import CONV2D, DENSE, add_layer, bias_add, draw_features, per_channel
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import (
    ACTIVATIONS,
    ELEMENTWISE,
    chain,
    follow,
    fresh,
    seldom_shared,
    small,
)
from program.operators.movement import NOT_SCALAR
from program.operators.site import Operand

_INJECTIVE = ("transpose", "reshape", "strided_slice", "expand_dims", "reverse", "repeat", "nn.pad", "take")
_REDUCTIONS = ("sum", "max", "min", "mean")
_PARTITIONING = ("AnnotateTarget", "MergeCompilerRegions", "PartitionGraph")


def _join(canvas: Canvas, left: Operand, right: Operand) -> Operand:
    return canvas.call(canvas.choices.pick(("add", "add", "subtract", "maximum", "multiply")), left, right)


def _reduce(canvas: Canvas, data: Operand) -> Operand:
    axis = (canvas.axis(data.rank),) if data.rank else None
    return canvas.call(canvas.choices.pick(_REDUCTIONS), data, axis=axis, keepdims=True)


def _with_leading_axis(canvas: Canvas, data: Operand) -> Operand:
    if canvas.choices.chance(0.6):
        return canvas.call("expand_dims", data, axis=0)
    return canvas.call("reshape", data, newshape=(1, *data.shape))


def _diamond(canvas: Canvas) -> None:
    """Two paths that meet again. One may hold a call that cannot be fused or offloaded with the others."""
    if canvas.choices.chance(0.35):
        top = add_layer(canvas, *draw_features(canvas, canvas.choices.pick((CONV2D, DENSE))))
    else:
        top = follow(canvas, small(canvas, rank=NOT_SCALAR), ELEMENTWISE)
    for _ in range(canvas.choices.weighted({1: 3, 2: 1})):
        left = chain(canvas, top, ELEMENTWISE, 0, 2)
        right = chain(canvas, top, (*ACTIVATIONS, _reduce, _reduce, "nn.softmax", "reverse", "sort"), 1, 2)
        top = _join(canvas, left, right)


def _layer_into_diamond(canvas: Canvas) -> None:
    """A layer joins one path, and the other changes the shape. Its schedule then gets the whole kernel."""
    layer = add_layer(canvas, *draw_features(canvas, canvas.choices.pick((CONV2D, DENSE, DENSE))))
    top = follow(canvas, fresh(canvas, (layer.dtype,), layer.shape), ACTIVATIONS)
    other = follow(canvas, top, (_with_leading_axis, _with_leading_axis, "broadcast_to", _reduce))
    _join(canvas, other, _join(canvas, top, layer))


def _through_tuples(canvas: Canvas) -> None:
    """Splits, works on some of the parts, and joins them in another order."""
    choices, data = canvas.choices, small(canvas, rank=NOT_SCALAR)
    data = chain(canvas, data, ACTIVATIONS, 0, 1)
    size = max(data.shape)
    axis = data.shape.index(size)
    cuts = tuple(sorted(choices.subset(range(1, size), at_least=min(1, size - 1))[:3]))
    parts = canvas.fields("split", data, indices_or_sections=cuts or 1, axis=axis)
    parts = [chain(canvas, part, ACTIVATIONS, 0, 1) for part in choices.subset(parts, at_least=1)]
    joined = canvas.call("concatenate", parts + parts[:1] * choices.chance(0.3), axis=axis)
    chain(canvas, joined, (*ELEMENTWISE, *_INJECTIVE, *_REDUCTIONS), 0, 2)


def _moved_and_reduced(canvas: Canvas) -> None:
    """All the index arithmetic ends up inside the reduction's loops."""
    data = chain(canvas, small(canvas, rank=NOT_SCALAR), (*_INJECTIVE, *_INJECTIVE, *ELEMENTWISE), 2, 4)
    chain(canvas, follow(canvas, data, (*_REDUCTIONS, "argmax")), ELEMENTWISE, 0, 1)


def _long_chain(canvas: Canvas) -> None:
    chain(canvas, small(canvas), (*ELEMENTWISE, "cast", "reshape", "transpose"), 6, 12)


def _wide_concatenate(canvas: Canvas) -> None:
    choices = canvas.choices
    shape = [choices.integer(1, 3) for _ in range(choices.integer(1, 3))]
    axis, parts = canvas.axis(len(shape)), [small(canvas, shape=tuple(shape))]
    for _ in range(choices.integer(4, 12)):
        shape[axis] = choices.integer(1, 3)
        parts.append(canvas.tensor(parts[0].dtype, shape=tuple(shape)))
    chain(canvas, canvas.call("concatenate", parts, axis=axis), ELEMENTWISE, 0, 1)


def _layer_bias_activation(canvas: Canvas) -> None:
    """The composite that every accelerator offers, once or twice, perhaps with a residual."""
    data, layout = draw_features(canvas, canvas.choices.pick((CONV2D, DENSE)))
    for _ in range(canvas.choices.weighted({1: 2, 2: 1})):
        result = seldom_shared(canvas, add_layer(canvas, data, layout))
        result = follow(canvas, result, (bias_add(layout), bias_add(layout), per_channel(layout, "add")))
        result = follow(canvas, seldom_shared(canvas, result), ("nn.relu",) * 12 + ACTIVATIONS)
        data = _join(canvas, result, data) if result.shape == data.shape else result
        if data.rank != len(layout):
            break


MOTIFS = [
    Motif(_diamond, ("FuseOps", *_PARTITIONING), weight=2),
    Motif(_layer_into_diamond, ("FuseOps",), weight=2),
    Motif(_through_tuples, ("FuseOps", *_PARTITIONING)),
    Motif(_moved_and_reduced, ("FuseOps",)),
    Motif(_long_chain, ("FuseOps",)),
    Motif(_wide_concatenate, ("SplitArgs",)),
    Motif(_layer_bias_activation, ("MergeComposite", "CanonicalizeOps", *_PARTITIONING), weight=2),
]
