"""Work that can be done once, or while compiling."""

import contextlib
from typing import Any

import numpy as np

from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import (
    ELEMENTWISE,
    chain,
    coefficient,
    follow,
    known,
    near_miss,
    small,
    static_specs,
)
from program.operators import registry
from program.operators.movement import NOT_SCALAR
from program.operators.repeating import draw_reps, draw_wider
from program.operators.shapes import draw_factors
from program.operators.site import Operand, Shape
from program.operators.spec import Undefined, require
from program.types import FLOATS, NUMBERS

_TRIES = 8


def _twins(canvas: Canvas) -> None:
    """The same call twice, and often a third time with one attribute changed."""
    spec = canvas.choices.pick(static_specs(canvas, canvas.dtype(FLOATS)))
    operands, attrs = spec.draw(canvas)
    for _ in range(2):
        canvas.call(spec.name, *operands, **attrs)
    for _ in range(_TRIES):
        # A layout must suit the other attributes in ways that only the spec's own draw knows.
        other: dict[str, Any] = {
            key: value for key, value in spec.draw(canvas)[1].items() if "layout" not in key
        }
        if changed := [key for key, value in other.items() if value != attrs.get(key)]:
            key = canvas.choices.pick(changed)
            with contextlib.suppress(Undefined):
                canvas.call(spec.name, *operands, **attrs | {key: other[key]})
                return


def _twin_constants(canvas: Canvas) -> None:
    """Calls whose constants are equal but not the same node, or differ in one element, or swap sides."""
    choices, data = canvas.choices, small(canvas)
    name = choices.pick(("add", "multiply", "subtract", "maximum", "less"))
    array = np.full(canvas.broadcastable(data.shape) if choices.chance(0.3) else (), 2, data.dtype)
    results = [canvas.call(name, data, canvas.constant(array.copy())) for _ in range(2)]
    array.flat[-1] = 3 if data.dtype not in FLOATS or choices.chance(0.5) else 2 + 2**-7
    results.append(canvas.call(name, data, canvas.constant(array)))
    if choices.chance(0.3):
        results.append(canvas.call(name, canvas.constant(array), data))
    if choices.chance(0.5):
        canvas.call("stack", results, axis=0)


def _constant_subgraph(canvas: Canvas) -> None:
    """Any operator on constants is run by the compiler's own interpreter."""
    dtype = canvas.dtype(NUMBERS)
    data = coefficient(canvas, canvas.shape(NOT_SCALAR), dtype, 0.25 if canvas.choices.chance(0.3) else -4, 4)
    result = chain(canvas, data, [spec.name for spec in static_specs(canvas, dtype)], 1, 2)
    require(result is not data, "no operator took the constant")
    follow(canvas, result, ELEMENTWISE)


def _measured(canvas: Canvas) -> None:
    """A static shape is a constant too."""
    data = canvas.apply(canvas.choices.pick(("shape_of", "ndarray_size")), small(canvas, rank=NOT_SCALAR))
    chain(canvas, data, ("prod", "take", "cast", "strided_slice", *ELEMENTWISE[-3:]), 1, 2)


def _computed(canvas: Canvas, sizes: Shape) -> Operand:
    """A vector that only folding shows to be constant, as in an imported model."""
    choices = canvas.choices
    vector = np.array(sizes, choices.pick(("int64", "int32")))
    if min(sizes) > 0 and choices.chance(0.5):
        return canvas.runtime_shape(sizes)
    if choices.chance(0.5):
        return canvas.call("concatenate", [known(canvas, each) for each in vector.reshape(-1, 1)], axis=0)
    return canvas.call("subtract", known(canvas, vector + 1), canvas.constant(np.ones((), vector.dtype)))


def _computed_shape(canvas: Canvas) -> None:
    choices, data = canvas.choices, small(canvas, rank=NOT_SCALAR)
    name = choices.pick(
        ("reshape", "reshape", "broadcast_to", "tile", "strided_slice", "full", "zeros", "ones")
    )
    operands, attrs = [data], {}
    if name == "reshape":
        sizes = list(draw_factors(canvas, data.array.size, least_rank=1))
        if choices.chance(0.4):
            sizes[choices.integer(0, len(sizes) - 1)] = -1
        vectors = [tuple(sizes)]
    elif name == "strided_slice":
        begin = tuple(choices.integer(0, size - 1) for size in data.shape)
        end = tuple(
            choices.integer(first + 1, size + 1) for first, size in zip(begin, data.shape, strict=True)
        )
        vectors = [begin, end, tuple(choices.weighted({1: 3, 2: 1}) for _ in begin)]
        attrs["slice_mode"] = "size" if near_miss(canvas) else "end"
    elif name == "tile":
        vectors = [draw_reps(canvas, data.rank)]
    elif name == "broadcast_to":
        vectors = [draw_wider(canvas, data.shape, least_rank=1)]
    else:
        operands = [coefficient(canvas, (), data.dtype)] if name == "full" else []
        vectors, attrs["dtype"] = [data.shape], data.dtype
    result = canvas.call(f"dyn.{name}", *operands, *(_computed(canvas, each) for each in vectors), **attrs)
    chain(canvas, result, ("add", "multiply", "cast", "nn.relu"), 0, 2)


def _dynamic_call(canvas: Canvas) -> None:
    """Any `dyn` operator, with sizes that are constants behind a `copy`, which the Python API leaves."""
    spec = canvas.choices.pick([spec for name, spec in registry().items() if name.startswith("dyn.")])
    drawn, attrs = spec.draw(canvas)
    operands = [
        canvas.call("copy", known(canvas, each.array))
        if isinstance(each, Operand) and each.rank <= 2 and (position or each.dtype not in FLOATS)
        else each
        for position, each in enumerate(drawn)
    ]
    canvas.call(spec.name, *operands, **attrs)


MOTIFS = [
    Motif(_twins, ("EliminateCommonSubexpr",), weight=3),
    Motif(_twin_constants, ("EliminateCommonSubexpr",)),
    Motif(_constant_subgraph, ("FoldConstant",), weight=2),
    Motif(_measured, ("FoldConstant",)),
    Motif(_computed_shape, ("DynamicToStatic",), weight=2, dynamic=True),
    Motif(_dynamic_call, ("DynamicToStatic",), weight=2, dynamic=True),
]
