"""What differs between Relay and Relax, for the code that serves both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from program.case import EXECUTORS, OPT_LEVELS, PLAIN_EXECUTORS, RELAX_EXECUTORS, Case, Config, Step
from program.ir import RELAX, RELAY, Node, Program
from program.relax.printer import has_local_shapes, printed_operator
from program.relax.script import DEFAULT_LEVEL, RelaxScript
from program.relax.symbols import Symbols
from program.script import Script


@dataclass(frozen=True)
class Dialect:
    name: str  # also that of its toolchain, and of its module in TVM
    script: type[Script]
    executors: tuple[str, ...]  # simplest first
    plain_executors: tuple[str, ...]  # those that a report's table shows
    opt_levels: tuple[int, ...]
    control: Config  # it optimizes least, so it shows what the operators do by themselves
    features: tuple[str, ...]  # what a campaign can do beyond plain programs
    plain_operators: Mapping[str, str]  # what reduction puts in the place of others, by their Relay names
    label: str  # under Triage, in a report
    # How a report names each executor, where the name alone does not say what a script does.
    builds: Mapping[str, str] = field(default_factory=dict)
    spelled: Callable[[Node], str] = lambda call: call.name  # the operator that is printed for a call
    expansions: tuple[str, ...] = ()  # the passes by which every build rewrites operators into others
    # The operators that the dialect cannot take as the case has them, although their meaning is defined.
    misfits: Callable[[Case], set[str]] = lambda _: set()

    def using(self, executor: str, level: int | None = None) -> str:
        """Such as `the vm executor at opt_level 3`."""
        at_level = "" if level is None else f" at opt_level {level}"
        return self.builds.get(executor, f"the {executor} executor{at_level}")

    def step(self, name: str) -> Step:
        """A pass of TVM's, with its default options."""
        return Step(name, f"{self.name}.transform.{name}()")


def _relax_misfits(case: Case) -> set[str]:
    return Symbols(case).conflicts | ({"tensor_to_shape"} if has_local_shapes(case.program) else set())


_SHARED_FEATURES = ("language", "any", "motifs", "options", "export", "twice")
_PLAIN = ("negative", "add", "cast")
DIALECTS = {
    RELAY: Dialect(
        RELAY,
        Script,
        EXECUTORS,
        PLAIN_EXECUTORS,
        OPT_LEVELS,
        control=Config("debug", 0),
        features=(*_SHARED_FEATURES, "gradients", "ill-typed", "schedules", "targets"),
        plain_operators=dict(zip(_PLAIN, _PLAIN, strict=True)),
        label="flow:relay",
        expansions=("qnn.Legalize", "qnn.CanonicalizeOps", "Legalize", "SimplifyInference"),
    ),
    RELAX: Dialect(
        RELAX,
        RelaxScript,
        RELAX_EXECUTORS,
        RELAX_EXECUTORS,
        (DEFAULT_LEVEL,),  # its pipelines run the same passes at every level
        control=Config(RELAX_EXECUTORS[0], DEFAULT_LEVEL),
        features=_SHARED_FEATURES,
        plain_operators=dict(zip(_PLAIN, ("relax.negative", "relax.add", "relax.astype"), strict=True)),
        label="type: bug",
        builds={
            "bytecode": "the default pipeline",
            "compiled": '`exec_mode="compiled"`',
            "fused": "`relax.get_default_pipeline(target)`",
        },
        spelled=printed_operator,
        misfits=_relax_misfits,
    ),
}


def dialect_of(program: Program) -> Dialect:
    return DIALECTS[program.dialect]


def script_for(case: Case, inline_everything: bool = False) -> Script:
    return dialect_of(case.program).script(case, inline_everything)
