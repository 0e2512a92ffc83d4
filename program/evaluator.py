"""Runs a whole program on the operators' references."""

import re
from collections import ChainMap
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from program.case import Case, Value
from program.estimate import QUICK, Caution, Estimate, estimate_call
from program.ir import Kind, Node
from program.operators import is_first_field_only, registry
from program.operators.spec import Undefined
from program.prelude import FUNCTIONS, Constructed
from program.types import TensorType, TupleType, Type

MOST_APPLICATIONS = 10_000  # an edit can turn bounded recursion into endless recursion
# A reduction may propose any ill-typed program, such as one that calls a tensor.
_ILL_FORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
_Scope = ChainMap[int, Any]
_Steps = Generator[tuple[int, _Scope], Any, Any]


@dataclass
class Evaluation:
    """What the references say of a case. This is the one validator."""

    result: Any = None  # estimates in tuples; None if evaluation could not finish
    values: dict[int, Any] = field(default_factory=dict)  # the first value that each node took
    undefined: set[str] = field(default_factory=set)  # operators with a call that has no defined result
    reasons: set[str] = field(default_factory=set)  # what their references object to, less any numbers
    foreign: set[str] = field(default_factory=set)  # operators with a call that we have no reference for
    applications: int = 0  # of functions

    @property
    def is_defined(self) -> bool:
        return not self.undefined and not self.foreign


@dataclass
class _Closure:
    function: Node
    scope: _Scope


def exact(value: Value) -> Any:
    return tuple(map(exact, value)) if isinstance(value, tuple) else Estimate(value)


def plain(value: Any) -> Value:
    """The arrays of an evaluated value, without their radii."""
    return tuple(map(plain, value)) if isinstance(value, tuple) else value.array


def placeholder(type_: Type | None) -> Value:
    """A value of this type that is harmless to most operators."""
    if isinstance(type_, TupleType):
        return tuple(map(placeholder, type_.fields))
    if not isinstance(type_, TensorType):
        raise Undefined("no value can stand in for this type")
    return np.ones([2 if size is None else size for size in type_.shape], type_.dtype)


def evaluate(case: Case, caution: Caution = QUICK, most_applications: int = MOST_APPLICATIONS) -> Evaluation:
    program = case.program
    evaluator = Evaluator(program.nodes, program.functions, caution)
    evaluator.most_applications = most_applications
    try:
        arguments = [exact(case.inputs[program.nodes[param].name]) for param in program.params]
        evaluator.evaluation.result = evaluator.apply(program.main, arguments)
    except (Undefined, *_ILL_FORMED):
        evaluator.evaluation.undefined.add("main")
    for index in program.calls:
        name, users = program.nodes[index].name, (program.nodes[user] for user in program.users[index])
        if is_first_field_only(name) and any(
            user.kind is not Kind.ITEM or user.attrs["index"] for user in users
        ):
            evaluator.evaluation.undefined.add(name)
    return evaluator.evaluation


