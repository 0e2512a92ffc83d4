"""`Any` dimensions: which calls take them, where they come out, and inputs that give them other sizes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from generators.sizes import require_comparable
from program.case import Case, Value
from program.choices import Choices
from program.estimate import VALUES_ONLY, Estimate, estimate_call, leaves
from program.evaluator import evaluate
from program.ir import Attrs, Kind
from program.operators.relax.deriving import PREFIX
from program.operators.spec import Operator, Undefined, require
from program.types import TensorType, TupleType, Type, is_data, tensors

# For these operators, a dimension of the result is `Any` just where it varies with an `Any` of an operand.
# The first group takes `Any` in its first operand only, since TVM reads the sizes of weights as it compiles.
# `nn.mirror_pad` is missing because TVM types its result as `Any + n`, which the next call then refuses.
_DATA_ONLY = """
    all any argmax argmin max mean min prod sum cumprod cumsum sort argsort topk nn.softmax nn.log_softmax
    transpose expand_dims squeeze reshape nn.batch_flatten repeat tile split strided_slice reverse one_hot
    layout_transform full_like ones_like zeros_like nn.pad nn.dilate nn.bias_add nn.prelu
    nn.conv1d nn.conv2d nn.conv3d nn.conv1d_transpose nn.conv2d_transpose nn.avg_pool2d nn.max_pool2d
    nn.global_avg_pool2d nn.global_max_pool2d image.resize1d image.resize2d nn.batch_norm nn.layer_norm
    shape_of"""
_ALL_OPERANDS = """
    concatenate stack take gather nn.dense nn.matmul nn.batch_matmul variance reshape_like
    broadcast_to_like scatter_elements searchsorted"""
_IN_DATA, _IN_ALL = frozenset(_DATA_ONLY.split()), frozenset(_ALL_OPERANDS.split())
# These also take an `Any` that can have only one size, and their result does not inherit it.
_PINNING = frozenset(("concatenate", "reshape", "nn.dense"))
_STRETCH = 7  # more than any stride, so that a longer operand gives a longer result
_LARGEST_PROBE = 100_000  # elements
_OTHER_INPUTS, _TRIES = 2, 5


def takes_any(spec: Operator, is_data: bool) -> bool:
    in_data = spec.name in _IN_DATA or spec.any_operands == "data"
    return spec.elementwise or spec.name in _IN_ALL or spec.any_operands == "all" or (is_data and in_data)


def predict_type(
    spec: Operator, operands: tuple[Any, ...], types: Sequence[TensorType], attrs: Attrs, value: Any
) -> Type:
    """The type of a call with this value. Raises `Undefined` if it cannot take its operands' `Any`."""
    arrays = [leaf.array for leaf in leaves(value)]
    shapes = [spec.typed_shape(array.shape, attrs) for array in arrays]
    loose = [place for place, type_ in enumerate(types) if not type_.is_static]
    require(all(takes_any(spec, place == 0) for place in loose), "the operator does not take `Any` there")
    if loose and spec.elementwise:
        shapes = [_broadcast(shape, types) for shape in shapes]
    elif loose:
        _require_typable(spec.name.removeprefix(PREFIX), types, attrs)
        for axis, shape in itertools.product(_kept_open(spec.name, types, attrs), shapes):
            shape[axis] = None
        for probed in _probes(spec, operands, types, attrs):
            for shape, leaf in zip(shapes, leaves(probed), strict=True):
                require(len(shape) == leaf.array.ndim, "the rank depends on the size")
                shape[:] = (
                    old if old == new else None for old, new in zip(shape, leaf.array.shape, strict=True)
                )
    fields = [TensorType(tuple(shape), array.dtype.name) for shape, array in zip(shapes, arrays, strict=True)]
    return TupleType(tuple(fields)) if isinstance(value, tuple) else fields[0]


def _require_typable(name: str, types: Sequence[TensorType], attrs: Attrs) -> None:
    require(name != "squeeze" or attrs.get("axis") is not None, "the rank depends on the size")
    is_imposed = name == "nn.dense" and attrs.get("units") is not None and types[0].shape[-1] is None
    require(not is_imposed, "TVM would write the data's `Any` into the type of the weight")


def _kept_open(name: str, types: Sequence[TensorType], attrs: Attrs) -> list[int]:
    """The axes that TVM leaves `Any` even where their size cannot vary."""
    is_fixed_join = name == "concatenate" and all(t.shape[attrs.get("axis", 0)] is not None for t in types)
    if name not in ("strided_slice", "relax.strided_slice", "relax.split") and not is_fixed_join:
        return []
    return [axis for type_ in types for axis, size in enumerate(type_.shape) if size is None]


