"""Draws legal sequences of passes, with their options."""

import collections
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from generators.motifs import motifs
from generators.programs import Vocabulary
from program.case import Config, can_execute
from program.choices import Choices
from program.ir import RELAY, Program
from program.operators import registry
from program.operators.spec import Undefined, require
from program.passes import appended, executor_obstacles, is_legal, passes, remedy_for, spec_of, traits_after
from program.passes.spec import Pass
from program.passes.traits import STAGES, Trait, traits_of
from program.types import is_float

_TRIES = 8
_DEEPEST = 6  # prerequisites of prerequisites
_MOST_EXTRAS = 6  # a sequence this long gets no more passes that nothing needs
_OTHERS = (0, 0, 0, 1, 1, 2)  # how many passes go before the one aimed at, and how many after it
_FOLLOWERS = (0, 1)


@cache
def weight_of(name: str, dialect: str = RELAY) -> int:
    """A pass with many rewrites needs a turn for each."""
    return (
        passes(dialect)[name].weight
        + sum(each.weight for each in motifs(dialect).values() if name in each.passes) // 2
    )


def vocabulary_for(name: str, vocabulary: Vocabulary) -> Vocabulary:
    """Narrowed to programs that this pass is likely to take and to change."""
    spec = passes(vocabulary.dialect)[name]
    dtypes, operators, max_calls = vocabulary.dtypes, vocabulary.operators, vocabulary.max_calls
    if Trait.OTHER_FLOATS in spec.refuses:
        dtypes = tuple(dtype for dtype in dtypes if dtype == "float32" or not is_float(dtype))
    if spec.elementwise_only:
        operators = tuple(operator for operator in operators if registry()[operator].elementwise)
        max_calls = min(max_calls, 3)
    return replace(
        vocabulary,
        passes=(name,),
        dtypes=dtypes or vocabulary.dtypes,
        operators=operators or vocabulary.operators,
        max_calls=max_calls,
        graph_only=vocabulary.graph_only or spec.dataflow_only,
    )


def draw_steps(
    choices: Choices, program: Program, first: str, allowed: Sequence[str], executor: str | None
) -> Config:
    """A config that is legal at any opt level, and runs `first` among other passes of `allowed`.

    Raises `Undefined` if the program does not suit that pass or the executor.
    """
    require(can_execute(executor, program), "the executor does not take the program")
    others = {name: passes(program.dialect)[name].weight for name in allowed if name != first}
    for attempt in range(_TRIES):
        # The last tries leave out the other passes, which may be what stands in the way.
        with contextlib.suppress(Undefined):
            return _Sequence(choices, program, executor).draw(first, others if attempt < _TRIES // 2 else {})
    raise Undefined(f"{first} does not suit the program")


class _Sequence:
    def __init__(self, choices: Choices, program: Program, executor: str | None) -> None:
        self.choices, self.program, self.passes = choices, program, passes(program.dialect)
        self.config = Config(executor, sequential=choices.chance(0.25), targeted=choices.chance(0.3))
        self.traits = traits_of(program)

    def draw(self, first: str, others: dict[str, int]) -> Config:
        self._add_some(others)
        self._add(self.passes[first], prepared=True)
        followers = collections.Counter(name for name in self.passes[first].followed_by if name in others)
        self._add_some(followers, _FOLLOWERS)
        self._add_some(others)
        for _ in range(_DEEPEST):
            # Annotations are there only to be partitioned, even where no executor follows.
            left = executor_obstacles(self.config, self.traits, self.program)
            if left := left | self.traits & Trait.ANNOTATED:
                self._add(self._remedy(left))
        require(is_legal(self.config, self.program), "the executor does not take what the passes leave")
        return self.config

    def _add_some(self, weights: dict[str, int], counts: Sequence[int] = _OTHERS) -> None:
        for _ in range(self.choices.pick(counts) if weights else 0):
            before = self.config, self.traits
            with contextlib.suppress(Undefined):
                self._add(self.passes[self.choices.weighted(weights)], prepared=self.choices.chance(0.3))
                if len(self.config.steps) <= _MOST_EXTRAS:
                    continue
            self.config, self.traits = before

    def _add(self, spec: Pass, prepared: bool = False, depth: int = 0) -> None:
        """Append the pass after whatever it needs, and if `prepared`, after what gives it work."""
        require(depth < _DEEPEST, "the prerequisites go round in a circle")
        is_lacking = bool(spec.needs & ~self.traits)
        if spec.prepared_by and (is_lacking or (prepared and self._is_worth_preparing(spec))):
            self._prepare(spec, depth)
        for _ in range(_DEEPEST):
            if obstacles := spec.obstacles(self.traits) & self.traits:
                self._add(self._remedy(obstacles), depth=depth + 1)
        config = appended(self.config, spec, spec.step(self.choices, self.program))
        if spec.context:
            config = replace(
                config, options=tuple({**dict(config.options), **spec.context(self.choices)}.items())
            )
        traits = traits_after(config, self.program)
        if traits is None:
            raise Undefined(f"{spec.name} does not take the module")
        self.config, self.traits = config, traits

    def _is_worth_preparing(self, spec: Pass) -> bool:
        """A pass over the language may find work in the program itself; one of a pipeline never does."""
        if self.config.steps and self.config.steps[-1].name in spec.prepared_by:
            return False
        is_functional = traits_of(self.program) & Trait.LETS and not (spec.adds | spec.removes) & STAGES
        return not is_functional or self.choices.chance(0.5)

    def _prepare(self, spec: Pass, depth: int) -> None:
        before = self.config, self.traits
        for preparation in filter(
            None, (spec_of(name, self.program.dialect) for name in self.choices.shuffled(spec.prepared_by))
        ):
            with contextlib.suppress(Undefined):
                self._add(preparation, prepared=True, depth=depth + 1)
                if not spec.needs & ~self.traits:
                    return
            self.config, self.traits = before

    def _remedy(self, obstacles: Trait) -> Pass:
        spec = remedy_for(obstacles)
        if spec is None:
            raise Undefined(f"no step deals with {obstacles}")
        return spec
