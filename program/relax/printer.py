"""Prints a program as a TVMScript module. Workers run this text, and reports show it."""

import collections
import itertools
import keyword
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from program.case import Case
from program.ir import Kind, Node, Program
from program.operators import registry
from program.operators.relax.deriving import PREFIX
from program.operators.relax.shapes import MATCH_CAST
from program.operators.spec import given, literal, python_call, read_shapes
from program.passes.traits import Trait, traits_of
from program.printer import Arrays, spell_elements
from program.relax.symbols import Shapes, Symbols
from program.types import FunctionType, TensorType, TupleType, Type, tensors

# What a function's attributes may say about how it is written. The others are its `R.func_attr`.
NO_DATAFLOW, PUBLIC, IMPURE = "no_dataflow", "public", "impure"
COPY = "copy"
_BFLOAT16 = """\
def bfloat16(floats):
    return floats.astype("bfloat16")

"""
_LONGEST_LINE = 100
_Names = collections.ChainMap[int, str]


@dataclass(frozen=True)
class _Binding:
    name: str
    text: str
    flows: bool = True  # it may stand in a dataflow block


def spell_type(type_: Type | None, shapes: Shapes = None, quoted: bool = False) -> str:
    """`shapes` names the dynamic dimensions. A signature has those names in quotes."""
    match type_:
        case TensorType(shape, dtype) if shapes is None and None in shape:
            return f"R.Tensor(dtype={literal(dtype)}, ndim={len(shape)})"
        case TensorType(shape, dtype):
            sizes = (literal(size) if quoted else str(size) for size in shapes or shape)
            return f"R.Tensor({_tupled(sizes)}, {literal(dtype)})"
        case TupleType(fields):
            pairs = zip(fields, shapes or [None] * len(fields), strict=True)
            return python_call("R.Tuple", *(spell_type(*pair, quoted) for pair in pairs))
        case FunctionType(params, result):
            return f"R.Callable({_tupled(map(spell_type, params))}, {spell_type(result)}, True)"
    return "R.Any"


def _tupled(sources: Iterable[str]) -> str:
    listed = list(sources)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"


def _indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


