"""Turns a Relax module into the plain form of a `Program` (see `program.serial`).

A binding becomes an edge of the graph. Only one that nothing uses, or that renames a variable, stays a `let`.
"""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

import tvm
import tvm_ffi
from tvm import relax
from tvm.script import relax as R

from .tasks import CannotLift

_IMPLIED_ATTRIBUTES = ("global_symbol", "params")
_SHAPE_READERS = ("tensor_to_shape", "shape_of")


def lift_functions(functions: dict[str, Any]) -> dict[str, Any]:
    """PrimFuncs go with the calls that use them. What `main` does not need is left out if it must be."""
    graphs = sorted(name for name, function in functions.items() if isinstance(function, relax.Function))
    try:
        return _lifted(functions, graphs)
    except CannotLift:
        return _lifted(functions, ["main"])


def _lifted(functions: dict[str, Any], wanted: list[str]) -> dict[str, Any]:
    lifter, roots = _Lifter(functions), {}
    for name in wanted:
        roots[name] = lifter.function(functions[name], name)
        called = {node["name"] for node in lifter.nodes if node["kind"] == "global"}
        wanted += sorted(called.difference(wanted))
    return {"@": "Program", "nodes": lifter.nodes, "functions": roots, "dialect": "relax"}


def lift_module(mod: Any, types_only: bool = False) -> dict[str, Any]:
    """With `types_only`, it holds only the variables, each with its name and type."""
    functions = {str(name.name_hint): function for name, function in mod.functions.items()}
    if not types_only:
        return lift_functions(functions)
    graphs = (function for function in functions.values() if isinstance(function, relax.Function))
    variables = (variable for function in graphs for variable in relax.analysis.all_vars(function))
    nodes = [_node("var", name=str(each.name), type=_type(each.ty)) for each in variables]
    return {"@": "Program", "nodes": nodes, "functions": {}, "dialect": "relax"}


def _node(kind: str, args: Any = (), **fields: Any) -> dict[str, Any]:
    return {"@": "Node", "kind": kind, "args": list(args), **fields}


