"""Prints a program as calls of Relay's Python API. Workers run this text, and reports show it."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from program.case import Value
from program.ir import Definition, Kind, Node, Program
from program.operators import registry
from program.operators.spec import given, literal, python_call, repeats_operand
from program.types import (
    DataType,
    FunctionType,
    RefType,
    TensorType,
    TupleType,
    Type,
    TypeVariable,
    parts,
    tensors,
)

_LARGEST_INLINE = 64  # elements
_WRAPPERS = {
    Kind.LET: "Let",
    Kind.IF: "If",
    Kind.REF_NEW: "RefCreate",
    Kind.REF_READ: "RefRead",
    Kind.REF_WRITE: "RefWrite",
}
# A script may not count on ml_dtypes.
_BFLOAT16 = '''\
def bfloat16(floats):
    """A tensor of the nearest bfloat16 values, which are the upper halves of float32 ones."""
    bits = np.array((floats.view("uint32") + 0x8000) >> 16, "uint16")
    return tvm.nd.empty(bits.shape, "bfloat16").copyfrom(bits)

'''
FROM_BFLOAT16 = '''\
def floats(tensor):
    """The values of a bfloat16 tensor."""
    return np.array(tensor.numpy().view("uint16").astype("uint32") << 16, "uint32").view("float32")

'''


class Arrays:
    """Spells arrays. Those too large to write out are collected, and read from the mapping `data`."""

    def __init__(self, inline_everything: bool = False) -> None:
        self.inline_everything = inline_everything
        self.large: dict[str, np.ndarray] = {}

    def spell(self, array: Value) -> str:
        if isinstance(array, tuple):
            return f"({''.join(self.spell(field) + ', ' for field in array)})"
        if array.dtype.name == "bfloat16":
            return f"bfloat16({self.spell(with_fewest_digits(array))})"
        dtype, flat = literal(array.dtype.name), array.reshape(-1)
        if array.size == 0 or ((array.size > 1 or array.ndim > 1) and (flat == flat[0]).all()):
            if array.size == 0 or flat[0] in (0, 1):
                return f"np.{'ones' if array.any() else 'zeros'}({array.shape}, {dtype})"
            return f"np.full({array.shape}, {_element(flat[0])}, {dtype})"
        if array.size > 4 and flat[0] == 1 and (flat == np.arange(1, array.size + 1)).all():
            counted = f"np.arange(1, {array.size + 1}, dtype={dtype})"
            return counted if array.ndim == 1 else f"{counted}.reshape{array.shape}"
        if array.size > _LARGEST_INLINE and not self.inline_everything:
            name = f"a{len(self.large)}"
            self.large[name] = array
            return f'data["{name}"]'
        if array.ndim > 2:
            return f"np.array({spell_elements(flat)}, {dtype}).reshape{array.shape}"
        return f"np.array({spell_elements(array)}, {dtype})"


def with_fewest_digits(array: np.ndarray) -> np.ndarray:
    """For bfloat16 values, float32 ones that read well and are nearer to them than to any other."""
    exact = shortest = array.astype(np.float32)
    with np.errstate(all="ignore"):
        for decimals in range(8, -1, -1):
            rounded = np.round(exact.astype(np.float64), decimals).astype(np.float32)
            is_tie = rounded.view(np.uint32) % 0x10000 == 0x8000
            shortest = np.where((rounded.astype(array.dtype) == array) & ~is_tie, rounded, shortest)
    return shortest


def _element(scalar: Any) -> str:
    if scalar.dtype.kind != "f" or not math.isfinite(scalar):
        return literal(scalar.item())
    return str(scalar)  # the fewest digits that give the same value in its dtype


def spell_elements(array: Any) -> str:
    return f"[{', '.join(map(spell_elements, array))}]" if array.ndim else _element(array[()])


def _listed(sources: Iterable[str]) -> str:
    return f"[{', '.join(sources)}]"


def _identifier(prefix: str, name: str) -> str:
    return f"{prefix}_{re.sub(r'[^0-9A-Za-z_]', lambda found: f'_{ord(found[0]):x}', name)}"


def _shape(tensor: TensorType) -> str:
    return repr(tensor.shape).replace("None", "relay.Any()")


def _as_int64(value: Any) -> Any:
    """A shape or an attribute's value, with the dtype of its integers spelled out."""
    if isinstance(value, tuple):
        return tuple(map(_as_int64, value))
    return {"python": f'tvm.tir.const({value}, "int64")'} if type(value) is int else value


