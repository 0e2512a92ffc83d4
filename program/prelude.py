"""The part of TVM's prelude that programs use: its list type, and a reference for each function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from program.estimate import Estimate
from program.ir import Definition
from program.operators.spec import require, require_fits
from program.types import DataType, FunctionType, TensorType, TupleType, Type, TypeVariable, parts

COUNT, FLAG = TensorType((), "int32"), TensorType((), "bool")
_A, _B, _C = (TypeVariable(f"prelude_{letter}") for letter in "abc")


def list_of(element: Type) -> DataType:
    return DataType("List", (element,))


LIST = Definition("List", (_A.name,), (("Cons", (_A, list_of(_A))), ("Nil", ())), in_prelude=True)


@dataclass(frozen=True)
class Constructed:
    """A value of an algebraic data type. With no fields yet, it also stands for its constructor."""

    name: str
    fields: tuple[Any, ...] = ()


@dataclass(frozen=True)
class PreludeFunction:
    """`reference` takes and gives Python's lists and functions where `type` has Relay's."""

    type: FunctionType
    reference: Callable[..., Any]

    def apply(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """`call(function, *arguments)` applies a function of the program."""

        def native(value: Any, type_: Type) -> Any:
            if isinstance(type_, FunctionType):
                return lambda *inner: call(value, *inner)
            return _elements(value) if isinstance(type_, DataType) else value

        pairs = zip(arguments, self.type.params, strict=True)
        result = self.reference(*(native(*pair) for pair in pairs))
        return _linked(result) if isinstance(self.type.result, DataType) else result


def _elements(linked: Constructed) -> list[Any]:
    elements = []
    while linked.name != "Nil":
        head, linked = linked.fields
        elements.append(head)
    return elements


def _linked(elements: Iterable[Any]) -> Constructed:
    return reduce(lambda rest, head: Constructed("Cons", (head, rest)), [*elements][::-1], Constructed("Nil"))


def _known(scalar: Estimate) -> int:
    require(scalar.is_known, "the choice depends on rounding")
    return int(scalar.array.item())


def _position(index: Estimate, elements: list[Any]) -> int:
    require(0 <= _known(index) < len(elements), "past the end of the list")
    return _known(index)


def _count(number: int) -> Estimate:
    require_fits(number, "int32")
    return Estimate(np.array(number, "int32"))


def _tail(elements: list[Any]) -> list[Any]:
    require(bool(elements), "the list is empty")
    return elements[1:]


def _update(elements: list[Any], index: Estimate, value: Any) -> list[Any]:
    position = _position(index, elements)
    return [*elements[:position], value, *elements[position + 1 :]]


def _fold_right(function: Callable[..., Any], start: Any, elements: list[Any]) -> Any:
    return reduce(lambda folded, element: function(element, folded), elements[::-1], start)


def _map_accumulating(function: Callable[..., Any], state: Any, elements: list[Any]) -> Any:
    mapped = []
    for element in elements[::-1]:
        state, result = function(state, element)
        mapped.append(result)
    return state, _linked(mapped[::-1])


def _iterate(function: Callable[..., Any], times: Estimate) -> Callable[..., Any]:
    require(_known(times) >= 0, "it does not end")
    return lambda start: reduce(lambda value, _: function(value), range(_known(times)), start)


def _fn(*types: Type) -> FunctionType:
    return FunctionType(types[:-1], types[-1])


def _generic(reference: Callable[..., Any], *types: Type) -> PreludeFunction:
    names = {part.name for part in parts(_fn(*types)) if isinstance(part, TypeVariable)}
    return PreludeFunction(FunctionType(types[:-1], types[-1], tuple(sorted(names))), reference)


_AS, _BS = list_of(_A), list_of(_B)
FUNCTIONS = {
    "id": _generic(lambda x: x, _A, _A),
    "compose": _generic(lambda f, g: lambda x: f(g(x)), _fn(_B, _C), _fn(_A, _B), _fn(_A, _C)),
    "flip": _generic(lambda f: lambda x, y: f(y, x), _fn(_A, _B, _C), _fn(_B, _A, _C)),
    "iterate": _generic(_iterate, _fn(_A, _A), COUNT, _fn(_A, _A)),
    "hd": _generic(lambda xs: xs[0], _AS, _A),
    "tl": _generic(_tail, _AS, _AS),
    "nth": _generic(lambda xs, n: xs[_position(n, xs)], _AS, COUNT, _A),
    "update": _generic(_update, _AS, COUNT, _A, _AS),
    "length": _generic(lambda xs: _count(len(xs)), _AS, COUNT),
    "sum": _generic(lambda xs: _count(sum(map(_known, xs))), list_of(COUNT), COUNT),
    "map": _generic(map, _fn(_A, _B), _AS, _BS),
    "filter": _generic(lambda f, xs: [x for x in xs if _known(f(x))], _fn(_A, FLAG), _AS, _AS),
    "foldl": _generic(lambda f, start, xs: reduce(f, xs, start), _fn(_A, _B, _A), _A, _BS, _A),
    "foldr": _generic(_fold_right, _fn(_A, _B, _B), _B, _AS, _B),
    "foldr1": _generic(lambda f, xs: _fold_right(f, xs[-1], xs[:-1]), _fn(_A, _A, _A), _AS, _A),
    "concat": _generic(lambda xs, ys: xs + ys, _AS, _AS, _AS),
    "rev": _generic(reversed, _AS, _AS),
    "zip": _generic(zip, _AS, _BS, list_of(TupleType((_A, _B)))),
    "map_accumr": _generic(
        _map_accumulating, _fn(_A, _B, TupleType((_A, _C))), _A, _BS, TupleType((_A, list_of(_C)))
    ),
}
