"""Rewrites a Relay case as a Relax case that computes the same."""

from dataclasses import replace

from generators.scope import Scope
from program.case import Case
from program.choices import Choices
from program.dialect import dialect_of
from program.editing import Editor
from program.estimate import VALUES_ONLY, leaves
from program.evaluator import Evaluation, evaluate
from program.ir import RELAX, Kind
from program.operators import registry
from program.operators.site import Operand
from program.operators.spec import require
from program.passes.traits import Trait, traits_of
from program.types import DTYPES, TensorType

_RELAY_ONLY = {
    Trait.REFERENCES: "references",
    Trait.DATA_TYPES: "algebraic data types",
    Trait.POLYMORPHISM: "generic functions",
}


def in_relax(case: Case) -> Case:
    """It has no configs. Raises `Undefined`, with a reason that a report can show."""
    program, before = case.program, evaluate(case, VALUES_ONLY)
    for trait, words in _RELAY_ONLY.items():
        require(trait not in traits_of(program), f"Relax has no {words}")
    require(not any(node.kind is Kind.PRELUDE for node in program.nodes), "Relax has no prelude")
    require(before.is_defined and not case.preamble, "the references do not give the program a meaning")
    require(before.values.keys() >= set(program.calls), "a call never runs")
    editor = Editor(Case(replace(program, dialect=RELAX), case.inputs))
    scope = Scope(editor, Choices(lambda lowest, _: lowest), DTYPES)
    scope.values = dict(before.values)
    for index, node in enumerate(program.nodes):
        if node.kind is Kind.CALL:
            editor.redirect(index, _ported_call(scope, index))
        elif node.kind is Kind.FUNCTION:
            editor.change(index, attrs={})
    editor.inputs |= {param: scope.values[param].array for param in scope.params}
    ported = editor.finish()
    require(
        len(ported.program.calls) >= len(program.calls), "Relax takes a number where Relay computes a tensor"
    )
    require(not dialect_of(ported.program).misfits(ported), "Relax cannot relate its dynamic sizes")
    require(
        _results(evaluate(ported, VALUES_ONLY)) == _results(before), "Relax's operator means something else"
    )
    return ported


def _ported_call(scope: Scope, index: int) -> int:
    nodes = scope.editor.nodes
    call = nodes[index]
    require(registry()[call.name].knows(call.attrs), f"Relax has no such attribute of {call.name}")
    operands: list[Operand | list[Operand]] = []
    for arg in call.args:
        is_tensor = isinstance(nodes[arg].type, TensorType)
        require(is_tensor or nodes[arg].kind is Kind.TUPLE, "an operand is a computed tuple")
        operands.append(scope.operand(arg) if is_tensor else [*map(scope.operand, nodes[arg].args)])
    result = scope.call(call.name, *operands, **call.attrs)
    if not isinstance(call.type, TensorType):
        return nodes[result.node].args[0]
    # Relax gives positions in int64, and Relay in int32.
    is_alike = result.dtype == call.type.dtype
    return result.node if is_alike else scope.call("cast", result, dtype=call.type.dtype).node


def _results(evaluation: Evaluation) -> list[object]:
    arrays = (getattr(leaf, "array", None) for leaf in leaves(evaluation.result))
    return [None if each is None else (each.dtype, each.shape, each.tobytes()) for each in arrays]
