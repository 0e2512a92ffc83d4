"""Draws whole modules with their input values."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from generators.motifs import motifs
from generators.scope import Scope
from generators.sizes import require_comparable
from program.case import Case
from program.choices import Choices
from program.editing import Editor
from program.estimate import QUICK, Estimate
from program.evaluator import Evaluator
from program.ir import Kind, Node
from program.operators import registry
from program.operators.spec import Operator, Undefined, require
from program.types import DTYPES, FunctionType

_TRIES_PER_CALL = 30


@dataclass(frozen=True)
class Vocabulary:
    """What programs may be made of."""

    operators: tuple[str, ...] = field(default_factory=lambda: tuple(registry()))
    dtypes: tuple[str, ...] = DTYPES
    max_calls: int = 14
    graph_only: bool = False  # only what the graph executor takes
    motifs: tuple[str, ...] = field(default_factory=lambda: tuple(motifs()))
    passes: tuple[str, ...] = ()  # those that the program is meant to set off
    skipped: tuple[str, ...] = ()  # not even as a helper, which is how `shape_of` comes in

    @property
    def specs(self) -> list[Operator]:
        specs = (registry()[name] for name in self.operators)
        usable = (spec for spec in specs if set(spec.dtypes) & set(self.dtypes))
        return [spec for spec in usable if not (self.graph_only and spec.dynamic)]


def draw_program(choices: Choices, vocabulary: Vocabulary) -> Case:
    """A case with no configs yet. Raises `Undefined` in the rare event that no drawn call was defined."""
    return _Module(choices, vocabulary).draw()


class _Module:
    def __init__(self, choices: Choices, vocabulary: Vocabulary) -> None:
        self.choices, self.vocabulary = choices, vocabulary
        self.editor = Editor()
        self.functions: list[str] = []
        self.has_functions = not vocabulary.graph_only and choices.chance(0.2)
        # Most programs stay static, so that all three executors take them.
        specs = vocabulary.specs
        static = [spec for spec in specs if not spec.dynamic for _ in range(spec.weight)]
        dynamic = [spec for spec in specs if spec.dynamic]
        self.specs = static or specs
        require(bool(specs), "no operator takes these dtypes")
        if static and dynamic and choices.chance(0.15):
            self.specs = static + dynamic * max(1, len(static) // len(dynamic) // 4)
        known = (motifs()[name] for name in vocabulary.motifs if vocabulary.max_calls > 1)
        usable = [each for each in known if not (each.dynamic and vocabulary.graph_only)]
        aimed = [each for each in usable if set(each.passes) & set(vocabulary.passes)]
        self.motifs = [each for each in aimed or usable for _ in range(each.weight)]
        self.motifs_left = (
            choices.integer(1, 2) if self.motifs and choices.chance(0.9 if aimed else 0.25) else 0
        )
        # Rewrites fire on repeated and neighbouring operators, which a narrow choice brings together.
        if choices.chance(0.3):
            self.specs = [choices.pick(self.specs) for _ in range(6)]

    def draw(self) -> Case:
        scope = Scope(self.editor, self.choices, self.vocabulary.dtypes)
        self.editor.result = self._fill(scope, self.choices.integer(1, self.vocabulary.max_calls), depth=0)
        self.editor.inputs = {param: scope.values[param].array for param in scope.params}
        case = self.editor.finish()
        require(
            set(self.vocabulary.skipped).isdisjoint(case.program.operators), "it needs a skipped operator"
        )
        return case

    def _fill(self, scope: Scope, calls: int, depth: int) -> int:
        """Add calls to the scope, and return its result: all that nothing else uses."""
        added: list[int] = []
        for _ in range(calls * _TRIES_PER_CALL):
            if len(added) >= calls:
                break
            with contextlib.suppress(Undefined):
                if self.motifs_left and self.choices.chance(self.motifs_left / (calls - len(added) + 0.2)):
                    added += self._add_motif(scope)
                elif self.has_functions and depth < 2 and scope.pool and self.choices.chance(0.25):
                    added.append(self._apply_function(scope, depth))
                else:
                    added.append(scope.add_call(self.choices.pick(self.specs)))
        require(bool(added), "no call was defined")
        used = self._used_by(added)
        outputs = [index for index in added if index not in used]
        if self.choices.chance(0.1):
            outputs.append(self.choices.pick(scope.pool))
        if len(outputs) > 2 and self.choices.chance(0.1):
            outputs[:2] = [scope.add_tuple(outputs[:2])]
        return scope.add_tuple(outputs) if len(outputs) > 1 or self.choices.chance(0.05) else outputs[0]

    def _add_motif(self, scope: Scope) -> list[int]:
        pool, params = list(scope.pool), list(scope.params)
        calls = scope.add_motif(self.choices.pick(self.motifs))
        nodes = (self.editor.nodes[index] for index in calls)
        if any(node.kind is Kind.CALL and node.name not in self.vocabulary.operators for node in nodes):
            scope.pool, scope.params = pool, params
            raise Undefined("the campaign is not aimed at these operators")
        self.motifs_left -= 1
        return calls

    def _used_by(self, calls: list[int]) -> set[int]:
        used: set[int] = set()
        waiting = [arg for index in calls for arg in self.editor.nodes[index].args]
        while waiting:
            if (index := waiting.pop()) not in used:
                used.add(index)
                waiting += self.editor.nodes[index].args
        return used

    def _apply_function(self, caller: Scope, depth: int) -> int:
        if self.functions and self.choices.chance(0.4):
            name = self.choices.pick(self.functions)
            arguments = self._arguments_for(caller, name)
        else:
            name, arguments = self._draw_function(caller, depth)
        function = self.editor.nodes[self.editor.functions[name]]
        evaluator = Evaluator(self.editor.nodes, self.editor.functions, QUICK)
        value = evaluator.apply(function, [caller.values[argument] for argument in arguments])
        require(evaluator.evaluation.is_defined, "undefined for these arguments")
        for index, inner in evaluator.evaluation.values.items():
            if self.editor.nodes[index].kind is Kind.CALL:
                require_comparable(inner)
        callee = self.editor.add(Node(Kind.GLOBAL, name=name, type=function.type))
        result_type = self.editor.nodes[function.args[-1]].type
        return caller.add(Node(Kind.APPLY, (callee, *arguments), type=result_type), value)

    def _draw_function(self, caller: Scope, depth: int) -> tuple[str, list[int]]:
        scope = Scope(self.editor, self.choices, self.vocabulary.dtypes, inherited=caller)
        arguments = [caller.recent(caller.pool) for _ in range(self.choices.integer(1, 2))]
        for argument in arguments:
            scope.add_param(caller.values[argument], self.editor.nodes[argument].type)
        body = self._fill(scope, self.choices.integer(1, 3), depth + 1)
        arguments += [self._pass_through(caller, param) for param in scope.params[len(arguments) :]]
        *params, result = (
            type_ for index in (*scope.params, body) if (type_ := self.editor.nodes[index].type)
        )
        name = f"f{len(self.functions)}"
        function = Node(Kind.FUNCTION, (*scope.params, body), type=FunctionType(tuple(params), result))
        self.editor.functions[name] = self.editor.add(function)
        self.functions.append(name)
        return name, arguments

    def _arguments_for(self, caller: Scope, name: str) -> Sequence[int]:
        arguments = []
        for param in self.editor.nodes[self.editor.functions[name]].binds:
            type_, shape = self.editor.nodes[param].type, caller.values[param].array.shape
            alike = (index for index in caller.pool if self.editor.nodes[index].type == type_)
            fitting = [index for index in alike if caller.values[index].array.shape == shape]
            arguments.append(caller.recent(fitting) if fitting else self._pass_through(caller, param))
        return arguments

    def _pass_through(self, caller: Scope, param: int) -> int:
        """Give the caller an input of its own for a parameter of the callee."""
        return caller.add_param(Estimate(caller.values[param].array), self.editor.nodes[param].type)
