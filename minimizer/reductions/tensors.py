"""Shrinks the shapes and dtypes of inputs and constants.

Nothing here knows an operator. Changes are made wherever a size or a dtype appears, with and without the
attributes that might repeat it, and the references or TVM's type checker throw out those that do not fit.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.editing import Editor
from program.ir import Kind
from program.types import TensorType, map_tensors, tensors

Change = Callable[[np.ndarray], np.ndarray]
_FEW_SOURCES = 8  # up to here, each input and constant is also tried alone
_PLAINER = {"int8": ("int16",), "uint8": ("uint16",), "bfloat16": ("float16",)}


def sources(subject: Subject) -> dict[int, np.ndarray]:
    """The inputs and constants."""
    inputs = {param: subject.case.inputs[subject.nodes[param].name] for param in subject.program.params}
    found = {index: inputs.get(index, node.value) for index, node in enumerate(subject.nodes)}
    return {index: value for index, value in found.items() if isinstance(value, np.ndarray)}


def set_array(editor: Editor, index: int, array: np.ndarray) -> None:
    old, type_ = editor.nodes[index].type, TensorType.of(array)
    if editor.nodes[index].kind is Kind.CONST:
        editor.change(index, value=array, type=type_)
        return
    if isinstance(old, TensorType) and not old.is_static and len(old.shape) == array.ndim:
        sizes = zip(old.shape, array.shape, strict=True)
        type_ = replace(type_, shape=tuple(None if a is None else b for a, b in sizes))
    elif isinstance(old, TensorType) and not old.is_static:
        type_ = replace(type_, shape=(None,) * array.ndim)
    editor.inputs[index] = array
    editor.change(index, type=type_)


def _changed(
    subject: Subject,
    change: Change,
    change_attribute: Callable[[str, Any], Any] | None = None,
    only: Collection[int] | None = None,
) -> Editor:
    editor = subject.edit()
    arrays = sources(subject)

    def change_type(tensor: TensorType) -> TensorType:
        if not tensor.is_static or tensor.dtype not in np.sctypeDict:
            return tensor
        return TensorType.of(change(np.broadcast_to(np.zeros((), tensor.dtype), tensor.shape)))  # type: ignore[type-var]

    if only is None:
        editor.map_definitions(change_type)
    for index, node in enumerate(subject.nodes):
        if index in arrays:
            if only is None or index in only:
                with np.errstate(all="ignore"):
                    set_array(editor, index, np.asarray(change(arrays[index])))
        elif node.type and only is None:
            editor.change(index, type=map_tensors(node.type, change_type))
        if node.kind is Kind.CALL and change_attribute:
            editor.change(
                index, attrs={key: change_attribute(key, value) for key, value in node.attrs.items()}
            )
    return editor


def make_static(subject: Subject) -> Iterator[Editor]:
    """An `Any` dimension takes the size of the input's value."""
    for index, array in sources(subject).items():
        if subject.nodes[index].type != TensorType.of(array):
            editor = subject.edit()
            editor.change(index, type=TensorType.of(array))
            yield editor


def plainer_dtypes(subject: Subject) -> Iterator[Editor]:
    """int8 becomes float32, or else int32."""
    arrays = sources(subject)
    for old in sorted({tensor.dtype for node in subject.nodes for tensor in tensors(node.type)}):
        for new in ("float32", "int32", "uint32", *_PLAINER.get(old, ())):
            if old == new:
                break

            def convert(array: np.ndarray, old: str = old, new: str = new) -> np.ndarray:
                return array.astype(new) if array.dtype.name == old else array

            def convert_small(array: np.ndarray, old: str = old, new: str = new) -> np.ndarray:
                """For when the old values mean nothing in the new dtype."""
                return (
                    (np.arange(array.size) % 3 + 1).reshape(array.shape).astype(new)
                    if array.dtype.name == old
                    else array
                )

            rename = partial(_substitute, old, new)
            yield _changed(subject, convert, rename)
            if "int" in new:
                yield _changed(subject, convert_small, rename)
            holders = [index for index, array in arrays.items() if array.dtype.name == old]
            if len(arrays) <= _FEW_SOURCES:
                yield from (_changed(subject, convert, only=[index]) for index in holders)
                yield _changed(subject, convert, rename, only=[])