def _broadcast(shape: list[int | None], types: Sequence[TensorType]) -> list[int | None]:
    for axis in range(-len(shape), 0):
        # `Any` broadcast with a size above 1 is that size.
        meeting = {type_.shape[axis] for type_ in types if len(type_.shape) >= -axis}
        if None in meeting and meeting <= {None, 1}:
            shape[axis] = None
    return shape


def _probes(
    spec: Operator, operands: tuple[Any, ...], types: Sequence[TensorType], attrs: Attrs
) -> Iterator[Any]:
    """The results with each `Any` made longer: alone, or else with those of its size in other operands."""
    arrays = [leaf.array for leaf in leaves(operands)]
    require(all(array.size for array in arrays), "an empty operand cannot be made longer")
    loose = [
        (i, axis) for i, type_ in enumerate(types) for axis, size in enumerate(type_.shape) if size is None
    ]
    for place, axis in loose:
        size = arrays[place].shape[axis]
        tied = [(i, other) for i, other in loose if i != place and arrays[i].shape[other] == size]
        for companions in ([], [pair for pair in tied if pair[1] == axis], tied):
            stretched = _stretched(arrays, [(place, axis), *companions])
            try:
                yield estimate_call(spec, _regrouped(operands, iter(stretched)), attrs, VALUES_ONLY)
                break
            except Undefined:
                continue
        else:
            require(spec.name in _PINNING, "this dimension cannot vary")


def _stretched(arrays: Sequence[np.ndarray], axes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    stretched = []
    for place, array in enumerate(arrays):
        counts = [_STRETCH if (place, axis) in axes else 1 for axis in range(array.ndim)]
        require(array.size * math.prod(counts) <= _LARGEST_PROBE, "too large to probe")
        stretched.append(np.tile(array, counts))
    return stretched


def _regrouped(operand: Any, arrays: Iterator[np.ndarray]) -> Any:
    if isinstance(operand, tuple):
        return tuple(_regrouped(field, arrays) for field in operand)
    return Estimate(next(arrays))


def with_other_sizes(choices: Choices, case: Case) -> Case:
    """The case with further inputs, for which the reference says that it is defined."""
    types = {(node := case.program.nodes[param]).name: tensors(node.type)[0] for param in case.program.params}
    pairs = (pair for name in types for pair in zip(types[name].shape, case.inputs[name].shape, strict=True))
    sizes = sorted({size for declared, size in pairs if declared is None})
    found: dict[tuple[int, ...], Mapping[str, Value]] = {}
    for attempt in range(_TRIES if sizes else 0):
        # Later tries change less, since one size that cannot vary spoils the rest.
        changed = sizes if attempt < 2 else [choices.pick(sizes)]
        new = {size: _other_size(choices, size) if size in changed else size for size in sizes}
        inputs = {name: _resized(choices, case.inputs[name], type_, new) for name, type_ in types.items()}
        if list(new.values()) != sizes and _is_sound(replace(case, inputs=inputs)):
            found[tuple(new.values())] = inputs
        if len(found) == _OTHER_INPUTS:
            break
    return replace(case, other_inputs=tuple(found.values()))


def _other_size(choices: Choices, size: int) -> int:
    return choices.pick((1, 1, size + 1, max(size - 1, 1), 2 * size, choices.integer(2, 9), 17))


def _resized(choices: Choices, array: np.ndarray, type_: TensorType, new: Mapping[int, int]) -> np.ndarray:
    if type_.is_static:
        return array
    shape = [new[size] if old is None else size for old, size in zip(type_.shape, array.shape, strict=True)]
    # The old elements are known to lie in the range that their users need.
    return choices.rng().choice(array.reshape(-1), shape) if array.size else np.zeros(shape, array.dtype)


def _is_sound(case: Case) -> bool:
    """Whether every value is defined, can be compared, and has the sizes that its type states."""
    try:
        require_comparable(tuple(map(Estimate, case.inputs.values())))
        evaluation = evaluate(case)
        require(evaluation.is_defined, "undefined at these sizes")
        for index, value in evaluation.values.items():
            node = case.program.nodes[index]
            if node.kind is Kind.CALL and is_data(node.type):
                require_comparable(value)
                for type_, leaf in zip(tensors(node.type), leaves(value), strict=True):
                    require(leaf.array.size > 0, "few operators have a meaning for empty tensors")
                    require(type_.admits_shape(leaf.array), "a static size has changed")
    except Undefined:
        return False
    return True
