"""The pieces that motifs are put together from."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from generators.motifs.motif import Canvas
from generators.values import draw_array
from program.operators import operators_of
from program.operators.site import MAX_RANK, Operand, Shape
from program.operators.spec import Operator, Undefined
from program.types import NUMBERS

# An operator's name, whose spec draws the rest of the call, or a function that adds calls.
Link = str | Callable[[Canvas, Operand], Operand]

ACTIVATIONS = ("nn.relu", "nn.relu", "nn.leaky_relu", "clip", "sigmoid", "tanh", "abs", "negative")
_NEAR_MISS = 0.1
_TRIES = 4


def near_miss(canvas: Canvas) -> bool:
    """Whether to break one condition of the rewrite. A motif has several, so each is broken seldom."""
    return canvas.choices.chance(_NEAR_MISS)


def static_specs(canvas: Canvas, dtype: str) -> list[Operator]:
    return [
        spec for spec in operators_of(canvas.dialect).values() if dtype in spec.dtypes and not spec.dynamic
    ]


def small(
    canvas: Canvas,
    dtypes: Sequence[str] = NUMBERS,
    *,
    rank: int | range = range(MAX_RANK + 1),
    shape: Shape | None = None,
) -> Operand:
    """A tensor that leaves room for some sums and products, even in int8 and float16."""
    canvas.dtype(dtypes)  # gives up if the campaign allows none of them
    return canvas.tensor(dtypes, rank=rank, shape=shape, low=-4, high=4)


def fresh(canvas: Canvas, dtypes: Sequence[str], shape: Shape) -> Operand:
    """A small input of this shape, since `tensor` would often make it a constant."""
    return canvas.input(draw_array(canvas.choices, shape, canvas.dtype(dtypes), -4, 4))


def partner(canvas: Canvas, data: Operand, grow: bool = True) -> Operand:
    """A second operand for a broadcasting operator."""
    return small(canvas, (data.dtype,), shape=canvas.broadcastable(data.shape, grow))


def known(canvas: Canvas, array: np.ndarray) -> Operand:
    """A constant or, as a near miss, an input that a config may bind."""
    return canvas.given(array) if near_miss(canvas) else canvas.constant(array)


def coefficient(canvas: Canvas, shape: Shape, dtype: str, low: float = -2, high: float = 2) -> Operand:
    return known(canvas, draw_array(canvas.choices, shape, dtype, low, high))


def either_way(canvas: Canvas, name: str, data: Operand, other: Operand) -> Operand:
    """A binary call, mostly with the data on the left."""
    return canvas.call(name, other, data) if canvas.choices.chance(0.25) else canvas.call(name, data, other)


def seldom_shared(canvas: Canvas, data: Operand) -> Operand:
    """As a near miss, gives an intermediate a second user, which a rewrite must leave as it is."""
    if near_miss(canvas):
        canvas.call("copy", data)
    return data


def follow(canvas: Canvas, data: Operand, links: Sequence[Link]) -> Operand:
    """Adds one of the links, or gives the data back if none that was tried is defined on it."""
    for _ in range(_TRIES):
        link = canvas.choices.pick(links)
        with contextlib.suppress(Undefined):
            return canvas.apply(link, data) if isinstance(link, str) else link(canvas, data)
    return data


def chain(canvas: Canvas, data: Operand, links: Sequence[Link], least: int, most: int) -> Operand:
    for position in range(canvas.choices.integer(least, most)):
        data = follow(canvas, seldom_shared(canvas, data) if position else data, links)
    return data


def with_constant(*names: str) -> Link:
    """A binary call whose other operand is a constant, half of the time a scalar."""

    def link(canvas: Canvas, data: Operand) -> Operand:
        shape = () if canvas.choices.chance(0.5) else canvas.broadcastable(data.shape)
        return either_way(canvas, canvas.choices.pick(names), data, coefficient(canvas, shape, data.dtype))

    return link


def with_partner(*names: str) -> Link:
    def link(canvas: Canvas, data: Operand) -> Operand:
        return either_way(canvas, canvas.choices.pick(names), data, partner(canvas, data))

    return link


ELEMENTWISE = (
    *ACTIVATIONS,
    with_constant("add", "multiply", "subtract"),
    with_constant("add", "maximum", "minimum"),
    with_partner("add", "multiply", "subtract", "maximum"),
)
