"""Draws whole modules with their input values."""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from generators.any_dimensions import takes_any, with_other_sizes
from generators.language import constructs
from generators.language.builder import Builder, Construct, Stock
from generators.motifs import motifs
from generators.scope import Scope
from generators.steering import Steering, features
from program.case import Case
from program.choices import Choices
from program.dialect import dialect_of
from program.editing import Editor
from program.estimate import leaves
from program.ir import RELAX, RELAY, Kind, needed_by
from program.operators import operators_of, registry
from program.operators.spec import Operator, Undefined, require
from program.relax.printer import COPY
from program.types import DTYPES, tensors

_TRIES_PER_CALL = 30
_CONSTRUCT_SHARE = 0.25
_ANY_SHARE = 0.13
_SWEPT_CALLS = 5
_LAST_SHARE = 0.3  # of the swept calls of an operator that has a `draw_last`
_WORTH_APART = 0.6  # calls that feed each other test fusion and rewrites too


@dataclass(frozen=True)
class Vocabulary:
    """What programs may be made of."""

    operators: tuple[str, ...] = field(default_factory=lambda: tuple(operators_of()))
    dtypes: tuple[str, ...] = DTYPES
    max_calls: int = 14
    graph_only: bool = False  # only what the graph executor takes
    has_any: bool = True  # inputs may have `Any` dimensions
    motifs: tuple[str, ...] = field(default_factory=lambda: tuple(motifs()))
    passes: tuple[str, ...] = ()  # those that the program is meant to set off
    skipped: tuple[str, ...] = ()  # not even as a helper, which is how `shape_of` comes in
    # If these are only some of the constructs, every program has one of them.
    constructs: tuple[str, ...] = field(default_factory=lambda: tuple(constructs()))
    dialect: str = RELAY
    steering: Steering = field(default_factory=Steering, compare=False)

    @staticmethod
    def of(dialect: str) -> Vocabulary:
        """All that the dialect has."""
        return Vocabulary(
            tuple(operators_of(dialect)),
            motifs=tuple(motifs(dialect)),
            constructs=tuple(constructs(dialect)),
            dialect=dialect,
        )

    @property
    def specs(self) -> list[Operator]:
        specs = (registry()[name] for name in self.operators)
        usable = (spec for spec in specs if set(spec.dtypes) & set(self.dtypes))
        return [spec for spec in usable if not (self.graph_only and spec.dynamic)]


def draw_program(choices: Choices, vocabulary: Vocabulary) -> Case:
    """A case with no configs yet. Raises `Undefined` in the rare event that no drawn call was defined."""
    return _Module(choices, vocabulary).draw()


def draw_sweep(choices: Choices, vocabulary: Vocabulary, calls: int = _SWEPT_CALLS) -> Case:
    """A few calls, each of them an output. Every operator gets its turn, whatever rewrites want."""
    return _Module(choices, vocabulary).sweep(calls)


