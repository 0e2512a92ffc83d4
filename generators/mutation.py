"""Derives a new program from kept ones, by adding their calls to a fresh scope with a few changes.

The scope evaluates each call, so the result is as well typed and as defined as a drawn program. A call that
no longer fits what comes before it is drawn anew on the same data.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from generators.programs import Vocabulary
from generators.scope import Scope
from generators.sizes import MAX_ELEMENTS
from generators.values import draw_array
from program.case import Case
from program.choices import Choices
from program.dialect import dialect_of
from program.editing import Editor
from program.estimate import QUICK
from program.evaluator import evaluate
from program.ir import Kind, Node
from program.operators import registry
from program.operators.site import Operand
from program.operators.spec import Undefined, require
from program.types import TensorType, is_float, tensors

_DATAFLOW = (Kind.VAR, Kind.CONST, Kind.CALL, Kind.TUPLE, Kind.ITEM)
_CHANGES = {"replace": 2, "insert": 3, "attributes": 3, "shapes": 2, "dtypes": 3, "splice": 1}
_MOST_EXCERPTS = 200
_SMALL_SIZES = (4, 8, 16, 3, 6, 12)


def mutate(choices: Choices, parent: Case, donor: Case, vocabulary: Vocabulary) -> Case:
    """A case with no configs yet. Raises `Undefined` if nothing of the parent can be used."""
    if _stays_whole(parent, vocabulary) and choices.chance(0.7):
        return replace(parent, configs=())  # only its config changes
    changes = {choices.weighted(_CHANGES) for _ in range(choices.integer(1, 2))}
    scope = Scope(Editor(dialect=vocabulary.dialect), choices, vocabulary.dtypes)
    added = _Copier(scope, parent, vocabulary, changes).copy()
    if "splice" in changes:
        added += _Copier(scope, donor, vocabulary, {"splice"}).copy()
    return _finished(scope, added)


def excerpts(choices: Choices, module: Case, vocabulary: Vocabulary) -> Iterator[Case]:
    """Overlapping runs of the calls of a module of any size, with small tensors. Repeated runs come once."""
    if _stays_whole(module, vocabulary):
        yield Case(module.program, module.inputs)
    operators, length = module.program.operators, vocabulary.max_calls
    starts = range(0, max(1, len(operators) - length // 2), length // 2)
    for start in list({tuple(operators[start : start + length]): start for start in starts}.values())[
        :_MOST_EXCERPTS
    ]:
        scope = Scope(Editor(dialect=vocabulary.dialect), choices, vocabulary.dtypes)
        with contextlib.suppress(Undefined):
            yield _finished(scope, _Copier(scope, module, vocabulary, set()).copy(start))


def _stays_whole(case: Case, vocabulary: Vocabulary) -> bool:
    """Copying calls leaves out the constructs around them, so a small program with any is also kept whole."""
    program = case.program
    sizes = (
        math.prod(size or 1 for size in each.shape) for node in program.nodes for each in tensors(node.type)
    )
    return (
        any(node.kind not in _DATAFLOW for node in program.nodes[:-1])
        and len(program.calls) <= 3 * vocabulary.max_calls
        and max(sizes, default=0) <= MAX_ELEMENTS
        and set(program.operators) <= set(vocabulary.operators)
        and not dialect_of(program).misfits(case)
        and evaluate(case, QUICK).is_defined
    )


def _finished(scope: Scope, added: list[int]) -> Case:
    require(bool(added), "no call was defined")
    nodes = scope.editor.nodes
    operands = {arg for index in added for arg in nodes[index].args}
    used = operands.union(*(nodes[arg].args for arg in operands if nodes[arg].kind is Kind.TUPLE))
    scope.editor.set_outputs([index for index in added if index not in used])
    scope.editor.inputs = {param: scope.values[param].array for param in scope.params}
    case = scope.editor.finish()
    require(not dialect_of(case.program).misfits(case), "the dialect cannot take it")
    return case


class _Copier:
    def __init__(self, scope: Scope, source: Case, vocabulary: Vocabulary, changes: set[str]) -> None:
        self.scope, self.choices, self.source = scope, scope.choices, source
        self.nodes, self.vocabulary, self.changes = source.program.nodes, vocabulary, changes
        self.copies: dict[int, list[Operand]] = {}
        self.added: list[int] = []
        self.sizes: dict[int, int] = {}
        self.dtypes: dict[str, str] = {}
        types = [node.type for node in self.nodes if isinstance(node.type, TensorType)]
        sizes = sorted({size for type_ in types for size in type_.shape if size and size > 1})
        if any(math.prod(size or 1 for size in type_.shape) > MAX_ELEMENTS for type_ in types):
            # A real model keeps its kernels and which of its dimensions are equal.
            self.sizes = {size: self.choices.pick(_SMALL_SIZES) for size in sizes if size > 7}
        if "shapes" in changes and sizes:
            self.sizes[self.choices.pick(sizes)] = scope.dimension()
        if "dtypes" in changes and types:
            self.dtypes[self.choices.pick(types).dtype] = scope.dtype(vocabulary.dtypes)

    def copy(self, start: int | None = None) -> list[int]:
        """A run of the source's calls. Gives the new ones."""
        calls = self.source.program.calls
        if start is None:
            start = self.choices.integer(0, max(0, len(calls) - self.vocabulary.max_calls))
        window = calls[start : start + self.vocabulary.max_calls]
        changed = self.choices.pick(window or (None,))
        for index in window:
            if self.nodes[index].name in self.vocabulary.operators:
                with contextlib.suppress(Undefined):
                    self.copies[index] = self._call(
                        self.nodes[index], self.changes if index == changed else set()
                    )
        return self.added

    def _call(self, node: Node, changes: set[str]) -> list[Operand]:
        operands = [self._operand(arg) for arg in node.args]
        spec = registry()[node.name]
        data = operands[spec.data] if spec.data < len(operands) else None
        results = None
        if not changes & {"replace", "attributes"} and spec.knows(node.attrs):
            attrs = {name: self._attribute(name, value) for name, value in node.attrs.items()}
            with contextlib.suppress(Undefined):
                results = self.scope.fields(node.name, *operands, **attrs)
        results = results or [self._drawn(None if "replace" in changes else node.name, data)]
        self.added += [result.node for result in results]
        if "insert" in changes:
            results = [self._drawn(None, results[0]), *results[1:]]
            self.added.append(results[0].node)
        return results

    def _drawn(self, name: str | None, data: Operand | list[Operand] | None) -> Operand:
        if not isinstance(data, Operand):
            raise Undefined("the call has no data")
        for _ in range(8):
            with contextlib.suppress(Undefined):
                return self.scope.apply(name or self.choices.pick(self.vocabulary.operators), data)
        raise Undefined("no call fits")

    def _attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(self._attribute(name, item) for item in value)
        if "dtype" in name:
            return self.dtypes.get(value, value)
        is_size = "shape" in name or name in ("channels", "units", "groups", "size")
        return self.sizes.get(value, value) if is_size and isinstance(value, int) else value

    def _operand(self, index: int) -> Any:
        node = self.nodes[index]
        if node.kind is Kind.TUPLE:
            require(all(self.nodes[arg].kind is not Kind.TUPLE for arg in node.args), "a nested tuple")
            return [self._operand(arg) for arg in node.args]
        if node.kind is Kind.ITEM and node.attrs["index"] < len(fields := self.copies.get(node.args[0], ())):
            return fields[node.attrs["index"]]
        require(isinstance(node.type, TensorType), "the operand is no tensor")
        if index not in self.copies:
            self.copies[index] = [self._leaf(node)]
        return self.copies[index][0]

    def _leaf(self, node: Node) -> Operand:
        """An input or a constant, for one of the source's or for a call that was left out."""
        assert isinstance(node.type, TensorType)
        array = node.value if node.kind is Kind.CONST else self.source.inputs.get(node.name)
        array = array if isinstance(array, np.ndarray) and node.kind is not Kind.CALL else None
        shape = tuple(self.sizes.get(size, size) if size else 2 for size in node.type.shape)
        dtype = self.dtypes.get(node.type.dtype, node.type.dtype)
        require(math.prod(shape) <= MAX_ELEMENTS, "too large")
        if "splice" in self.changes and self.scope.pool and node.kind is not Kind.CONST:
            return self.scope.tensor(dtype, shape=shape)
        if array is None or is_float(dtype) != is_float(array.dtype) or not array.size:
            array = draw_array(self.choices, shape, dtype, None, None)
        array = np.resize(array, shape).astype(dtype)
        return self.scope.constant(array) if node.kind is Kind.CONST else self.scope.input(array)