def spell_type(type_: Type) -> str:
    match type_:
        case TensorType():
            return f"relay.TensorType({_shape(type_)}, {literal(type_.dtype)})"
        case TupleType(fields):
            return f"relay.TupleType({_listed(map(spell_type, fields))})"
        case FunctionType(params, result, variables):
            quantified = f", {_type_variables(variables)}" if variables else ""
            return f"relay.FuncType({_listed(map(spell_type, params))}, {spell_type(result)}{quantified})"
        case RefType(content):
            return f"relay.RefType({spell_type(content)})"
        case DataType(name, arguments):
            return f"{_identifier('adt', name)}({', '.join(map(spell_type, arguments))})"
    return _identifier("type", type_.name)


def _type_variables(names: Iterable[str]) -> str:
    return _listed(_identifier("type", name) for name in names)


class ModulePrinter:
    """`lines` binds `mod` to the module, and `names[i]` is the source that then stands for node i."""

    def __init__(self, program: Program, arrays: Arrays) -> None:
        self.program, self.arrays = program, arrays
        self.called = {node.name for node in program.nodes if node.kind is Kind.GLOBAL}
        self.globals = {index: name for name, index in program.functions.items()}
        self.has_prelude = any(node.kind is Kind.PRELUDE for node in program.nodes) or any(
            definition.in_prelude for definition in program.definitions
        )
        self.names: list[str] = []
        self.lines = list(self._declarations())
        self._numbers = {prefix: itertools.count() for prefix in "pcv"}
        for index, node in enumerate(program.nodes):
            self.names.append(self._define(index, node))
        self.lines += self._module()

    def _declarations(self) -> Iterator[str]:
        sources = (node for node in self.program.nodes if node.kind in (Kind.VAR, Kind.CONST))
        if any(tensor.dtype == "bfloat16" for node in sources for tensor in tensors(node.type)):
            yield _BFLOAT16
        if self.has_prelude:
            # `relay.prelude.Prelude` loads this file, and then 216 functions for tensor arrays.
            yield from ("mod = tvm.IRModule()", 'mod.import_from_std("prelude.rly")')
        for each in (each for each in self.program.definitions if each.in_prelude):
            names = [_identifier("adt", each.name), *(_identifier("make", n) for n, _ in each.constructors)]
            yield f"{', '.join(names)} = mod.get_type({literal(each.name)})"
        definitions = [each for each in self.program.definitions if not each.in_prelude]
        spelled = (node for node in self.program.nodes if node.kind in (Kind.VAR, Kind.FUNCTION))
        types = {node.type for node in spelled if not isinstance(node.type, TensorType)}
        variables = {part.name for type_ in types for part in parts(type_) if isinstance(part, TypeVariable)}
        for name in sorted(variables.union(*(definition.variables for definition in definitions))):
            yield f"{_identifier('type', name)} = relay.TypeVar({literal(name)})"
        for definition in definitions:
            yield f"{_identifier('adt', definition.name)} = relay.GlobalTypeVar({literal(definition.name)})"
        for definition in definitions:
            for name, fields in definition.constructors:
                arguments = (
                    literal(name),
                    _listed(map(spell_type, fields)),
                    _identifier("adt", definition.name),
                )
                yield f"{_identifier('make', name)} = {python_call('relay.Constructor', *arguments)}"
        for name in sorted(self.called):
            yield f"{_identifier('fn', name)} = relay.GlobalVar({literal(name)})"

    def _define(self, index: int, node: Node) -> str:
        source = self._expression(index, node)
        if self._is_inlined(index, node):
            return source
        prefix = {Kind.VAR: "p", Kind.CONST: "c"}.get(node.kind, "v")
        # Any other name could hide one that the script needs.
        keeps_name = node.kind is Kind.VAR and index < len(self.program.params)
        keeps_name = keeps_name and re.fullmatch(r"[wxyz]\d*", node.name) is not None
        name = node.name if keeps_name else f"{prefix}{next(self._numbers[prefix])}"
        self.lines.append(f"{name} = {source}")
        return name

    def _is_inlined(self, index: int, node: Node) -> bool:
        if node.kind in (Kind.GLOBAL, Kind.PRELUDE, Kind.CONSTRUCTOR, Kind.CLAUSE) or index in self.globals:
            return True
        if len(self.program.users[index]) != 1:
            return False
        if node.kind is Kind.TUPLE:
            return all(self.program.nodes[arg].kind is not Kind.TUPLE for arg in node.args)
        return node.value is not None and node.value.ndim == 0

    def _expression(self, index: int, node: Node) -> str:
        args = [self.names[arg] for arg in node.args]
        match node.kind:
            case Kind.VAR:
                return self._variable(node)
            case Kind.CONST:
                return self._constant(node.value)
            case Kind.CALL:
                return self._call(node, args)
            case Kind.TUPLE:
                return f"relay.Tuple({_listed(args)})"
            case Kind.ITEM:
                return f"relay.TupleGetItem({args[0]}, {node.attrs['index']})"
            case Kind.FUNCTION:
                return self._function(index, node, args)
            case Kind.GLOBAL:
                return _identifier("fn", node.name)
            case Kind.PRELUDE:
                return f"mod.get_global_var({literal(node.name)})"
            case Kind.CONSTRUCTOR:
                return _identifier("make", node.name)
            case Kind.APPLY:
                return f"relay.Call({args[0]}, {_listed(args[1:])})"
            case Kind.MATCH:
                return f"relay.Match({args[0]}, {_listed(args[1:])}{', False' * ('partial' in node.attrs)})"
            case Kind.CLAUSE:
                return f"relay.Clause({_pattern(node.attrs['pattern'], iter(args))}, {args[-1]})"
        return python_call(f"relay.{_WRAPPERS[node.kind]}", *args)

    def _variable(self, node: Node) -> str:
        name = literal(node.name or "p")
        if node.type is None or node.attrs.get("inferred"):
            return f"relay.var({name})"
        if isinstance(node.type, TensorType):
            wide = literal(_as_int64(node.type.shape)).replace("None", "relay.Any()")
            shape = wide if node.int64_sizes else _shape(node.type)
            return f"relay.var({name}, shape={shape}, dtype={literal(node.type.dtype)})"
        return f"relay.var({name}, {spell_type(node.type)})"

    def _constant(self, array: Any) -> str:
        if array.ndim == 0 and array.dtype.name in ("float32", "int32", "bool"):
            return f"relay.const({spell_elements(array)})"
        # Without the dtype, `relay.const` narrows 64-bit values.
        wide = f", {literal(array.dtype.name)}" if array.itemsize == 8 else ""
        return f"relay.const({self.arrays.spell(array)}{wide})"

    def _call(self, node: Node, args: list[str]) -> str:
        values = {
            key: _as_int64(each) if key in node.int64_sizes else each for key, each in node.attrs.items()
        }
        if node.attrs_type is not None:
            fields = {
                name: {"python": args[value["operand"]]} if repeats_operand(value) else value
                for name, value in values.items()
            }
            attrs = python_call("tvm.ir.make_node", literal(node.attrs_type), **fields)
            attrs = f", {attrs}" if node.attrs_type else ""
            return f"relay.Call(tvm.ir.Op.get({literal(node.name)}), {_listed(args)}{attrs})"
        spec = registry().get(node.name)
        if spec and spec.spell:
            return spec.spell(*args, **given(values))
        return python_call(f"relay.{node.name.replace('qnn.', 'qnn.op.')}", *args, **given(values))

    def _function(self, index: int, node: Node, args: list[str]) -> str:
        arguments = [_listed(args[:-1]), args[-1]]
        # TVM types global functions in no fixed order, so a caller needs its callee's result declared.
        if isinstance(node.type, FunctionType) and (
            self.globals.get(index) in self.called or node.type.variables
        ):
            arguments.append(spell_type(node.type.result))
            arguments += [_type_variables(node.type.variables)] * bool(node.type.variables)
        attrs = "".join(f".with_attr({literal(key)}, {literal(value)})" for key, value in node.attrs.items())
        return python_call("relay.Function", *arguments) + attrs

    def _module(self) -> list[str]:
        functions = self.program.functions
        if len(functions) == 1 and not (self.called or self.program.definitions or self.has_prelude):
            return [f'mod = tvm.IRModule({{"main": {self.names[functions["main"]]}}})']
        lines = [] if self.has_prelude else ["mod = tvm.IRModule()"]
        lines += [_definition(each) for each in self.program.definitions if not each.in_prelude]
        for name in sorted(functions, key=lambda name: name == "main"):
            key = _identifier("fn", name) if name in self.called else literal(name)
            lines.append(f"mod[{key}] = {self.names[functions[name]]}")
        return lines


def _definition(definition: Definition) -> str:
    header = _identifier("adt", definition.name)
    constructors = _listed(_identifier("make", name) for name, _ in definition.constructors)
    return (
        f"mod[{header}] = relay.TypeData({header}, {_type_variables(definition.variables)}, {constructors})"
    )


def _pattern(pattern: tuple[Any, ...], variables: Iterator[str]) -> str:
    match pattern:
        case ("bind",):
            return f"relay.PatternVar({next(variables)})"
        case ("tuple", patterns):
            return f"relay.PatternTuple({_listed(_pattern(each, variables) for each in patterns)})"
        case ("constructor", patterns, name):
            fields = _listed(_pattern(each, variables) for each in patterns)
            return f"relay.PatternConstructor({_identifier('make', name)}, {fields})"
    return "relay.PatternWildcard()"
