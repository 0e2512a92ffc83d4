"""Recognises calls that are ill-typed beyond doubt, from the types of their operands alone."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from program.ir import Kind, Node, Program
from program.operators import family, registry
from program.operators.spec import given
from program.types import TensorType

Shapes = list[tuple[int, ...]]
# Their axes count those of the result.
_AXES_OF_THE_RESULT = ("expand_dims", "dyn.expand_dims", "one_hot", "dyn.one_hot", "stack")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "maximum", "minimum", "equal", "less")


def flaw(program: Program) -> str | None:
    """What is wrong with the program, in words, if it is sure that something is."""
    for call in (program.nodes[index] for index in program.calls):
        operands = list(_operands(program, call))
        types = [node.type for node in operands if isinstance(node.type, TensorType) and node.type.is_static]
        spec = registry().get(call.name)
        if spec and types and len(types) == len(operands) and all(not node.args for node in operands):
            shapes: Any = [type_.shape for type_ in types]
            attrs = spec.defaults | given(call.attrs)
            if call.name in (*_ARITHMETIC, "concatenate") and len({type_.dtype for type_ in types}) > 1:
                return "the operands have different dtypes"
            for words, is_in in _FLAWS.items():
                if is_in(call.name, shapes, attrs):
                    return words
    return None


def _operands(program: Program, node: Node) -> Iterator[Node]:
    for operand in (program.nodes[arg] for arg in node.args):
        yield from _operands(program, operand) if operand.kind is Kind.TUPLE else [operand]


def _axis_out_of_range(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    # One axis to spare, for the operators that treat a scalar as a vector or add an axis.
    rank = max(map(len, shapes)) + 1 + (name in _AXES_OF_THE_RESULT)
    axes = [np.ravel(attrs[key]) for key in ("axis", "axes") if attrs.get(key) is not None]
    return any(not -rank <= axis < rank for each in axes for axis in each)


def _no_broadcast(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    if not (name in (*_ARITHMETIC, "where", "broadcast_to_like") or family(name) == family("add")):
        return False
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        return True
    return False


def _inner_dimensions_differ(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    if name not in ("nn.dense", "nn.matmul", "nn.batch_matmul") or min(map(len, shapes)) < 2:
        return False
    left = shapes[0][-2 if attrs.get("transpose_a") else -1]
    return left != shapes[1][-1 if attrs.get("transpose_b", True) else -2]


def _channels_differ(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    if name in ("nn.conv1d", "nn.conv2d", "nn.conv3d") and attrs["groups"] == 1:
        data, kernel = attrs["data_layout"], attrs["kernel_layout"]
        is_plain = (data + kernel).isupper() and [len(data), len(kernel)] == list(map(len, shapes))
        return is_plain and shapes[0][data.index("C")] != shapes[1][kernel.index("I")]
    if name in ("nn.bias_add", "nn.prelu", "nn.batch_norm", "nn.layer_norm", "nn.instance_norm"):
        rank = len(shapes[0])
        # A single value might be meant to broadcast.
        allowed = (shapes[0][attrs["axis"]], 1) if -rank <= attrs["axis"] < rank else None
        return allowed is not None and any(math.prod(shape) not in allowed for shape in shapes[1:])
    return False


def _sizes_differ(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    if name == "reshape" and min(attrs["newshape"], default=1) > 0:
        return math.prod(attrs["newshape"]) != math.prod(shapes[0])
    if name == "reshape_like" and attrs == registry()[name].defaults:
        return math.prod(shapes[0]) != math.prod(shapes[1])
    return False


def _cannot_be_joined(name: str, shapes: Shapes, attrs: dict[str, Any]) -> bool:
    if name == "concatenate" and all(shapes):
        shapes = [tuple(np.delete(shape, attrs["axis"] % len(shape))) for shape in shapes]
    return name in ("concatenate", "stack") and len(set(shapes)) > 1


_FLAWS: dict[str, Callable[[str, Shapes, dict[str, Any]], bool]] = {
    "an axis is out of range": _axis_out_of_range,
    "the operands do not broadcast": _no_broadcast,
    "the inner dimensions differ": _inner_dimensions_differ,
    "the operands have different numbers of channels": _channels_differ,
    "the number of elements changes": _sizes_differ,
    "the operands' shapes cannot be joined": _cannot_be_joined,
}
