"""What Relax's rewrites look for. Relay's motifs serve too, where their calls can be translated."""

from dataclasses import replace

from generators.motifs import folding, fusion, lowering, rearranging, relayout, scaling
from generators.motifs.layers import draw_channels, draw_weight
from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ELEMENTWISE, chain, follow, fresh, near_miss, seldom_shared, small
from program.operators.site import Operand, Shape
from program.types import FLOATS

_FUSING = ("FuseOps", "FuseTIR", "DataflowUseInplaceCalls", "TopologicalSort")
_BORROWED = {
    "twins": ("EliminateCommonSubexpr",),
    "twin_constants": ("EliminateCommonSubexpr",),
    "constant_subgraph": ("FoldConstant",),
    "diamond": _FUSING,
    "through_tuples": _FUSING,
    "moved_and_reduced": (*_FUSING, "RewriteDataflowReshape"),
    "long_chain": _FUSING,
    "layer_bias_activation": ("FuseOpsByPattern", "FuseOps", "ToMixedPrecision"),
    "normalization": ("DecomposeOpsForInference", "DecomposeOpsForTraining"),
    "transcendental": ("FastMathTransform",),
    "mixed_precision": ("ToMixedPrecision",),
    "reshape_chain": ("RemoveRedundantReshape", "RewriteDataflowReshape"),
    "after_convolution": ("ConvertLayout",),
    "between_convolutions": ("ConvertLayout",),
    "joined_convolutions": ("ConvertLayout",),
    "normalized_layer": ("FoldBatchnormToConv2D", "DecomposeOpsForInference"),
}
_ACTIVATIONS = ("relax.nn.relu", "relax.nn.gelu", "relax.nn.gelu_tanh", "relax.nn.silu")


def _rows(canvas: Canvas) -> Operand:
    """The left operand of a product: mostly a matrix or a batch of them."""
    return small(
        canvas,
        FLOATS if canvas.choices.chance(0.85) else ("int32",),
        rank=canvas.choices.weighted({2: 5, 3: 3, 1: 1, 4: 1}),
    )


def _weight(canvas: Canvas, shape: Shape, like: Operand) -> Operand:
    return (
        draw_weight(canvas, shape, like.dtype)
        if canvas.choices.chance(0.3)
        else fresh(canvas, (like.dtype,), shape)
    )


def _batch(canvas: Canvas, data: Operand) -> Shape:
    return canvas.broadcastable(data.shape[:-2]) if canvas.choices.chance(0.25) else ()


def _product(canvas: Canvas, left: Operand, right: Operand) -> Operand:
    wider = {"float16": "float32", "float32": "float64", "int32": "int64"}.get(left.dtype)
    return canvas.call("relax.matmul", left, right, out_dtype=wider if near_miss(canvas) else None)


def _parallel_matmuls(canvas: Canvas) -> None:
    choices, data = canvas.choices, _rows(canvas)
    has_bias, batch = choices.chance(0.6), _batch(canvas, data)
    activation = choices.pick(_ACTIVATIONS) if choices.chance(0.5) else None
    are_vectors = near_miss(canvas)
    for _ in range(choices.integer(2, 3)):
        own_batch = _batch(canvas, data) if near_miss(canvas) else batch
        shape = data.shape[-1:] if are_vectors else (*own_batch, data.shape[-1], draw_channels(canvas))
        branch = _product(canvas, data, _weight(canvas, shape, data))
        if has_bias != near_miss(canvas):
            sizes = canvas.broadcastable(branch.shape) if choices.chance(0.3) else branch.shape[-1:]
            branch = canvas.call("relax.add", seldom_shared(canvas, branch), _weight(canvas, sizes, branch))
        if activation:
            follow(canvas, seldom_shared(canvas, branch), _ACTIVATIONS if near_miss(canvas) else [activation])


def _matmul_chain(canvas: Canvas) -> None:
    """`x @ (a @ b)` or `(x @ a) @ b`, as in a low-rank adapter."""
    data, middle = _rows(canvas), canvas.choices.pick((1, 2, 8))
    first = _weight(canvas, (*_batch(canvas, data), data.shape[-1], middle), data)
    columns = () if near_miss(canvas) else (draw_channels(canvas),)
    second = _weight(canvas, (*(_batch(canvas, data) if columns else ()), middle, *columns), data)
    if canvas.choices.chance(0.5):
        _product(canvas, seldom_shared(canvas, _product(canvas, data, first)), second)
    else:
        _product(canvas, data, seldom_shared(canvas, _product(canvas, first, second)))


