"""Arithmetic that a simplifier may reorder, factor or drop."""

import numpy as np

from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import (
    ACTIVATIONS,
    ELEMENTWISE,
    chain,
    coefficient,
    either_way,
    follow,
    known,
    near_miss,
    partner,
    seldom_shared,
    small,
    with_constant,
    with_partner,
)
from generators.values import draw_array
from program.operators.movement import NOT_SCALAR
from program.operators.repeating import draw_wider
from program.operators.site import Operand, Shape
from program.types import FLOATS, NUMBERS, SIGNED, is_float

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_BROADCASTING = (
    *_NEUTRAL,
    "maximum",
    "minimum",
    "floor_divide",
    "floor_mod",
    "equal",
    "less",
    "greater_equal",
)
# Their kernels compute with sizes and positions.
_READING_SIZES = ("mean", "cumsum", "take", "gather", "trilu", "argsort", "topk", "reverse", "tile", "nn.pad")


def _filled(canvas: Canvas, data: Operand, shape: Shape, value: float) -> Operand:
    """One value everywhere, from one of the operators that make such tensors."""
    like = None
    if canvas.choices.chance(0.4):
        like = data if shape == data.shape else canvas.tensor(data.dtype, shape=shape)
    if value in (0, 1) and canvas.choices.chance(0.7):
        name = "ones" if value else "zeros"
        return canvas.call(f"{name}_like", like) if like else canvas.call(name, shape=shape, dtype=data.dtype)
    # `full` casts its value to the dtype that it is given.
    dtype = canvas.dtype(NUMBERS) if not like and canvas.choices.chance(0.25) else data.dtype
    fill = known(canvas, np.array(value).astype(dtype))
    if like:
        return canvas.call("full_like", like, fill)
    return canvas.call("full", fill, shape=shape, dtype=data.dtype)


def _identity(canvas: Canvas) -> None:
    """Adds zero or multiplies by one. Near misses are on the wrong side, a little off, or grow the shape."""
    choices = canvas.choices
    data, name = chain(canvas, small(canvas), ELEMENTWISE, 0, 1), choices.pick(tuple(_NEUTRAL))
    value: float = _NEUTRAL[name]
    if near_miss(canvas):
        value = value + 2**-9 if is_float(data.dtype) else 1 - value
    if choices.chance(0.5):
        neutral = _filled(canvas, data, canvas.broadcastable(data.shape), int(value))
    else:
        shape = canvas.broadcastable(data.shape) if choices.chance(0.25) else ()
        array = np.full(shape, value).astype(data.dtype)
        if array.size > 1 and choices.chance(0.5):
            array.flat[-1] = 2
        neutral = known(canvas, array)
    either_way(canvas, name, data, neutral)


def _filled_operand(canvas: Canvas) -> None:
    data, value = small(canvas), canvas.choices.pick((0, 1, 2, 3, 2.5))
    other = _filled(canvas, data, canvas.broadcastable(data.shape), value)
    either_way(canvas, canvas.choices.pick(_BROADCASTING), data, seldom_shared(canvas, other))


def _constant_chain(canvas: Canvas) -> None:
    """(x + a) * b, x * a * b and x + a + b."""
    links = (with_constant("add", "multiply"),) * 7 + (with_constant("subtract", "divide"),)
    chain(canvas, small(canvas), links, 2, 4)


def _doubling(canvas: Canvas) -> None:
    data = canvas.tensor(canvas.dtype(NUMBERS), low=-30, high=30)
    for _ in range(canvas.choices.integer(1, 2)):
        name = canvas.choices.pick(("subtract", "multiply")) if near_miss(canvas) else "add"
        data = canvas.call(name, data, data)
    chain(canvas, data, (with_constant("add", "multiply"),), 0, 1)


def _binomial(canvas: Canvas) -> None:
    """a x x + b x y + c y y, mostly with coefficients that let it be factored."""
    choices = canvas.choices
    x = canvas.tensor(canvas.dtype(FLOATS + SIGNED), low=-2, high=2)
    y = canvas.input(draw_array(choices, canvas.broadcastable(x.shape), x.dtype, -2, 2))
    first, second = (choices.pick((1, 2, 3, -1, -2)) for _ in range(2))
    lead = choices.weighted({1: 4, 2: 2, -1: 1})
    factors = [lead, lead * (first + second), lead * first * second]
    if choices.chance(0.3):
        factors[choices.integer(0, 2)] = choices.integer(-3, 6)

    def term(factor: int, left: Operand, right: Operand) -> Operand:
        if factor == 1:
            return canvas.call("multiply", left, right)
        scale = known(canvas, np.array(factor, x.dtype))
        if near_miss(canvas):
            scale = coefficient(canvas, canvas.broadcastable(x.shape, grow=False), x.dtype)
        if choices.chance(0.5):
            return canvas.call("multiply", scale, canvas.call("multiply", left, right))
        return canvas.call("multiply", left, canvas.call("multiply", scale, right))

    terms = choices.shuffled([term(*each) for each in zip(factors, (x, x, y), (x, y, y), strict=True)])
    canvas.call("add", canvas.call("add", *terms[:2]), terms[2])


def _inverse_root(canvas: Canvas) -> None:
    data = canvas.tensor(low=0.25, high=100)
    root = seldom_shared(canvas, canvas.call("sqrt", data))
    one = canvas.choices.chance(0.3)
    either_way(
        canvas, "divide", known(canvas, np.ones((), data.dtype)) if one else partner(canvas, data), root
    )


def _constant_divisor(canvas: Canvas) -> None:
    data = small(canvas, NUMBERS if canvas.choices.chance(0.3) else FLOATS)
    shape = canvas.broadcastable(data.shape) if canvas.choices.chance(0.35) else ()
    low, high = (-8, -0.5) if canvas.choices.chance(0.25) else (0.5, 8)
    quotient = canvas.call("divide", data, coefficient(canvas, shape, data.dtype, low, high))
    chain(canvas, quotient, (with_constant("add", "multiply"),), 0, 1)


def _expanded(canvas: Canvas) -> None:
    """An importer broadcasts an operand, often to the shape that it has, with sizes that are int64."""
    canvas.has_int64_sizes = True
    choices, data = canvas.choices, chain(canvas, small(canvas, rank=NOT_SCALAR), ELEMENTWISE, 0, 1)
    shape = data.shape if choices.chance(0.5) else draw_wider(canvas, data.shape)
    data = canvas.call("broadcast_to", data, shape=shape)
    data = chain(canvas, data, (with_partner("add", "subtract", "maximum"),), 0, 1)
    if choices.chance(0.4):  # a second user, whose type must agree on the sizes
        follow(canvas, data, ACTIVATIONS)
    if choices.chance(0.6):
        canvas.output(choices.pick(("argmax", "argmin")), data, axis=(canvas.axis(data.rank),))
    else:
        follow(canvas, data, _READING_SIZES)


MOTIFS = [
    Motif(_identity, ("SimplifyExpr",), weight=2),
    Motif(_filled_operand, ("SimplifyExpr",)),
    Motif(_constant_chain, ("SimplifyExpr",), weight=2),
    Motif(_doubling, ("SimplifyExpr",)),
    Motif(_binomial, ("SimplifyExpr",)),
    Motif(_inverse_root, ("SimplifyExpr",)),
    Motif(_constant_divisor, ("DivToMul",)),
    Motif(_expanded, ("SimplifyExpr", "FuseOps")),
]