class Evaluator:
    """Each step is a generator that yields the nodes it needs, so depth costs no Python stack."""

    def __init__(self, nodes: Sequence[Node], functions: Mapping[str, int], caution: Caution) -> None:
        self.nodes, self.functions, self.caution = nodes, functions, caution
        self.evaluation = Evaluation()
        self.most_applications = MOST_APPLICATIONS

    def apply(self, function: Node, arguments: Sequence[Any]) -> Any:
        return self._invoke(_Closure(function, ChainMap()), *arguments)

    def value_of(self, index: int, known: dict[int, Any]) -> Any:
        """The value of one expression, given those of the nodes around it."""
        return self._run(self._visit(index, ChainMap({}, known)))

    def branches(self, index: int, taken: int) -> Sequence[int]:
        """What to evaluate of the `if` at this index. The last gives its value."""
        return [taken]

    def _invoke(self, callee: Any, *arguments: Any) -> Any:
        return self._run(self._enter(callee, arguments))

    def _run(self, steps: _Steps) -> Any:
        stack = [steps]
        value = None
        while stack:
            try:
                index, scope = stack[-1].send(value)
            except StopIteration as finished:
                stack.pop()
                value = finished.value
                continue
            value = scope.get(index)
            if value is None:
                stack.append(self._visit(index, scope))
        return value

    def _enter(self, callee: Any, arguments: Sequence[Any]) -> _Steps:
        if isinstance(callee, Constructed):
            return Constructed(callee.name, tuple(arguments))
        self.evaluation.applications += 1
        if self.evaluation.applications > self.most_applications:
            raise Undefined("the program does not end")
        if callable(callee):  # a function of the prelude, or one that it returned
            return callee(*arguments)
        *params, body = callee.function.args
        return (yield body, self._bind(callee.scope.new_child(), params, arguments))

    def _bind(self, scope: _Scope, variables: Sequence[int], values: Sequence[Any]) -> _Scope:
        for variable, value in zip(variables, values, strict=True):
            scope[variable] = value
            self.evaluation.values.setdefault(variable, value)
        return scope

    def _visit(self, index: int, scope: _Scope) -> _Steps:
        node = self.nodes[index]
        value: Any
        match node.kind:
            case Kind.FUNCTION:
                value = _Closure(node, scope)
            case Kind.LET:
                self._bind(scope, node.args[:1], [(yield node.args[1], scope)])
                value = yield node.args[2], scope
            case Kind.IF:
                condition = yield node.args[0], scope
                if not condition.is_known:
                    raise Undefined("the branch depends on rounding")
                for branch in self.branches(index, node.args[1 if condition.array else 2]):
                    value = yield branch, scope
            case Kind.MATCH:
                subject = yield node.args[0], scope
                value = yield self._choose_clause(subject, node.args[1:], scope)
            case _:
                operands = []
                for arg in node.args:
                    operands.append((yield arg, scope))
                if node.kind is Kind.APPLY:
                    value = yield from self._enter(operands[0], operands[1:])
                else:
                    value = self._compute(node, tuple(operands))
        self._bind(scope, [index], [value])
        return value

    def _choose_clause(self, subject: Any, clauses: Sequence[int], scope: _Scope) -> tuple[int, _Scope]:
        for clause in (self.nodes[index] for index in clauses):
            captured: list[Any] = []
            if _matches(clause.attrs["pattern"], subject, captured):
                return clause.args[-1], self._bind(scope.new_child(), clause.binds, captured)
        raise Undefined("no clause matches")

    def _compute(self, node: Node, operands: tuple[Any, ...]) -> Any:
        match node.kind:
            case Kind.CONST:
                return exact(node.value)
            case Kind.CALL:
                return self.call(node, operands)
            case Kind.TUPLE:
                return operands
            case Kind.ITEM:
                return operands[0][node.attrs["index"]]
            case Kind.GLOBAL:
                return _Closure(self.nodes[self.functions[node.name]], ChainMap())
            case Kind.PRELUDE:
                return partial(FUNCTIONS[node.name].apply, self._invoke)
            case Kind.CONSTRUCTOR:
                return Constructed(node.name)
            case Kind.REF_NEW:
                return [operands[0]]
            case Kind.REF_READ:
                return operands[0][0]
            case Kind.REF_WRITE:
                operands[0][0] = operands[1]
                return ()
        raise Undefined(f"{node.name} is not bound")

    def call(self, node: Node, operands: tuple[Any, ...]) -> Any:
        spec = registry().get(node.name)
        if spec is None or not spec.knows(node.attrs):
            self.evaluation.foreign.add(node.name)
        elif spec.elementwise and any(isinstance(operand, tuple) for operand in operands):
            # NumPy would stack the fields, and TVM's type checker lets the call through.
            self.evaluation.undefined.add(node.name)
        else:
            try:
                return estimate_call(spec, operands, node.attrs, self.caution)
            except Undefined as reason:
                self.evaluation.undefined.add(node.name)
                self.evaluation.reasons.add(re.sub(r"[\d(),\s-]+", " ", f"{node.name} {reason}"))
        return _unknown(placeholder(node.type))


def _unknown(value: Value) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unknown, value))
    return Estimate(value, np.full(value.shape, np.inf))


def _matches(pattern: tuple[Any, ...], value: Any, captured: list[Any]) -> bool:
    match pattern:
        case ("bind",):
            captured.append(value)
        case ("tuple", patterns):
            return all(_matches(*pair, captured) for pair in zip(patterns, value, strict=True))
        case ("constructor", patterns, name):
            return value.name == name and _matches(("tuple", patterns), value.fields, captured)
    return True