def _matmul_of_sum(canvas: Canvas) -> None:
    data = _rows(canvas)
    shape = (*_batch(canvas, data), data.shape[-1], draw_channels(canvas))
    terms = [_weight(canvas, sizes, data) for sizes in (shape, canvas.broadcastable(shape, grow=False))]
    _product(canvas, data, canvas.call("relax.add", *canvas.choices.shuffled(terms)))


def _matmul_of_taken(canvas: Canvas) -> None:
    """The columns of a weight are picked, or one weight of several for each row of the batch."""
    data, count = _rows(canvas), canvas.choices.integer(2, 5)
    if data.rank == 3 and canvas.choices.chance(0.6):
        shape, axis, taken = (count, data.shape[-1], draw_channels(canvas)), 0, data.shape[0]
    else:
        shape, axis, taken = (data.shape[-1], count), canvas.choices.pick((1, -1)), draw_channels(canvas)  # type: ignore[assignment]
    mode = canvas.choices.pick((None, None, "wrap", "clip"))
    indices = canvas.tensor(("int32", "int64"), shape=(taken,), low=0, high=count - 1 + 3 * bool(mode))
    _product(
        canvas, data, canvas.call("relax.take", _weight(canvas, shape, data), indices, axis=axis, mode=mode)
    )


def _transposed(canvas: Canvas, matrix: Operand) -> Operand:
    swapped = (*range(matrix.rank - 2), matrix.rank - 1, matrix.rank - 2)
    axes = None if canvas.choices.chance(0.5 if matrix.rank == 2 else 0.1) else swapped
    if near_miss(canvas):
        axes = tuple(canvas.choices.shuffled(range(matrix.rank)))
    return canvas.call("relax.permute_dims", matrix, axes=axes)


def _transposed_matmul(canvas: Canvas) -> None:
    data = _rows(canvas)
    columns = data.shape[-1] if canvas.choices.chance(0.4) else draw_channels(canvas)
    weight = _weight(canvas, (*_batch(canvas, data), columns, data.shape[-1]), data)
    _product(canvas, data, seldom_shared(canvas, _transposed(canvas, weight)))


def _joined_transposes(canvas: Canvas) -> None:
    first = small(canvas, rank=range(2, 4))
    if canvas.choices.chance(0.3):  # the wrong axes then stay well typed
        first = fresh(canvas, (first.dtype,), (2,) * first.rank)
    parts = [
        first,
        *(fresh(canvas, (first.dtype,), first.shape) for _ in range(canvas.choices.integer(1, 2))),
    ]
    canvas.call("relax.concat", [_transposed(canvas, part) for part in parts], axis=canvas.axis(first.rank))


def _updated_view(canvas: Canvas) -> None:
    """A tensor's last use may overwrite it, while a reshape of it, which shares its memory, lives on."""
    data = chain(canvas, small(canvas, FLOATS), ELEMENTWISE, 1, 2)
    view = follow(canvas, data, ("reshape", "relax.flatten", "expand_dims", "transpose"))
    for each in canvas.choices.shuffled([data, view]):
        chain(canvas, each, (*ELEMENTWISE, "relax.nn.silu"), 1, 2)


RELAX_MOTIFS = [
    *(
        replace(motif, passes=_BORROWED[motif.name])
        for module in (folding, fusion, lowering, rearranging, relayout, scaling)
        for motif in module.MOTIFS
        if motif.name in _BORROWED
    ),
    Motif(_parallel_matmuls, ("CombineParallelMatmul",), weight=2),
    Motif(_matmul_chain, ("AdjustMatmulOrder",)),
    Motif(_matmul_of_sum, ("ExpandMatmulOfSum",)),
    Motif(_matmul_of_taken, ("ReorderTakeAfterMatmul",)),
    Motif(_transposed_matmul, ("FuseTransposeMatmul",)),
    Motif(_joined_transposes, ("ReorderPermuteDimsAfterConcat",)),
    Motif(_updated_view, ("DataflowUseInplaceCalls", "RewriteDataflowReshape"), weight=2),
]