class _Lifter:
    def __init__(self, functions: dict[str, Any]) -> None:
        self.functions = functions
        self.nodes: list[dict[str, Any]] = []
        self.indices: dict[int, int] = {}  # by the address of a variable or a constant
        self.values: dict[int, Any] = {}  # what each variable is bound to
        self.used: set[int] = set()

    def add(self, kind: str, args: Any, type_: Any, **fields: Any) -> int:
        self.used.update(args)
        self.nodes.append(_node(kind, args, type=_type(type_), **fields))
        return len(self.nodes) - 1

    def function(self, function: Any, name: str = "") -> int:
        params = [self.variable(param) for param in function.params]
        for place, param in zip(params, function.params):
            symbols = [None if _is_static(size) else str(size) for size in _shape(param.ty) or ()]
            self.nodes[place]["attrs"] = {"symbols": symbols} if name == "main" and any(symbols) else {}
        given = dict(function.attrs or {})
        attrs = {str(key): plain(value) for key, value in given.items() if key not in _IMPLIED_ATTRIBUTES}
        blocks = function.body.blocks
        flags = {
            "no_dataflow": blocks and not any(isinstance(block, relax.DataflowBlock) for block in blocks),
            "public": name not in ("", "main") and "global_symbol" in given,
            "impure": not function.is_pure,
        }
        attrs.update({flag: True for flag, is_set in flags.items() if is_set})
        return self.add("function", [*params, self.sequence(function.body)], function.ty, attrs=attrs)

    def variable(self, variable: Any) -> int:
        self.indices[_key(variable)] = index = self.add("var", (), variable.ty, name=str(variable.name))
        return index

    def sequence(self, sequence: Any) -> int:
        # The value of each binding that may have to be a `let`, after its variable if that has a node.
        kept: list[tuple[Any, int]] = []
        for binding in (binding for block in sequence.blocks for binding in block.bindings):
            variable, value = binding.var, binding.value
            self.values[_key(variable)] = value
            if isinstance(binding, relax.MatchCast):
                lifted = self.match_cast(binding)
            elif isinstance(value, relax.Function) or _renames(variable, value):
                kept.append((self.variable(variable), self.expression(value)))
                continue
            elif isinstance(variable.ty, relax.ShapeType):
                continue  # its users read it from `values`
            else:
                lifted = self.expression(value)
            self.indices[_key(variable)] = lifted
            kept.append((None, lifted))
        body = self.expression(sequence.body)
        self.used.add(body)
        for named, lifted in kept[::-1]:
            if named is not None or lifted not in self.used:
                if named is None:
                    named = len(self.nodes)
                    self.nodes.append(_node("var", type=self.nodes[lifted]["type"]))
                body = self.add("let", [named, lifted, body], sequence.ty)
        return body

    def match_cast(self, binding: Any) -> int:
        type_ = _type(binding.var.ty)
        if not type_ or "shape" not in type_:
            raise CannotLift("a match_cast of what is no tensor")
        operand, attrs = self.expression(binding.value), {"shape": type_["shape"]}
        return self.add("call", [operand], binding.var.ty, name="relax.match_cast", attrs=attrs)

    def expression(self, e: Any) -> int:
        if _key(e) in self.indices:
            return self.indices[_key(e)]
        if isinstance(e, relax.Call) and isinstance(e.op, tvm.ir.Op):
            return self.call(e)
        if isinstance(e, relax.Call):
            return self.add("apply", [self.expression(each) for each in (e.op, *e.args)], e.ty)
        if isinstance(e, tvm.ir.Constant) and isinstance(e.ty, relax.TensorType):
            self.indices[_key(e)] = self.add("const", (), e.ty, value=e.value.numpy())
            return self.indices[_key(e)]
        if isinstance(e, relax.Tuple):
            return self.add("tuple", [self.expression(field) for field in e.fields], e.ty)
        if isinstance(e, relax.TupleGetItem):
            return self.add("item", [self.expression(e.tuple_value)], e.ty, attrs={"index": int(e.index)})
        if isinstance(e, relax.If):
            arms = [self.sequence(e.true_branch), self.sequence(e.false_branch)]
            return self.add("if", [self.expression(e.cond), *arms], e.ty)
        if isinstance(e, relax.Function):
            return self.function(e)
        if isinstance(e, relax.GlobalVar) and isinstance(self.functions.get(e.name_hint), relax.Function):
            return self.add("global", (), e.ty, name=str(e.name_hint))
        raise CannotLift(f"the module holds a {type(e).__name__}")

    def call(self, call: Any) -> int:
        name, args = str(call.op.name), list(call.args)
        if name == "relax.call_tir":
            return self.kernel_call(call)
        if name == "relax.shape_to_tensor" and _is_call(self.bound(args[0]), "relax.shape_of"):
            args = list(self.bound(args[0]).args)
        parameters = _parameters(name)
        values = dict(zip(parameters, args))
        if len(values) < len(args) or call.ty_args:
            raise CannotLift(f"a call of {name} that the Python API cannot make")
        operands = [self.expression(values.pop(key)) for key, arg in list(values.items()) if _is_data(arg.ty)]
        fields = type(call.attrs).__tvm_ffi_type_info__.fields if call.attrs is not None else ()
        values.update({f.name: getattr(call.attrs, f.name) for f in fields if f.name in parameters})
        if name == "relax.reshape":
            values["shape"] = _without_symbols(self.bound(values["shape"]), _shape(args[0].ty) or ())
        attrs = {key: self.attribute(self.bound(value), operands) for key, value in values.items()}
        attrs = {
            key: value for key, value in attrs.items() if not _is_default(value, parameters[key].default)
        }
        if name == "relax.one_hot":
            attrs["dtype"] = str(call.ty.dtype)
        return self.add("call", operands, call.ty, name=name, attrs=attrs)

    def attribute(self, value: Any, operands: list[int]) -> Any:
        """A shape that is read from a tensor adds that tensor to the operands."""
        for reader in _SHAPE_READERS:
            if _is_call(value, f"relax.{reader}"):
                operands.append(self.expression(value.args[0]))
                return {"operand": len(operands) - 1, "read_by": reader}
        return plain(value)

    def kernel_call(self, call: Any) -> int:
        kernel, operands, *symbols = call.args
        script = self.functions[kernel.name_hint].without_attr("global_symbol").script()
        text = re.sub(r"(?m)^#.*\n", "", script).strip()
        if symbols or not text.startswith("@") or None in _sizes(_type(call.ty)):
            raise CannotLift("a kernel with symbolic sizes")
        return self.add(
            "call", [self.expression(operands)], call.ty, name="relax.call_tir", attrs={"kernel": text}
        )

    def bound(self, value: Any) -> Any:
        while isinstance(value, relax.Var) and _key(value) in self.values:
            value = self.values[_key(value)]
        return value


