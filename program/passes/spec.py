"""Everything that is known about one pass."""

import ast
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from program.case import Config, Step
from program.choices import Choices
from program.ir import RELAY, Program
from program.operators.spec import python_call
from program.passes.traits import BEYOND_DATAFLOW, SPECIAL, Trait

Options = Mapping[str, Any]
Draw = Callable[[Choices, Program], str]

# What most passes may leave behind. Fewer is a promise.
REWRITES = Trait.SHARING | Trait.REWRITTEN


@dataclass(frozen=True)
class Pass:
    """The defaults describe a function pass that takes any typed module as a user would write it."""

    name: str
    # The source of a `Step`, with its options drawn, or just that source. A draw raises `Undefined` where the
    # program gives the pass nothing to do. The default is `relay.transform.<name>()`.
    draw: Draw | str | None = None
    is_pass: bool = True  # as in `Step`
    is_statement: bool = False  # likewise
    weight: int = 2  # how often it is drawn
    changes: bool = True  # False where the module that comes out should be structurally the same
    keeps_type: bool = True  # False where `main` may get another type
    probe: str = ""  # a source that suits any program, where the draw does not

    traced_as: tuple[str, ...] = ()  # its names to instruments and in `disabled_pass`, where they differ
    level: int = 0  # below this opt level a `Sequential` skips it
    is_sequence: bool = False  # it is a `Sequential` itself, so it always heeds the level
    context: Callable[[Choices], Options] | None = None  # draws its options in the pass context

    needs_target: bool = False
    elementwise_only: bool = False  # tells the generator which programs `suits` will take
    reads_attributes: bool = False  # of any call by itself, so what it needs is many different operators
    needs: Trait = Trait.NONE
    refuses: Trait = Trait.NONE
    accepts: Trait = Trait.NONE  # of the `SPECIAL` traits, which are otherwise refused
    # The preconditions that traits cannot state. It gets the step's literal keyword arguments.
    suits: Callable[[Options, Program, Config], bool] | None = None

    adds: Trait = REWRITES
    removes: Trait = Trait.NONE
    brings: Mapping[Trait, Trait] = field(default_factory=dict)  # added if any of the key was there
    prepared_by: tuple[str, ...] = ()  # any of these steps gives it something to do
    followed_by: tuple[str, ...] = ()  # in a build, these have work to do on the calls that it makes
    built_share: float = 0.04  # of the cases aimed at it, whose result an executor gets too

    @property
    def tvm_names(self) -> tuple[str, ...]:
        return self.traced_as or (self.name,)

    @property
    def dataflow_only(self) -> bool:
        return BEYOND_DATAFLOW in self.refuses

    def step(self, choices: Choices, program: Program) -> Step:
        source = self.draw(choices, program) if callable(self.draw) else self.draw
        return Step(self.name, source or transform(self.name), self.is_pass, self.is_statement)

    def obstacles(self, traits: Trait) -> Trait:
        """What such a module has and must not, or lacks and must have."""
        return traits & (self.refuses | SPECIAL & ~self.accepts) | self.needs & ~traits

    def after(self, traits: Trait) -> Trait:
        result = traits & ~self.removes | self.adds
        for present, added in self.brings.items():
            if traits & present:
                result |= added
        return result

    def is_skipped(self, config: Config) -> bool:
        if not (self.is_sequence or (config.sequential and self.is_pass)):
            return False
        if any(name in config.disabled for name in self.tvm_names):
            return True
        return config.opt_level < self.level and not set(self.tvm_names) <= set(config.required)


def transform_in(dialect: str, name: str, *operands: str, **options: Any) -> str:
    return python_call(f"{dialect}.transform.{name}", *operands, **options)


transform = partial(transform_in, RELAY)


def with_options(name: str, dialect: str = RELAY, **alternatives: tuple[Any, ...]) -> Draw:
    """Draws each keyword by itself. The first alternative is TVM's default, and is left unsaid."""

    def draw(choices: Choices, _: Program) -> str:
        picked = {keyword: choices.pick(values) for keyword, values in alternatives.items()}
        chosen = {key: value for key, value in picked.items() if value != alternatives[key][0]}
        return transform_in(dialect, name, **chosen)

    return draw


def replacing_main(function: str) -> str:
    """The source of a step for what transforms one function, and may add others to the module."""
    return f'mod.update_func(mod.get_global_var("main"), {function}) or mod'


@lru_cache(maxsize=256)
def options_in(source: str) -> Options:
    """The keyword arguments in a step's source that are literals."""
    options = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword) and node.arg:
            with contextlib.suppress(ValueError):
                options[node.arg] = ast.literal_eval(node.value)
    return options
