"""A config says how to compile a program; a case is a program with its inputs and configs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from program.ir import Kind, Program
from program.targets import traits
from program.types import tensors

PLAIN_EXECUTORS = ("graph", "vm", "debug")  # simplest first
EXECUTORS = (*PLAIN_EXECUTORS, "aot")  # it needs a C compiler
# Relax has one VM. These are its default pipeline in both modes of execution, and the target's own pipeline.
RELAX_EXECUTORS = ("bytecode", "compiled", "fused")
MODES = ("checked", "exported", "twice", "ill_typed")  # the fields of a config that bring in an oracle
OPT_LEVELS = (0, 1, 2, 3, 4)
TARGET, SCHEDULE = "target ", "schedule "  # what those of `Config.extras` begin with

# An array, or a tuple of values.
Value = Any


@dataclass(frozen=True)
class Step:
    """Something done to the module before any executor gets it."""

    name: str
    # An expression. A pass is applied to `mod`; otherwise it reads `mod` and gives the next module.
    source: str
    is_pass: bool = True
    is_statement: bool = False  # the source is whole lines instead, which may assign to `mod`

    @staticmethod
    def builtin(name: str) -> Step:
        return Step(name, f"relay.transform.{name}()")


@dataclass(frozen=True)
class Move:
    """One change to a schedule. `program.schedules` says what the values mean."""

    name: str
    values: tuple[int, ...] = ()


@dataclass(frozen=True)
class Schedule:
    """How to pick a schedule for each kernel, whatever the program."""

    source: str
    seed: int = 0
    moves: tuple[Move, ...] = ()


@dataclass(frozen=True)
class Config:
    executor: str | None = "graph"  # None applies the steps and stops
    opt_level: int = 2
    bound: tuple[str, ...] = ()  # inputs that are bound as constants
    steps: tuple[Step, ...] = ()
    sequential: bool = False  # passes go through `Sequential`, which heeds levels and runs prerequisites
    targeted: bool = False  # the steps run inside the target's scope, as they do in a build
    disabled: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()  # the `config` of the pass context
    target: str = "llvm"
    runs: bool = True  # False stops after compiling
    checked: bool = False  # after the steps, the module must be well typed and have the type that it had
    exported: bool = False  # what was compiled is written to files and loaded again
    twice: bool = False  # it runs twice, and the result holds the inputs and then both results
    ill_typed: bool = False  # the program has a flaw on purpose, and TVM must refuse it
    schedule: Schedule | None = None  # None leaves each operator its default
    tools: tuple[str, ...] = ()  # what checks and runs the target's source, of those in `program.targets`

    @property
    def extras(self) -> frozenset[str]:
        """What it asks for beyond an executor and a level: steps, modes, options, target and schedule."""
        names = {step.name for step in self.steps} | {mode for mode in MODES if getattr(self, mode)}
        names |= {"Sequential"} if self.sequential and self.steps else set()
        names -= set() if self.gives_values else {"twice"}
        names |= {TARGET + trait for trait in traits(self.target)}
        if self.schedule and self.executor:
            names |= {SCHEDULE + self.schedule.source, *(SCHEDULE + m.name for m in self.schedule.moves)}
        return frozenset((names | {*dict(self.options)}) - {"InferType", "checked"})

    @property
    def gives_values(self) -> bool:
        return self.runs and self.executor is not None

    def __str__(self) -> str:
        words = [step.name for step in self.steps] + [self.executor] * bool(self.executor)
        text = f"{', '.join(map(str, words)) or 'InferType'} at opt_level {self.opt_level}"
        text += "".join(f", without {name}" for name in self.disabled)
        text += "".join(f", with {name}" for name in self.required)
        return text + ", inputs bound" * bool(self.bound)


@dataclass(frozen=True, eq=False)
class Case:
    program: Program
    inputs: Mapping[str, Value] = field(default_factory=dict)  # one for each parameter of `main`
    configs: tuple[Config, ...] = ()
    preamble: str = ""  # a vendor's imports, passes and operators, which the program or the steps need
    requires: tuple[str, ...] = ()  # the modules that the preamble imports
    # The (rtol, atol) of a user's script. No difference within it counts, whatever the reference says, and
    # only a case that has one may be judged by its second config where the reference has no opinion.
    tolerance: tuple[float, float] | None = None
    # Further inputs, with other sizes for the `Any` dimensions. Any edit of the program drops them.
    other_inputs: tuple[Mapping[str, Value], ...] = ()

    @property
    def config(self) -> Config:
        """The first config: in a failing case, the one that fails."""
        return self.configs[0]

    def others_for(self, config: Config) -> tuple[Mapping[str, Value], ...]:
        """The other inputs that one build under this config serves."""
        takes_any_size = config.executor in ("vm", *RELAX_EXECUTORS)
        return self.other_inputs if takes_any_size and config.runs and not config.bound else ()

    def with_step_source(self, place: int, source: str) -> Case:
        steps = self.config.steps
        return self.configured(
            steps=(*steps[:place], replace(steps[place], source=source), *steps[place + 1 :])
        )

    def configured(self, **changes: Any) -> Case:
        return replace(self, configs=(replace(self.config, **changes), *self.configs[1:]))


def can_execute(executor: str | None, program: Program) -> bool:
    """The graph executor is documented to take static dataflow only."""
    if executor not in ("graph", "aot"):
        return True
    needed = {program.result}
    for index in reversed(range(len(program.nodes))):
        node = program.nodes[index]
        if index not in needed:
            continue
        if not all(tensor.is_static for tensor in tensors(node.type)):
            return False
        if node.kind is Kind.APPLY and _is_kernel(program, node.args[0]):
            needed.update(node.args[1:])
        elif node.kind in (Kind.VAR, Kind.CONST, Kind.CALL, Kind.TUPLE, Kind.ITEM, Kind.LET):
            needed.update(node.args)
        else:
            return False
    return True


def _is_kernel(program: Program, callee: int) -> bool:
    node = program.nodes[callee]
    if node.kind is Kind.GLOBAL:
        node = program.nodes[program.functions[node.name]]
    return not {"Primitive", "Compiler", "Composite"}.isdisjoint(node.attrs)
