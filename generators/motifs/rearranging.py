"""Chains of reshapes, transposes and layout transforms, and calls that borrow another tensor's shape."""

from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ELEMENTWISE, chain, follow, near_miss, seldom_shared
from program.operators.movement import NOT_SCALAR
from program.operators.site import Operand
from program.types import DTYPES

_RESHAPES = ("reshape", "reshape", "contrib_reverse_reshape", "reshape_like")
_LIKES = ("zeros_like", "ones_like", "full_like", "reshape_like", "collapse_sum_like", "broadcast_to_like")


def _start(canvas: Canvas, rank: range) -> Operand:
    return canvas.tensor(DTYPES, rank=rank)


def _transpose(canvas: Canvas, data: Operand, order: list[int]) -> Operand:
    axes = tuple(axis - data.rank * canvas.choices.chance(0.2) for axis in order)
    return canvas.call("transpose", data, axes=axes)


def _transform(canvas: Canvas, data: Operand, source: str, target: str) -> Operand:
    return canvas.call("layout_transform", data, src_layout=source, dst_layout=target)


def _draw_layout(canvas: Canvas, rank: int) -> str:
    return "".join(canvas.choices.shuffled("NCHWD"[:rank]))


def _permute(canvas: Canvas, data: Operand) -> Operand:
    """A layout transform that keeps the rank."""
    return _transform(canvas, data, _draw_layout(canvas, data.rank), _draw_layout(canvas, data.rank))


def _blocked(canvas: Canvas, sizes: dict[str, int], axis: str) -> str:
    block = canvas.choices.pick([each for each in range(sizes[axis], 0, -1) if sizes[axis] % each == 0])
    letters = "".join(sizes) if canvas.choices.chance(0.6) else _draw_layout(canvas, len(sizes))
    return f"{letters}{block}{axis.lower()}"


def _reshape_chain(canvas: Canvas) -> None:
    data = _start(canvas, NOT_SCALAR)
    others = ("squeeze", "expand_dims", "nn.batch_flatten", "transpose") * near_miss(canvas)
    result = chain(canvas, data, _RESHAPES + others, 2, 3)
    if canvas.choices.chance(0.25):
        canvas.call("reshape", result, newshape=data.shape)


def _transpose_chain(canvas: Canvas) -> None:
    chain(canvas, _start(canvas, range(2, 6)), ("transpose", "transpose", _permute), 2, 3)


def _idle_transpose(canvas: Canvas) -> None:
    """A transpose that moves nothing, or one and its inverse."""
    choices, data = canvas.choices, _start(canvas, NOT_SCALAR)
    order = list(range(data.rank))
    if choices.chance(0.6):
        moved = choices.shuffled(order)
        data = seldom_shared(canvas, _transpose(canvas, data, moved))
        order = moved if near_miss(canvas) else [moved.index(axis) for axis in order]
    if choices.chance(0.3):
        source = _draw_layout(canvas, data.rank)
        _transform(canvas, data, source, "".join(source[axis] for axis in order))
    else:
        _transpose(canvas, data, order)


def _blocked_layouts(canvas: Canvas) -> None:
    """Splits an axis into blocks, perhaps splits it anew, and joins it, with transposes at the ends."""
    choices = canvas.choices
    data = chain(canvas, _start(canvas, range(2, 5)), ("transpose", _permute), 0, 1)
    layout = _draw_layout(canvas, data.rank)
    sizes = dict(zip(layout, data.shape, strict=True))
    axis = max(sizes, key=sizes.__getitem__) if choices.chance(0.6) else choices.pick(layout)
    targets = [_blocked(canvas, sizes, axis) for _ in range(choices.weighted({1: 2, 2: 1}))]
    if choices.chance(0.75):
        targets.append(layout if choices.chance(0.5) else _draw_layout(canvas, data.rank))
    for target in targets:
        data, layout = _transform(canvas, data, layout, target), target
        # Another call in between leaves the transforms on either side to meet their other neighbours.
        data = canvas.call("copy", data) if choices.chance(0.25) else seldom_shared(canvas, data)
    chain(canvas, data, ("transpose", _permute), 0, 1)


def _borrowed_shape(canvas: Canvas) -> None:
    data = chain(canvas, _start(canvas, NOT_SCALAR), (*_LIKES, "cast_like"), 1, 2)
    if canvas.choices.chance(0.6):
        follow(canvas, data, ELEMENTWISE)


MOTIFS = [
    Motif(_reshape_chain, ("SimplifyExpr",)),
    Motif(_transpose_chain, ("SimplifyExpr",)),
    Motif(_idle_transpose, ("SimplifyExpr",)),
    Motif(_blocked_layouts, ("SimplifyExpr",), weight=2),
    Motif(_borrowed_shape, ("SimplifyExpr",)),
]