class ModulePrinter:
    """`lines` binds `mod` to the module. `nodes` has the node that each of its variables stands for."""

    def __init__(self, case: Case, arrays: Arrays) -> None:
        self.program, self.arrays, self.symbols = case.program, arrays, Symbols(case)
        self.nodes: dict[str, int] = {}
        self.params: dict[str, str] = {}  # the printed name of each input
        self._values = {node.args[0]: node.args[1] for node in self.program.nodes if node.kind is Kind.LET}
        self._is_recursive = Trait.RECURSION in traits_of(self.program)
        self._numbers = {prefix: itertools.count() for prefix in "cgpv"}
        self._constants: dict[int, str] = {}
        self._new_symbols: list[dict[str, None]] = []  # for each function that is being printed
        self._kernels: dict[str, str] = {}  # the name of each PrimFunc, by its text
        sources = (node for node in self.program.nodes if node.kind in (Kind.VAR, Kind.CONST))
        self.lines = [_BFLOAT16] * any(t.dtype == "bfloat16" for node in sources for t in tensors(node.type))
        functions = [self._global(name) for name in self._callees_first()]
        kernels = (
            re.sub(r"(?m)^def \w+", f"def {name}", text, count=1) for text, name in self._kernels.items()
        )
        self.lines += ["", ""] if self._constants else [""] * (not self.lines)
        decorator = "@I.ir_module" + "(check_well_formed=False)" * has_local_shapes(self.program)
        self.lines += [decorator, "class Module:", _indented(["\n\n".join([*kernels, *functions])])]
        self.lines += ["", "", "mod = Module"]

    def _callees_first(self) -> list[str]:
        """The parser knows what a function returns once it has read its body."""
        needs = {name: len(self.program.needed_by(index)) for name, index in self.program.functions.items()}
        return sorted(needs, key=lambda name: (name == "main", needs[name]))

    def _fresh(self, prefix: str, index: int) -> str:
        name = f"{prefix}{next(self._numbers[prefix])}"
        self.nodes[name] = index
        return name

    def _global(self, name: str) -> str:
        index = self.program.functions[name]
        is_private = name != "main" and not self.program.nodes[index].attrs.get(PUBLIC)
        return self._function(_function_name(name), index, _Names(), {"private": True} if is_private else {})

    def _function(self, name: str, index: int, outer: _Names, options: dict[str, bool]) -> str:
        node, names = self.program.nodes[index], outer.new_child()
        params = [self._parameter(param, names) for param in node.binds]
        result = node.type.result if isinstance(node.type, FunctionType) else None
        declared = f" -> {spell_type(result)}" if self._is_recursive and result and name != "main" else ""
        header = f"def {name}({', '.join(params)}){declared}:"
        if len(header) > _LONGEST_LINE:
            header = f"def {name}(\n{_indented(f'{param},' for param in params)}\n){declared}:"
        attrs = {key: value for key, value in node.attrs.items() if key not in (NO_DATAFLOW, PUBLIC, IMPURE)}
        if "num_input" in attrs:
            attrs["num_input"] = min(attrs["num_input"], len(params))
        self._new_symbols.append({})
        body = self._body(node.args[-1], names, "return ", _uses_dataflow(node))
        symbols = self._new_symbols.pop()
        lines = [f"R.func_attr({literal(attrs)})"] * bool(attrs) + [f"{each} = T.int64()" for each in symbols]
        options = options | ({"pure": False} if node.attrs.get(IMPURE) else {})
        decorator = python_call("@R.function", **options) if options else "@R.function"
        return f"{decorator}\n{header}\n{_indented([*lines, *body])}"

    def _parameter(self, index: int, names: _Names) -> str:
        node = self.program.nodes[index]
        is_input = index in self.program.params
        # Any other name could hide one that the script needs.
        keeps_name = is_input and re.fullmatch(r"[wxyz]\d*", node.name)
        names[index] = name = node.name if keeps_name else self._fresh("p", index)
        self.nodes[name] = index
        if is_input:
            self.params[node.name] = name
        return f"{name}: {spell_type(node.type, self.symbols[index], quoted=True)}"

    def _body(self, root: int, names: _Names, ending: str, uses_dataflow: bool) -> list[str]:
        """What a function or a branch computes. Its last line is `ending` and then the result."""
        bindings: list[_Binding] = []
        for index in self._surely_needed(root, names):
            if index not in names and index not in self._values and not self._is_inlined(index):
                bindings += self._bind(index, names, uses_dataflow)
        last = ending + self._name(root, names)
        return [*(_in_blocks(bindings, last) if uses_dataflow else (each.text for each in bindings)), last]

    def _surely_needed(self, root: int, names: _Names) -> list[int]:
        """In order. What only a branch or an inner function needs is computed there."""
        found, waiting = set(), [root]
        while waiting:
            if (index := waiting.pop()) not in found and index not in names:
                found.add(index)
                node = self.program.nodes[index]
                waiting += {Kind.FUNCTION: (), Kind.IF: node.args[:1]}.get(node.kind, node.args)
        return sorted(found)

    def _is_inlined(self, index: int) -> bool:
        kind, users = self.program.nodes[index].kind, self.program.users[index]
        is_operand = len(users) == 1 and self.program.nodes[users[0]].kind is Kind.CALL
        return kind in (Kind.VAR, Kind.CONST, Kind.GLOBAL, Kind.LET) or (kind is Kind.TUPLE and is_operand)

    def _name(self, index: int, names: _Names) -> str:
        while index not in names:
            node = self.program.nodes[index]
            match node.kind:
                case Kind.CONST:
                    return self._constant(index, node)
                case Kind.GLOBAL:
                    return f"Module.{_function_name(node.name)}"
                case Kind.TUPLE:
                    return _tupled(self._name(arg, names) for arg in node.args)
                case Kind.LET:
                    index = node.args[2]
                case _ if index in self._values:
                    index = self._values[index]
                case _:  # a reduction has left a variable free, and the parser will say so
                    return "unbound"
        return names[index]

    def _constant(self, index: int, node: Node) -> str:
        assert node.value is not None
        dtype = node.value.dtype.name
        if node.value.ndim == 0:
            number = node.value.astype(np.float32) if dtype == "bfloat16" else node.value
            return f"R.const({spell_elements(number)}, {literal(dtype)})"
        if index not in self._constants:
            self._constants[index] = name = self._fresh("c", index)
            self.lines.append(f"{name} = R.const({self.arrays.spell(node.value)}, {literal(dtype)})")
        return self._constants[index]

    def _bind(self, index: int, names: _Names, uses_dataflow: bool) -> Iterator[_Binding]:
        node = self.program.nodes[index]
        if node.kind is Kind.FUNCTION:
            names[index] = name = self._fresh("g", index)
            yield _Binding(name, self._function(name, index, names, {}) + "\n", flows=False)
            return
        name = self._fresh("v", index)
        if node.kind is Kind.IF:
            then, otherwise = (
                _indented(self._body(arm, names.new_child(), f"{name} = ", uses_dataflow))
                for arm in node.args[1:]
            )
            yield _Binding(
                name, f"if {self._name(node.args[0], names)}:\n{then}\nelse:\n{otherwise}", flows=False
            )
        else:
            source = self._expression(index, node, [self._name(arg, names) for arg in node.args])
            yield _Binding(name, f"{name} = {source}", not (node.kind is Kind.APPLY and self._is_recursive))
        users = [self.program.nodes[user] for user in self.program.users[index]]
        if index in self.symbols.casts and any(
            u.kind is not Kind.FUNCTION and u.name != MATCH_CAST for u in users
        ):
            source, name = self._match_cast(index, name), self._fresh("v", index)
            yield _Binding(name, f"{name} = {source}")
        names[index] = name
        for variable in (user.args[0] for user in users if user.kind is Kind.LET and user.args[1] == index):
            names[variable] = alias = self._fresh("v", variable)
            yield _Binding(alias, f"{alias} = {name}")

    def _match_cast(self, index: int, operand: str) -> str:
        spelled = spell_type(self.program.nodes[index].type, self.symbols[index])
        self._new_symbols[-1].update(dict.fromkeys(re.findall(r"\bm\d+", spelled)))
        return f"R.match_cast({operand}, {spelled})"

    def _expression(self, index: int, node: Node, args: list[str]) -> str:
        match node.kind:
            case Kind.TUPLE:
                return _tupled(args) if args else "R.tuple()"
            case Kind.ITEM:
                return f"{args[0]}[{node.attrs['index']}]"
            case Kind.APPLY:
                return python_call(*args)
            case Kind.CALL if node.name == MATCH_CAST:
                return self._match_cast(index, args[0])
            case Kind.CALL if node.name == COPY:
                return python_call(f"R.{printed_operator(node).removeprefix(PREFIX)}", *args, *args)
            case Kind.CALL if "kernel" in node.attrs:
                kernel = self._kernels.setdefault(node.attrs["kernel"], f"kernel{len(self._kernels)}")
                return f"R.call_tir(Module.{kernel}, {args[0]}, {_outputs(node.type)})"
        spec, attrs, read = registry().get(node.name), given(node.attrs), read_shapes(node.attrs)
        for name, shape in read.items():
            attrs[name] = {"python": python_call(f"R.{shape['read_by']}", args[shape["operand"]])}
        operands = args[: len(args) - len(read)]
        if spec and spec.spell and spec.knows(node.attrs):
            return spec.spell(*operands, **attrs)
        return python_call(f"R.{node.name.removeprefix(PREFIX)}", *operands, **attrs)


