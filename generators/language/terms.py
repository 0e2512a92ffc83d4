"""Adds the nodes that are no operator calls, each with the type that TVM will infer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from program.editing import Editor
from program.ir import Definition, Kind, Node
from program.prelude import FUNCTIONS
from program.types import DataType, FunctionType, RefType, TupleType, Type, TypeVariable

Pattern = tuple[Any, ...]
BIND, WILDCARD = ("bind",), ("any",)


class Terms:
    """Nothing is evaluated here. Nodes are given and returned as their indices."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor

    def type(self, index: int) -> Any:
        return self.editor.nodes[index].type

    def type_variable(self) -> TypeVariable:
        # The node only takes up a number, which makes the name unique.
        return TypeVariable(f"a{self.editor.add(Node(Kind.TUPLE))}")

    def var(self, type_: Type, annotated: bool = True) -> int:
        return self.editor.add(Node(Kind.VAR, attrs={} if annotated else {"inferred": True}, type=type_))

    def pack(self, *fields: int) -> int:
        return self.editor.add_tuple(fields)

    def item(self, fields: int, position: int) -> int:
        return self._add(Kind.ITEM, [fields], self.type(fields).fields[position], index=position)

    def let(self, bindings: Sequence[tuple[int, int]], body: int) -> int:
        for variable, value in reversed(bindings):
            body = self._add(Kind.LET, [variable, value, body], self.type(body))
        return body

    def if_(self, condition: int, then: int, otherwise: int) -> int:
        return self._add(Kind.IF, [condition, then, otherwise], self.type(then))

    def function(self, params: Sequence[int], body: int, generic: Sequence[TypeVariable] = ()) -> int:
        names = tuple(variable.name for variable in generic)
        type_ = FunctionType(tuple(map(self.type, params)), self.type(body), names)
        return self._add(Kind.FUNCTION, [*params, body], type_)

    def declare(self, type_: FunctionType) -> int:
        """The name of a new global function, which can be called before `define` gives it a body."""
        name = f"f{len(self.editor.functions) - 1}"
        self.editor.functions[name] = self.editor.add(Node(Kind.GLOBAL, name=name, type=type_))
        return self.editor.functions[name]

    def define(self, function: int, declared: int | None = None) -> int:
        declared = self.declare(self.type(function)) if declared is None else declared
        self.editor.functions[self.editor.nodes[declared].name] = function
        return declared

    def apply(self, callee: int, *arguments: int, result: Type | None = None) -> int:
        """`result` is needed only where the arguments do not settle every type variable."""
        type_ = self.type(callee)
        bound: dict[str, Type] = {}
        for param, argument in zip(type_.params, arguments, strict=True) if type_.variables else ():
            _unify(param, self.type(argument), bound)
        return self._add(Kind.APPLY, [callee, *arguments], result or _substituted(type_.result, bound))

    def prelude(self, name: str, *arguments: int) -> int:
        callee = self.editor.add(Node(Kind.PRELUDE, name=name, type=FUNCTIONS[name].type))
        return self.apply(callee, *arguments)

    def constructor(self, definition: Definition, name: str) -> int:
        if definition not in self.editor.definitions:
            self.editor.definitions.append(definition)
        made = DataType(definition.name, tuple(map(TypeVariable, definition.variables)))
        type_ = FunctionType(dict(definition.constructors)[name], made, definition.variables)
        return self.editor.add(Node(Kind.CONSTRUCTOR, name=name, type=type_))

    def clause(self, pattern: Pattern, variables: Sequence[int], body: int) -> int:
        return self._add(Kind.CLAUSE, [*variables, body], None, pattern=pattern)

    def match(self, subject: int, clauses: Sequence[int], partial: bool = False) -> int:
        type_ = self.type(self.editor.nodes[clauses[0]].args[-1])
        return self._add(Kind.MATCH, [subject, *clauses], type_, **({"partial": True} if partial else {}))

    def new_reference(self, value: int) -> int:
        return self._add(Kind.REF_NEW, [value], RefType(self.type(value)))

    def read(self, reference: int) -> int:
        return self._add(Kind.REF_READ, [reference], self.type(reference).content)

    def write(self, reference: int, value: int) -> int:
        return self._add(Kind.REF_WRITE, [reference, value], TupleType(()))

    def _add(self, kind: Kind, args: Sequence[int], type_: Type | None, **attrs: Any) -> int:
        return self.editor.add(Node(kind, tuple(args), attrs=attrs, type=type_))


def _children(type_: Type) -> tuple[Type, ...]:
    match type_:
        case TupleType(fields) | DataType(_, fields):
            return fields
        case FunctionType(params, result):
            return (*params, result)
    return ()


def _unify(general: Type, actual: Type, bound: dict[str, Type]) -> None:
    if isinstance(general, TypeVariable):
        bound.setdefault(general.name, actual)
        return
    for pair in zip(_children(general), _children(actual), strict=True):
        _unify(*pair, bound)


def _substituted(type_: Type, bound: Mapping[str, Type]) -> Type:
    inner = tuple(_substituted(child, bound) for child in _children(type_))
    match type_:
        case TypeVariable(name):
            return bound.get(name, type_)
        case TupleType():
            return TupleType(inner)
        case DataType():
            return replace(type_, arguments=inner)
        case FunctionType():
            return FunctionType(inner[:-1], inner[-1])
    return type_