def _substitute(old: Any, new: Any, name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_substitute(old, new, name, item) for item in value)
    return new if type(value) is type(old) and value == old and "ax" not in name else value


def fill_empty(subject: Subject) -> Iterator[Editor]:
    """(0, 3) becomes (1, 3) or (2, 3), so that an empty tensor that stays is one that matters."""
    arrays = sources(subject)
    empty = [index for index, array in arrays.items() if not array.size]
    for size in (1, 2):

        def fill(array: np.ndarray, size: int = size) -> np.ndarray:
            return array if array.size else np.ones([each or size for each in array.shape], array.dtype)

        if any(0 in tensor.shape for node in subject.nodes for tensor in tensors(node.type)):
            yield _changed(subject, fill)
            yield _changed(subject, fill, partial(_substitute, 0, size))
        if 1 < len(empty) <= _FEW_SOURCES:
            yield from (_changed(subject, fill, only=[index]) for index in empty)


def drop_axes(subject: Subject) -> Iterator[Editor]:
    """(2, 3, 4) becomes (3, 4). A scalar becomes a vector, so that one that stays is one that matters."""
    arrays = sources(subject)
    inputs = [index for index in arrays if subject.nodes[index].kind is Kind.VAR]
    yield from (_changed(subject, np.atleast_1d, only=chunk) for chunk in chunks(inputs[:_FEW_SOURCES]))
    rank = max((array.ndim for array in arrays.values()), default=0)
    for axis in range(-rank, 0):

        def drop(array: np.ndarray, axis: int = axis) -> np.ndarray:
            return array.take(0, axis) if array.ndim >= max(2, -axis) and array.shape[axis] else array

        yield _changed(subject, drop)
        yield _changed(subject, drop, partial(_without_axis, axis, rank))
        if 1 < len(arrays) <= _FEW_SOURCES:
            yield from (_changed(subject, drop, only=[index]) for index in arrays)


def _without_axis(axis: int, rank: int, name: str, value: Any) -> Any:
    """Renumber an attribute that names axes, or shorten one that has an entry for each."""
    gone = axis + rank
    if "ax" not in name:
        return value[:gone] + value[gone + 1 :] if isinstance(value, tuple) and len(value) == rank else value
    if isinstance(value, tuple):
        return tuple(_without_axis(axis, rank, name, each) for each in value if each not in (axis, gone))
    return value - (value > gone) + (value < axis) if type(value) is int else value


def shrink_dimensions(subject: Subject) -> Iterator[Editor]:
    """(16, 7) becomes (2, 1)."""
    arrays = sources(subject)
    for cap in (1, 2, 4):
        yield _changed(subject, lambda array, cap=cap: array[(*[slice(cap)] * array.ndim, ...)])  # type: ignore[misc]
    for size in sorted({size for array in arrays.values() for size in array.shape}, reverse=True):
        places = [
            (index, axis) for index, a in arrays.items() for axis in range(a.ndim) if a.shape[axis] == size
        ]
        for smaller in _smaller_sizes(size):
            shrink = partial(_keep, size, slice(smaller))
            yield _changed(subject, shrink, partial(_substitute, size, smaller))
            yield _changed(subject, shrink)
            if len(arrays) > _FEW_SOURCES or len(places) == 1:
                continue
            for first, place in enumerate(places):
                # Two tensors often share one dimension, as the data and the weight of `dense` do.
                for other in (place, *(each for each in places[first:] if each[0] != place[0])):
                    editor = subject.edit()
                    for index, axis in dict.fromkeys((place, other)):
                        set_array(editor, index, arrays[index].take(range(smaller), axis))
                    yield editor
        if subject.case.config.gives_values:  # the element that matters may lie in the second half
            yield _changed(subject, partial(_keep, size, slice(size // 2, None)))


def _smaller_sizes(size: int) -> list[int]:
    return [each for each in dict.fromkeys((1, 2, size // 2, *[size - 1] * (size < 6))) if 0 < each < size]


def _keep(size: int, part: slice, array: np.ndarray) -> np.ndarray:
    index: Any = (*(part if each == size else slice(None) for each in array.shape), ...)
    return array[index]
