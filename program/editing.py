"""Builds programs, and derives new ones from old."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from program.case import Case, Value
from program.evaluator import placeholder
from program.ir import RELAY, Definition, Kind, Node, Program
from program.operators.spec import Undefined
from program.types import DataType, TensorType, TupleType, is_data, map_tensors, parts


class Editor:
    """A scratch copy of a case. Nodes may be added and replaced in any order; `finish` restores the rules.

    Old nodes keep their indices. The parameters of `main` are derived from the variables left free.
    """

    def __init__(self, case: Case | None = None, dialect: str = RELAY) -> None:
        self.case = case or Case(
            Program((Node(Kind.TUPLE), Node(Kind.FUNCTION, (0,))), {"main": 1}, (), dialect)
        )
        program = self.case.program
        self.nodes = list(program.nodes)
        self.functions = dict(program.functions)
        self.definitions = list(program.definitions)
        self.result = program.result
        self.inputs = {param: self.case.inputs.get(self.nodes[param].name) for param in program.params}
        # A parameter that was unused before may be what the failure needs.
        self.spare_params = [param for param in program.params if not program.users[param]]
        # So may a function that nothing called.
        called = {node.name for node in self.nodes if node.kind is Kind.GLOBAL}
        self.spare_functions = [name for name in self.functions if name not in called and name != "main"]
        self._aliases: dict[int, int] = {}

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def add_tuple(self, fields: Sequence[int]) -> int:
        types = tuple(type_ for field in fields if (type_ := self.nodes[field].type))
        type_ = TupleType(types) if len(types) == len(fields) else None
        return self.add(Node(Kind.TUPLE, tuple(fields), type=type_))

    def add_value(self, value: Value, constant: bool, like: Node | None = None) -> int:
        """A new constant or input. An input keeps the dynamic dimensions of the node `like`."""
        if isinstance(value, tuple):
            return self.add_tuple([self.add_value(field, constant) for field in value])
        if constant:
            return self.add(Node(Kind.CONST, type=TensorType.of(value), value=value))
        # A faulty type relation may have given that node a type which its true value does not have.
        kept = like.type if like and isinstance(like.type, TensorType) and like.type.admits(value) else None
        index = self.add(Node(Kind.VAR, type=kept or TensorType.of(value)))
        self.inputs[index] = value
        return index

    def change(self, index: int, **changes: object) -> None:
        self.nodes[index] = replace(self.nodes[index], **changes)  # type: ignore[arg-type]

    def redirect(self, old: int, new: int) -> None:
        """Make every user of `old` use `new`."""
        if self._resolve(new) != old:
            self._aliases[old] = new

    def map_definitions(self, change: Callable[[TensorType], TensorType]) -> None:
        """Change the tensor types in the fields of every constructor."""
        for place, definition in enumerate(self.definitions):
            constructors = tuple(
                (name, tuple(map_tensors(field, change) for field in fields))
                for name, fields in definition.constructors
            )
            self.definitions[place] = replace(definition, constructors=constructors)

    def set_outputs(self, outputs: Sequence[int]) -> None:
        self.result = outputs[0] if len(outputs) == 1 else self.add_tuple(outputs)

    def finish(self) -> Case:
        """The edited case. Raises `Undefined` if it is not closed."""
        functions = {"main": self._resolve(self.result)}
        order = self._live_nodes(functions)
        bound = {self._resolve(variable) for index in order for variable in self.nodes[index].binds}
        params = [index for index in order if self.nodes[index].kind is Kind.VAR and index not in bound]
        params = sorted({*params, *self.spare_params})
        inputs = self._name_params(params)
        self.change(self.functions["main"], args=(*params, functions["main"]))
        functions["main"] = self.functions["main"]
        order = list(dict.fromkeys([*params, *order, functions["main"]]))
        position = {old: new for new, old in enumerate(order)}
        nodes = tuple(self._renumber(self.nodes[index], position) for index in order)
        functions = {name: position[index] for name, index in functions.items()}
        program = Program(nodes, functions, _used(self.definitions, nodes), self.case.program.dialect)
        configs = (replace(c, bound=tuple(n for n in c.bound if n in inputs)) for c in self.case.configs)
        return replace(self.case, program=program, inputs=inputs, configs=tuple(configs), other_inputs=())

    def _resolve(self, index: int) -> int:
        passed = []
        while index in self._aliases:
            passed.append(index)
            index = self._aliases[index]
        self._aliases.update(dict.fromkeys(passed, index))
        return index

    def _renumber(self, node: Node, position: dict[int, int]) -> Node:
        args = tuple(position[self._resolve(arg)] for arg in node.args)
        return node if args == node.args else replace(node, args=args)

    def _live_nodes(self, functions: dict[str, int]) -> list[int]:
        """The reachable nodes, arguments first. Adds the reachable functions to `functions`."""
        order: dict[int, None] = {}
        entered: set[int] = set()
        functions.update({name: self._resolve(self.functions[name]) for name in self.spare_functions})
        roots = list(functions.values())
        for root in roots:
            stack = [root]
            while stack:
                index = stack[-1]
                node = self.nodes[index]
                waiting = [arg for arg in map(self._resolve, node.args) if arg not in order]
                if waiting and index in entered:
                    raise Undefined("a node depends on itself")
                entered.add(index)
                stack.extend(reversed(waiting))
                if not waiting:
                    order[stack.pop()] = None
                    if node.kind is Kind.GLOBAL and node.name not in functions:
                        functions[node.name] = self._resolve(self.functions[node.name])
                        roots.append(functions[node.name])
        return list(order)

    def _name_params(self, params: list[int]) -> dict[str, Value]:
        taken = {node.name for node in self.nodes if node.kind is Kind.VAR}
        fresh = (name for number in itertools.count() if (name := f"x{number}") not in taken)
        inputs: dict[str, Value] = {}
        for param in params:
            node, value = self.nodes[param], self.inputs.get(param)
            if not node.name or node.name in inputs:
                self.change(param, name=next(fresh))
            if value is None and (is_data(node.type) or param not in self.inputs):
                value = placeholder(node.type)
            inputs[self.nodes[param].name] = value
        return inputs


def _used(definitions: Sequence[Definition], nodes: Iterable[Node]) -> tuple[Definition, ...]:
    if not definitions:
        return ()
    names = {node.name for node in nodes if node.kind is Kind.CONSTRUCTOR}
    names |= {part.name for node in nodes for part in parts(node.type) if isinstance(part, DataType)}
    used: list[Definition] = []
    while found := [d for d in definitions if d not in used and names & {d.name, *dict(d.constructors)}]:
        used += found
        fields = (field for d in found for _, fields in d.constructors for field in fields)
        names |= {part.name for field in fields for part in parts(field) if isinstance(part, DataType)}
    return tuple(definition for definition in definitions if definition in used)
