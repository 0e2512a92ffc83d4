"""Turns a Relay module into the plain form of a `Program` (see `program.serial`)."""

from __future__ import annotations

from typing import Any

import tvm
from tvm import relay

from .tasks import CannotLift
from .wire import BFLOAT16_BITS

_PASSING_ATTRIBUTES = ("hash", "virtual_device")


def lift_module(mod: Any, types_only: bool = False) -> dict[str, Any]:
    """Nodes come arguments first. With `types_only`, attributes and constants are left out."""
    functions = {str(name.name_hint): function for name, function in mod.functions.items()}
    return lift_functions(functions, mod.type_definitions.values(), types_only)


def lift_functions(functions: dict[str, Any], data_types: Any, types_only: bool = False) -> dict[str, Any]:
    lifter = _Lifter(types_only)
    roots = {name: lifter.add(functions[name]) for name in sorted(functions)}
    definitions = [lifter.definition(data) for data in data_types]
    definitions.sort(key=lambda definition: definition["name"])
    return {"@": "Program", "nodes": lifter.nodes, "functions": roots, "definitions": definitions}


def array(tensor: Any) -> Any:
    """A tensor's elements. TVM gives those of a bfloat16 tensor as if they were uint16."""
    return tensor.numpy().view(BFLOAT16_BITS) if str(tensor.dtype) == "bfloat16" else tensor.numpy()


def plain(value: Any) -> Any:
    """An attribute's value as plain data."""
    if isinstance(value, (str, tvm.runtime.DataType)):
        return str(value)
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, (tvm.tir.IntImm, tvm.tir.FloatImm, tvm.tir.StringImm)):
        return bool(value.value) if value.dtype == "bool" else value.value
    if isinstance(value, (list, tuple, tvm.ir.Array)):
        return [plain(item) for item in value]
    return {"python": f"tvm.ir.load_json({''.join(map(str.strip, tvm.ir.save_json(value).splitlines()))!r})"}


def _holds_int64(value: Any) -> bool:
    if isinstance(value, tvm.ir.Array):
        return any(_holds_int64(item) for item in value)
    return isinstance(value, tvm.tir.IntImm) and value.dtype == "int64"


def _key(expression: Any) -> int:
    return expression.handle.value