def has_local_shapes(program: Program) -> bool:
    """Whether a type names a dataflow variable, as after a `tensor_to_shape` in a dataflow block.

    `BlockBuilder` makes such modules and every build takes them, but the parser calls them ill-formed.
    """
    readers = {shape["read_by"] for node in program.nodes for shape in read_shapes(node.attrs).values()}
    functions = (node for node in program.nodes if node.kind is Kind.FUNCTION)
    return "tensor_to_shape" in readers and any(map(_uses_dataflow, functions))


def _uses_dataflow(function: Node) -> bool:
    return not (function.attrs.get(NO_DATAFLOW) or function.attrs.get(IMPURE))


def printed_operator(call: Node) -> str:
    """Relax has no operator that only copies, so the larger of a tensor and itself stands in."""
    if call.name != COPY:
        return call.name
    return PREFIX + ("logical_or" if getattr(call.type, "dtype", "") == "bool" else "maximum")


def _outputs(type_: Type | None) -> str:
    return (
        f"[{', '.join(map(spell_type, type_.fields))}]" if isinstance(type_, TupleType) else spell_type(type_)
    )


def _function_name(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else "f_" + re.sub(r"\W", "_", name)


def _in_blocks(bindings: Sequence[_Binding], last: str) -> list[str]:
    """Each run of pure bindings becomes a dataflow block, whose outputs are the names used after it."""
    lines: list[str] = []
    used = set(re.findall(r"\w+", last))
    for flows, group in itertools.groupby(reversed(bindings), lambda binding: binding.flows):
        run = list(group)[::-1]
        texts = [binding.text for binding in run]
        if flows:
            outputs = python_call("R.output", *(binding.name for binding in run if binding.name in used))
            texts = ["with R.dataflow():", _indented([*texts, outputs])]
        used.update(re.findall(r"\w+", " ".join(texts)))
        lines[:0] = texts
    return lines