def _key(expression: Any) -> int:
    return expression.__chandle__()


def _renames(variable: Any, value: Any) -> bool:
    """The output of a dataflow block is no mere renaming, and printing makes it anew."""
    is_output = isinstance(value, relax.DataflowVar) and not isinstance(variable, relax.DataflowVar)
    return isinstance(value, relax.Var) and not is_output and not isinstance(variable.ty, relax.ShapeType)


def _is_default(value: Any, default: Any) -> bool:
    return value is None or value == (list(default) if isinstance(default, tuple) else default)


def _is_call(value: Any, operator: str) -> bool:
    return isinstance(value, relax.Call) and getattr(value.op, "name", "") == operator


def _is_data(type_: Any) -> bool:
    if isinstance(type_, relax.TupleType):
        return bool(type_.fields) and all(map(_is_data, type_.fields))
    return isinstance(type_, relax.TensorType)


@functools.lru_cache(maxsize=None)
def _parameters(operator: str) -> Any:
    try:
        return inspect.signature(functools.reduce(getattr, operator.split(".")[1:], R)).parameters
    except AttributeError as error:
        raise CannotLift(f"TVMScript has no {operator}") from error


def _is_static(size: Any) -> bool:
    return isinstance(size, tvm.tirx.IntImm)


def _without_symbols(shape: Any, old: Any) -> Any:
    """In a new shape, 0 copies the old size in that place, and -1 is what is left."""
    if not isinstance(shape, relax.ShapeExpr):
        return shape
    new = list(shape.values)
    loose = [place for place, size in enumerate(new) if not _is_static(size)]
    copied = [
        place for place in loose if place < len(old) and tvm_ffi.structural_equal(new[place], old[place])
    ]
    inferred = [place for place in loose if place not in copied] or copied[-1:]
    if len(inferred) > 1:
        raise CannotLift("a reshape to several new symbolic sizes")
    return [-1 if place in inferred else 0 if place in copied else size for place, size in enumerate(new)]


def plain(value: Any) -> Any:
    """An attribute's value, or that of an operand which is no tensor, as plain data."""
    if isinstance(value, (str, tvm.ir.PrimType)):
        return str(value) or None
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, (tvm.tirx.IntImm, tvm.tirx.FloatImm, tvm.ir.StringImm)):
        return bool(value.value) if str(value.ty) == "bool" else value.value
    if isinstance(value, (list, tuple, tvm.ir.Array, relax.Tuple, relax.ShapeExpr)):
        return [plain(item) for item in getattr(value, "fields", None) or getattr(value, "values", value)]
    if isinstance(value, (dict, tvm.ir.Map)):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tvm.tirx.IndexMap):
        return {"python": str(value)}
    raise CannotLift(f"an attribute is a {type(value).__name__}")


def _shape(type_: Any) -> Any:
    return getattr(getattr(type_, "shape", None), "values", None)


def _sizes(type_: Any) -> list[Any]:
    return (
        [size for field in type_.get("fields", ()) for size in _sizes(field)] + type_.get("shape", [])
        if type_
        else [None]
    )


def _type(t: Any) -> Any:
    """None where our types cannot say it."""
    if isinstance(t, relax.TensorType) and t.ndim >= 0 and t.dtype is not None:
        sizes: Any = [None] * t.ndim if _shape(t) is None else _shape(t)
        shape = [int(size) if _is_static(size) else None for size in sizes]
        return {"@": "TensorType", "shape": shape, "dtype": str(t.dtype)}
    if isinstance(t, relax.TupleType):
        fields = [_type(field) for field in t.fields]
        return {"@": "TupleType", "fields": fields} if all(fields) else None
    if isinstance(t, relax.FuncType) and t.params is not None:
        *params, result = types = [_type(each) for each in (*t.params, t.ret)]
        return {"@": "FunctionType", "params": params, "result": result} if all(types) else None
    return None
