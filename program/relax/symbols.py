"""Gives names to a program's dynamic dimensions, which Relax needs in order to relate them.

The dynamic dimensions of inputs share a name where they have one size. Where Relax cannot infer a shape, as
after `unique`, a branch or a function call, a `match_cast` gives it new names.
"""

import itertools
from typing import Any

from program.case import Case, Value
from program.ir import Kind, Node
from program.operators import registry
from program.operators.relax.shapes import MATCH_CAST
from program.types import FunctionType, TensorType, TupleType, Type, parts, tensors

# For a tensor, a tuple of sizes and names. For a tuple, a list of these. For anything else, None.
Shapes = Any
_EXPRESSION = "?"  # begins the name of a size that Relax computes from others, and that is never printed


class Symbols:
    def __init__(self, case: Case) -> None:
        self.program = program = case.program
        self.casts: set[int] = set()  # the nodes that a `match_cast` must follow
        self.conflicts: set[str] = set()  # what gets operands whose sizes Relax cannot show to agree
        self._values = {node.args[0]: node.args[1] for node in program.nodes if node.kind is Kind.LET}
        self._by_size: dict[int, str] = {}
        self._numbers = itertools.count()
        self._shapes = {
            param: self._of_input(program.nodes[param].type, case.inputs.get(program.nodes[param].name))
            for param in program.params
        }
        for index, node in enumerate(program.nodes):
            if index not in self._shapes and index not in self._values:
                self._shapes[index] = self._of_node(index, node)

    def __getitem__(self, index: int) -> Shapes:
        while index in self._values:
            index = self._values[index]
        return self._shapes.get(index)

    def _of_input(self, type_: Type | None, value: Value) -> Shapes:
        if isinstance(type_, TupleType):
            values = value or [None] * len(type_.fields)
            return [self._of_input(*pair) for pair in zip(type_.fields, values, strict=False)]
        if not isinstance(type_, TensorType) or getattr(value, "ndim", None) != len(type_.shape):
            return self._named(type_, "m")
        return tuple(
            self._by_size.setdefault(size, f"n{len(self._by_size) or ''}") if stated is None else stated
            for stated, size in zip(type_.shape, value.shape, strict=True)
        )

    def _named(self, type_: Type | None, prefix: str) -> Shapes:
        if isinstance(type_, TupleType):
            return [self._named(field, prefix) for field in type_.fields]
        if not isinstance(type_, TensorType):
            return None
        return tuple(f"{prefix}{next(self._numbers)}" if size is None else size for size in type_.shape)

    def _of_node(self, index: int, node: Node) -> Shapes:
        is_static = all(tensor.is_static for tensor in tensors(node.type))
        if not is_static and any(isinstance(part, FunctionType) for part in parts(node.type)):
            users = (self.program.nodes[user] for user in self.program.users[index])
            if node.kind is Kind.VAR or any(user.args[0] != index for user in users):
                self.conflicts.add("a function as a value")
        match node.kind:
            case Kind.TUPLE:
                return [self[arg] for arg in node.args]
            case Kind.ITEM:
                fields = self[node.args[0]]
                return fields[node.attrs["index"]] if _holds(fields, node.attrs["index"]) else None
            case Kind.LET:
                return self[node.args[2]]
            case Kind.CALL if node.name != MATCH_CAST:
                return self._of_call(index, node, is_static)
            case Kind.IF | Kind.APPLY if not is_static:
                self.casts.add(index)
        return self._named(node.type, "m")

    def _of_call(self, index: int, node: Node, is_static: bool) -> Shapes:
        spec = registry().get(node.name)
        operands = [shape for arg in node.args for shape in _flattened(self[arg])]
        if spec and spec.elementwise and operands:
            return self._broadcast(node.name, operands)
        loose = {shape for shape in operands if any(isinstance(size, str) for size in shape)}
        names = {size for shape in loose for size in shape if isinstance(size, str)}
        if len(loose) > 1 and not names <= set(self._by_size.values()):
            self.conflicts.add(node.name)
        if spec and spec.dynamic and not is_static:
            self.casts.add(index)
        return self._named(node.type, "m" if index in self.casts else _EXPRESSION)

    def _broadcast(self, operator: str, operands: list[tuple[int | str, ...]]) -> Shapes:
        sizes = []
        for meeting in itertools.zip_longest(*map(reversed, operands), fillvalue=1):
            others = [size for size in dict.fromkeys(meeting) if size != 1]
            if len(others) > 1 and any(isinstance(size, str) for size in others):
                self.conflicts.add(operator)
            sizes.append(next(iter(others), 1))
        return tuple(sizes[::-1])


def _holds(fields: Shapes, position: int) -> bool:
    return isinstance(fields, list) and position < len(fields)


def _flattened(shapes: Shapes) -> list[tuple[int | str, ...]]:
    if isinstance(shapes, list):
        return [shape for field in shapes for shape in _flattened(field)]
    return [] if shapes is None else [shapes]