class _Lifter:
    def __init__(self, types_only: bool) -> None:
        self.types_only = types_only
        self.nodes: list[dict[str, Any]] = []
        self.indices: dict[int, int] = {}
        self.type_variables: dict[int, str] = {}

    def add(self, root: Any) -> int:
        stack: list[tuple[Any, Any]] = [(root, None)]
        while stack:
            expression, parts = stack.pop()
            if _key(expression) in self.indices:
                continue
            if parts is None:
                parts = self._split(expression)
                stack.append((expression, parts))
                stack.extend((child, None) for child in reversed(parts[1]))
                continue
            kind, children, fields = parts
            args = [self.indices[_key(child)] for child in children]
            node = {"@": "Node", "kind": kind, "args": args, "type": self._type_of(expression), **fields}
            self.indices[_key(expression)] = len(self.nodes)
            self.nodes.append(node)
            if kind == "let" and not isinstance(children[1], relay.Function):
                self.nodes[args[0]]["attrs"] = {"inferred": True}
            if kind == "clause":
                for variable in args[:-1]:
                    self.nodes[variable]["attrs"] = {"inferred": True}
        return self.indices[_key(root)]

    def _split(self, e: Any) -> tuple[str, list[Any], dict[str, Any]]:
        """The node's kind, its arguments and its other fields."""
        if isinstance(e, relay.Call):
            callee = e.op
            if isinstance(callee, tvm.ir.Op):
                return "call", list(e.args), {"name": str(callee.name), **self._call_attrs(e)}
            return "apply", [callee, *e.args], {}
        if isinstance(e, relay.Var):
            is_wide = isinstance(e.type_annotation, relay.TensorType) and _holds_int64(
                e.type_annotation.shape
            )
            return "var", [], {"name": str(e.name_hint), "int64_sizes": ["shape"] * is_wide}
        if isinstance(e, relay.Constant):
            return "const", [], {} if self.types_only else {"value": array(e.data)}
        if isinstance(e, relay.Tuple):
            return "tuple", list(e.fields), {}
        if isinstance(e, relay.TupleGetItem):
            return "item", [e.tuple_value], {"attrs": {"index": e.index}}
        if isinstance(e, relay.Let):
            return "let", [e.var, e.value, e.body], {}
        if isinstance(e, relay.If):
            return "if", [e.cond, e.true_branch, e.false_branch], {}
        if isinstance(e, relay.Function):
            names = sorted(set(map(str, e.attrs.keys() if e.attrs else ())).difference(_PASSING_ATTRIBUTES))
            return "function", [*e.params, e.body], {"attrs": {name: plain(e.attrs[name]) for name in names}}
        if isinstance(e, relay.GlobalVar):
            return "global", [], {"name": str(e.name_hint)}
        if isinstance(e, relay.RefCreate):
            return "ref_new", [e.value], {}
        if isinstance(e, relay.RefRead):
            return "ref_read", [e.ref], {}
        if isinstance(e, relay.RefWrite):
            return "ref_write", [e.ref, e.value], {}
        if isinstance(e, relay.Constructor):
            return "constructor", [], {"name": str(e.name_hint)}
        if isinstance(e, relay.Match):
            return "match", [e.data, *e.clauses], {"attrs": {} if e.complete else {"partial": True}}
        if isinstance(e, relay.Clause):
            variables: list[Any] = []
            pattern = _pattern(e.lhs, variables)
            return "clause", [*variables, e.rhs], {"attrs": {"pattern": pattern}}
        raise CannotLift(f"the module holds a {type(e).__name__}")

    def _call_attrs(self, call: Any) -> dict[str, Any]:
        attrs = call.attrs
        if attrs is None or self.types_only:
            return {"attrs_type": ""}
        if isinstance(attrs, tvm.ir.Attrs):
            values = {str(name): attrs[name] for name in attrs.keys()}  # noqa: SIM118
        else:  # Python has no class for some, such as those of the adaptive pools over one axis
            names = [str(field.name) for field in tvm.ir.Attrs.list_field_info(attrs)]
            values = {name: getattr(attrs, name) for name in names}
        int64_sizes = [name for name, value in values.items() if _holds_int64(value)]
        for name, value in values.items():
            operands = enumerate(call.args if isinstance(value, relay.Expr) else ())
            repeated = [index for index, operand in operands if tvm.ir.structural_equal(operand, value, True)]
            values[name] = {"operand": repeated[0]} if repeated else plain(value)
        return {"attrs_type": _type_key(attrs), "attrs": values, "int64_sizes": int64_sizes}

    def _type_of(self, expression: Any) -> Any:
        inferred = getattr(expression, "_checked_type_", None)
        try:
            return self._type(_declared_type(expression) if inferred is None else inferred)
        except CannotLift:
            return None

    def _type(self, t: Any) -> Any:
        if isinstance(t, relay.TensorType):
            shape = [size.value if isinstance(size, tvm.tir.IntImm) else None for size in t.shape]
            return {"@": "TensorType", "shape": shape, "dtype": str(t.dtype)}
        if isinstance(t, relay.TupleType):
            return {"@": "TupleType", "fields": self._types(t.fields)}
        if isinstance(t, relay.FuncType):
            variables = [self._variable(each) for each in t.type_params]
            params, result = self._types(t.arg_types), self._type(t.ret_type)
            return {"@": "FunctionType", "params": params, "result": result, "variables": variables}
        if isinstance(t, relay.RefType):
            return {"@": "RefType", "content": self._type(t.value)}
        if isinstance(t, relay.TypeCall):
            return {"@": "DataType", "name": str(t.func.name_hint), "arguments": self._types(t.args)}
        if isinstance(t, relay.TypeVar):
            return {"@": "TypeVariable", "name": self._variable(t)}
        raise CannotLift(f"the module holds the type {t}")

    def _types(self, types: Any) -> list[Any]:
        return [self._type(each) for each in types]

    def _variable(self, variable: Any) -> str:
        return self.type_variables.setdefault(_key(variable), f"t{len(self.type_variables)}")

    def definition(self, data: Any) -> dict[str, Any]:
        return {
            "@": "Definition",
            "name": str(data.header.name_hint),
            "variables": [self._variable(each) for each in data.type_vars],
            "constructors": [[str(each.name_hint), self._types(each.inputs)] for each in data.constructors],
        }


def _declared_type(expression: Any) -> Any:
    """Without its declared result, a function that is recursive or generic has no type at all."""
    if isinstance(expression, relay.Function) and expression.ret_type is not None:
        params = [param.type_annotation for param in expression.params]
        if all(param is not None for param in params):
            return relay.FuncType(params, expression.ret_type, expression.type_params)
    return expression.type_annotation if isinstance(expression, relay.Var) else None


def _type_key(node: Any) -> str:
    # Python knows some attribute classes only as plain `Attrs`; the serialized form always has the name.
    return tvm.ir.save_json(node).split('"type_key": "')[2].partition('"')[0]


def _pattern(pattern: Any, variables: list[Any]) -> list[Any]:
    if isinstance(pattern, relay.PatternVar):
        variables.append(pattern.var)
        return ["bind"]
    if isinstance(pattern, relay.PatternWildcard):
        return ["any"]
    fields = [_pattern(each, variables) for each in pattern.patterns]
    if isinstance(pattern, relay.PatternTuple):
        return ["tuple", fields]
    return ["constructor", fields, str(pattern.constructor.name_hint)]