class _Module:
    def __init__(self, choices: Choices, vocabulary: Vocabulary) -> None:
        self.choices, self.vocabulary = choices, vocabulary
        self.editor = Editor(dialect=vocabulary.dialect)
        self.constructs, self.constructs_left = self._choose_constructs()
        self.inside_motifs: set[int] = set()
        # Most programs stay static, so that all three executors take them.
        specs = vocabulary.specs
        weight = vocabulary.steering.weight
        static = [
            each for spec in specs if not spec.dynamic for each in [spec] * weight(spec.name, spec.weight)
        ]
        dynamic = [spec for spec in specs if spec.dynamic]
        self.specs = static or specs
        require(bool(specs), "no operator takes these dtypes")
        may_vary = vocabulary.has_any and vocabulary.max_calls > 1 and not vocabulary.graph_only
        wants_any = "FlexibleShapeDispatch" in vocabulary.passes
        self.has_any = may_vary and choices.chance(0.9 if wants_any else _ANY_SHARE)
        if self.has_any:
            # Most operators that take `Any` are elementwise, and the others have more that can go wrong.
            takers = {spec.name for spec in specs if takes_any(spec, is_data=True)}
            taking = (spec for spec in self.specs if spec.name in takers)
            self.specs = [spec for spec in taking for _ in range(1 if spec.elementwise else 3)] or self.specs
        elif static and dynamic and choices.chance(0.9 if "DynamicToStatic" in vocabulary.passes else 0.14):
            self.specs = static + dynamic * max(1, len(static) // len(dynamic) // 2)
        known = (motifs(vocabulary.dialect)[name] for name in vocabulary.motifs if vocabulary.max_calls > 1)
        usable = [each for each in known if not (each.dynamic and vocabulary.graph_only)]
        aimed = [each for each in usable if set(each.passes) & set(vocabulary.passes)]
        self.motifs = [each for each in aimed or usable for _ in range(weight(each.name, each.weight))]
        self.motifs_left = (
            choices.integer(1, 2) if self.motifs and choices.chance(0.9 if aimed else 0.25) else 0
        )
        # Rewrites fire on repeated and neighbouring operators, which a narrow choice brings together.
        if choices.chance(0.3):
            self.specs = [choices.pick(self.specs) for _ in range(6)]

    def _choose_constructs(self) -> tuple[list[Construct], int]:
        """Those to pick from, and how many to add."""
        vocabulary = self.vocabulary
        known = (
            constructs(vocabulary.dialect)[name] for name in vocabulary.constructs if vocabulary.max_calls > 1
        )
        usable = [each for each in known if each.dataflow or not vocabulary.graph_only]
        aimed = [each for each in usable if set(each.passes) & set(vocabulary.passes)]
        is_narrowed = len(vocabulary.constructs) < len(constructs(vocabulary.dialect))
        has_some = usable and (is_narrowed or self.choices.chance(0.9 if aimed else _CONSTRUCT_SHARE))
        weight = vocabulary.steering.weight
        weighted = [each for each in aimed or usable for _ in range(weight(each.name, each.weight))]
        return weighted, 1 + self.choices.chance(0.3) if has_some else 0

    def draw(self) -> Case:
        scope = Scope(self.editor, self.choices, self.vocabulary.dtypes, self.has_any)
        # A construct brings calls of its own.
        most = self.vocabulary.max_calls // (1 + self.constructs_left)
        added = self._fill(scope, self.choices.integer(1, max(most, 1)) + self.constructs_left)
        self.editor.result = self._result(scope, added)
        case = self._finished(scope)
        return with_other_sizes(self.choices, case) if self.has_any else case

    def sweep(self, calls: int) -> Case:
        scope = Scope(self.editor, self.choices, self.vocabulary.dtypes)
        steering = self.vocabulary.steering
        specs = {spec.name: steering.turns(spec.name, spec.weight) for spec in self.vocabulary.specs}
        spent = 0.0
        added: list[int] = []
        while spent < calls and len(added) < self.vocabulary.max_calls:
            spec = registry()[self.choices.weighted(specs)]
            spent += max(steering.costs.get(spec.name, 1), 0.6)
            # An operand of run-time shape would mostly meet a missing shape function.
            scope.pool = [
                i for i in scope.pool if all(each.is_static for each in tensors(self.editor.nodes[i].type))
            ]
            for _ in range(_TRIES_PER_CALL // 6):
                with contextlib.suppress(Undefined):
                    if spec.draw_last and self.choices.chance(_LAST_SHARE):
                        added.append(scope.add_last_call(spec))
                    else:
                        added.append(self._add_call(scope, spec, worth_apart=1))
                    break
        require(bool(added), "no call was defined")
        self.editor.set_outputs(added)
        return self._finished(scope)

    def _finished(self, scope: Scope) -> Case:
        self.editor.inputs = {param: scope.values[param].array for param in scope.params}
        case = self.editor.finish()
        require(
            set(self.vocabulary.skipped).isdisjoint(case.program.operators), "it needs a skipped operator"
        )
        require(not dialect_of(case.program).misfits(case), "the dialect cannot take it")
        return case

    def _fill(self, scope: Scope, calls: int) -> list[int]:
        vocabulary = self.vocabulary
        builder = Builder(
            scope, Stock(self.specs, self.constructs, vocabulary.skipped, vocabulary.steering.drawn)
        )
        added: list[int] = []
        for _ in range(calls * _TRIES_PER_CALL):
            if len(added) >= calls and not self.constructs_left:
                break
            room = max(calls - len(added), 0) + 0.2
            with contextlib.suppress(Undefined):
                if self.constructs_left and scope.pool and self.choices.chance(self.constructs_left / room):
                    added.append(builder.add_construct(scope.recent(scope.pool)))
                    self.constructs_left -= 1
                elif self.motifs_left and self.choices.chance(self.motifs_left / room):
                    added += self._add_motif(scope)
                else:
                    added.append(self._add_call(scope, self.choices.pick(self.specs)))
        require(bool(added), "no call was defined")
        return added

    def _add_call(self, scope: Scope, spec: Operator, worth_apart: float = _WORTH_APART) -> int:
        """Under guidance, the most novel of a few draws. Some have operands of their own."""
        steering = self.vocabulary.steering
        if steering.seen is None:
            return scope.add_call(spec)
        drafts = []
        for is_apart in (False, worth_apart == 1, True):
            trial = scope.inner()
            trial.pool, trial.params = [] if is_apart else trial.pool, []
            trial.steering = steering if is_apart else None
            known = len(trial.pool)
            with contextlib.suppress(Undefined):
                index = trial.add_call(spec)
                found = features(self.editor.nodes, index)
                worth = steering.novelty(found) * (worth_apart if is_apart else 1)
                drafts.append((worth, index, found, trial.pool[known:], trial.params))
        require(bool(drafts), "no draw was defined")
        _, index, found, pool, params = max(drafts, key=lambda draft: draft[0])
        scope.pool += pool
        scope.params += params
        steering.seen.update(found)
        return index

    def _result(self, scope: Scope, added: list[int]) -> int:
        """All that nothing else uses, and often some of the rest."""
        nodes = self.editor.nodes
        used = needed_by((arg for index in added for arg in nodes[index].args), nodes, {})
        outputs = [index for index in added if index not in used]
        if self.choices.chance(0.5):
            outputs += self._intermediates(scope, [index for index in added if index in used])
        if self.choices.chance(0.1):
            outputs.append(self.choices.pick(scope.pool))
        if len(outputs) > 2 and self.choices.chance(0.1):
            outputs[:2] = [scope.add_tuple(outputs[:2])]
        return scope.add_tuple(outputs) if len(outputs) > 1 or self.choices.chance(0.05) else outputs[0]

    def _intermediates(self, scope: Scope, used: list[int]) -> list[int]:
        """A few values, first those in which a later call such as `argmax` or `relu` would hide an error."""

        def variety(index: int) -> int:
            return max(np.unique(leaf.array).size for leaf in leaves(scope.values[index]))

        # A second user keeps most rewrites from firing.
        options = [index for index in used if index not in self.inside_motifs]
        calls = [index for index in scope.pool if self.editor.nodes[index].kind is Kind.CALL]
        hidden = {
            arg
            for call in calls
            for arg in self.editor.nodes[call].args
            if arg in options and variety(call) < 0.75 * variety(arg)
        }
        ranked = sorted(self.choices.shuffled(options), key=lambda index: index not in hidden)
        return sorted(ranked[: self.choices.integer(1, 3)])

    def _add_motif(self, scope: Scope) -> list[int]:
        with scope.attempt():
            calls = scope.add_motif(motif := self.choices.pick(self.motifs))
            nodes = (self.editor.nodes[index] for index in calls)
            require(
                all(node.kind is not Kind.CALL or self._allows(node.name) for node in nodes),
                "the campaign is not aimed at these operators",
            )
        self.motifs_left -= 1
        self.vocabulary.steering.drawn.add(motif.name)
        self.inside_motifs.update(calls[:-1])
        return list(calls)

    def _allows(self, operator: str) -> bool:
        """Relax's programs may hold `copy`, which is none of its operators."""
        return operator in self.vocabulary.operators or (
            operator == COPY and self.vocabulary.dialect == RELAX
        )
