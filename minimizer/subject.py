"""The best case so far, with the facts that reductions ask about it."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from program.case import Case, Value
from program.dialect import dialect_of
from program.editing import Editor
from program.estimate import VALUES_ONLY, Estimate, leaves
from program.evaluator import MOST_APPLICATIONS, Evaluation, evaluate, placeholder, plain
from program.ir import Kind
from program.operators import registry
from program.prelude import FLAG
from program.types import FunctionType, TensorType, is_data, is_float, tensors

# Gives the values that TVM computes for some nodes of a case.
Recorder = Callable[[Case, list[int]], Mapping[int, Value]]


class Subject:
    def __init__(self, case: Case, record: Recorder | None = None) -> None:
        self.case, self.program, self.nodes = case, case.program, case.program.nodes
        self._record = record
        self.most_applications = MOST_APPLICATIONS  # past which it counts as endless

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self.case, VALUES_ONLY, self.most_applications)

    @cached_property
    def misfits(self) -> set[str]:
        """The operators given a dtype that means nothing to them, or a scale that is no constant.

        Also what is wrong with any `if`, input or result.
        """
        found = set(dialect_of(self.program).misfits(self.case))
        for index, call in ((index, self.nodes[index]) for index in self.program.calls):
            dtypes = [tensor.dtype for arg in call.args for tensor in tensors(self.nodes[arg].type)]
            spec = registry().get(call.name)
            if spec and spec.data < len(dtypes) and dtypes[spec.data] not in spec.dtypes:
                found.add(call.name)
            # No reference sees a call that never runs, and would notice that its indices have become floats.
            if spec and not spec.elementwise and index not in self.evaluation.values and len(dtypes) > 1:
                found.add(f"{call.name} with floats at {[is_float(dtype) for dtype in dtypes]}")
            scales = (
                call.args[spec.quantized :]
                if spec and spec.quantized and "simulated" not in call.name
                else ()
            )
            if not all(self.is_constant[scale] for scale in scales):
                found.add(call.name)
        return found | self._misfit_signatures() | self._misfit_branches()

    def _misfit_signatures(self) -> set[str]:
        found = set()
        for param in (self.nodes[index] for index in self.program.params):
            value = self.case.inputs.get(param.name)
            if (
                isinstance(param.type, TensorType)
                and isinstance(value, np.ndarray)
                and not param.type.admits(value)
            ):
                found.add("an input that lacks its type")
        for node in (node for node in self.nodes if node.kind is Kind.FUNCTION):
            gives_data = isinstance(node.type, FunctionType) and is_data(node.type.result)
            if gives_data and isinstance(self.nodes[node.args[-1]].type, FunctionType):
                found.add("a function in the place of a result")  # TVMScript would take it
        return found

    def _misfit_branches(self) -> set[str]:
        """Relax's checker takes any condition, and any two functions for branches."""
        found = set()
        for node in (node for node in self.nodes if node.kind is Kind.IF):
            if self.nodes[node.args[0]].type not in (None, FLAG):
                found.add("a condition that is no flag")
            if len({self._arity(branch) for branch in node.args[1:]} - {None}) > 1:
                found.add("functions that take different arguments")
        return found

    def _arity(self, index: int) -> int | None:
        node = self.nodes[index]
        if node.kind is Kind.GLOBAL and node.name in self.program.functions:
            node = self.nodes[self.program.functions[node.name]]
        if node.kind is Kind.FUNCTION:
            return len(node.binds)
        return len(node.type.params) if isinstance(node.type, FunctionType) else None

    @cached_property
    def open_variables(self) -> list[frozenset[int]]:
        """For each node, the variables it uses that something around it, other than `main`, binds."""
        params = set(self.program.params)
        found: list[frozenset[int]] = []
        for index, node in enumerate(self.nodes):
            own = [index] if node.kind is Kind.VAR and index not in params else []
            found.append(frozenset(own).union(*(found[arg] for arg in node.args)).difference(node.binds))
        return found

    @cached_property
    def is_constant(self) -> list[bool]:
        found: list[bool] = []
        for node in self.nodes:
            is_variable = node.kind is Kind.VAR and node.name not in self.case.config.bound
            found.append(not is_variable and all(found[arg] for arg in node.args))
        return found

    @cached_property
    def computed(self) -> list[int]:
        """The nodes that do some work and give data: those that a value could replace."""
        kinds = (Kind.CALL, Kind.APPLY, Kind.IF, Kind.MATCH, Kind.REF_READ)
        return [index for index, node in enumerate(self.nodes) if node.kind in kinds and is_data(node.type)]

    @cached_property
    def _recorded(self) -> Mapping[int, Value]:
        if not (self._record and self.evaluation.foreign and self.case.config.gives_values):
            return {}
        return self._record(self.case, [index for index in self.computed if not self.open_variables[index]])

    def value(self, index: int) -> Value:
        """What the node evaluates to, or a stand-in where it never runs."""
        if index in self._recorded:
            return self._recorded[index]
        value = self.evaluation.values.get(index)
        if all(isinstance(leaf, Estimate) for leaf in leaves(value)):
            return plain(value)
        return placeholder(self.nodes[index].type)

    def edit(self) -> Editor:
        return Editor(self.case)

    def cut(self, editor: Editor, index: int, constant: bool | None = None) -> None:
        """Put the node's value in its place: as an input, or as a constant if it was one in effect."""
        if constant is None:
            # An input cannot be reached from inside another global function.
            constant = self.is_constant[index] or index in self._outside_main
        editor.redirect(index, editor.add_value(self.value(index), constant, like=self.nodes[index]))

    @cached_property
    def _outside_main(self) -> set[int]:
        found = {index for name, index in self.program.functions.items() if name != "main"}
        found |= {index for index, node in enumerate(self.nodes) if node.kind is Kind.FUNCTION and node.attrs}
        found.discard(self.program.functions["main"])
        for index in reversed(range(len(self.nodes))):
            if index in found:
                found.update(self.nodes[index].args)
        return found
