"""Steps around known faults, so that they cost little time and hide nothing behind them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minimizer.reductions.graph import keep_only
from minimizer.subject import Subject
from oracles.cause import Workaround
from oracles.signature import FailureKind, Signature
from oracles.trigger import Trigger, dataflow
from program.case import Case, Config
from program.choices import Choices
from program.ir import Program
from program.operators import registry
from program.operators.spec import Undefined, given
from program.passes import is_legal
from program.serial import storable

# The share of matching programs that may go on to hit the fault. Letting a few through measures the trigger.
_TOLERATED_HITS = 0.06
_TOLERATED_SURPRISES = 0.004  # the same for all programs, where no trigger saw the fault coming
_TOLERATED_IN_PASSES = 0.3  # such a run is cheap, and a trigger that is too wide would hide its whole pass
_MOST_CUTS = 8


@storable
@dataclass
class Detour:
    """One way to recognise a finding, with a record of how often it was right.

    Without a trigger, it stands for the cases that hit the finding although no trigger matched, and its
    workaround, if it has one, is for every program.
    """

    finding: str
    signature: Signature
    trigger: Trigger | None
    workaround: Workaround | None
    exposures: int = 0  # runs that matched and went ahead
    hits: int = 0
    # Reduction drops attributes, so a fault that needs one to be unset gets a trigger that fits every call.
    # It is therefore trusted only where the attributes that may be unset are as in some run that has hit.
    forms: tuple[tuple[str, ...], ...] = ((),)

    @property
    def hit_rate(self) -> float:
        # A new trigger is trusted until it has been measured; the lack of one is not.
        return (self.hits + 1) / (self.exposures + 1) if self.trigger else self.hits / (self.exposures + 100)

    @property
    def is_reliable(self) -> bool:
        return self.trigger is not None and self.hit_rate > 0.5

    def form_in(self, program: Program, nodes: Sequence[int]) -> tuple[str, ...]:
        """The attributes that the matched calls set, that may be unset, and that the trigger leaves open."""
        if self.trigger is None or not self.trigger.families:
            return ()
        calls = (program.nodes[index] for index in nodes if program.nodes[index].name in registry())
        optional = {
            name for c in calls for name in given(c.attrs) if registry()[c.name].defaults.get(name, 0) is None
        }
        return tuple(
            sorted(optional - {trait.partition("=")[0] for traits in self.trigger.nodes for trait in traits})
        )

    def covers(self, signature: Signature) -> bool:
        """Whether a run that matches the trigger and fails like this has hit the finding."""
        always_fails = (
            self.trigger is not None
            and self.trigger.fits_any_program
            and self.is_reliable
            and bool(self.trigger.configs)
        )
        return signature == self.signature or (always_fails and signature.kind != FailureKind.MISMATCH)

    def cure(self, config: Config) -> Workaround | None:
        return None if self.trigger and self.trigger.is_asked_for(config) else self.workaround

    def avoids(self, choices: Choices, config: Config) -> bool:
        tolerated = _TOLERATED_HITS if self.trigger else _TOLERATED_SURPRISES
        if self.trigger and config.executor is None:
            tolerated = _TOLERATED_IN_PASSES
        return self.hit_rate > tolerated and not choices.chance(tolerated / self.hit_rate)


def matching(case: Case, config: Config, detours: Sequence[Detour]) -> Iterator[tuple[int, list[int]]]:
    """The position of each detour whose trigger is in this run, with the nodes that it matched."""
    graph = dataflow(case.program, config.bound)
    for position, detour in enumerate(detours):
        trigger = detour.trigger
        if (
            trigger
            and trigger.applies_to(config)
            and not ((cure := detour.cure(config)) and cure.is_in(config))
        ):
            nodes = trigger.find(graph)
            if nodes is not None:
                yield position, nodes


def step_around(case: Case, config: Config, detours: Sequence[Detour], choices: Choices) -> Case | None:
    """The case under this config alone, changed so that it probably meets no known fault."""
    avoided = [detour for detour in detours if detour.avoids(choices, config)]
    for detour in avoided:
        if detour.trigger is None and detour.workaround:
            config = detour.workaround.apply(config)
    case = replace(case, configs=(config,))
    subject = None
    with contextlib.suppress(Undefined):
        for _ in range(_MOST_CUTS):
            found = matching(case, case.config, avoided)
            trusted = (
                (at, nodes)
                for at, nodes in found
                if avoided[at].form_in(case.program, nodes) in avoided[at].forms
            )
            position, nodes = next(trusted, (None, []))
            if position is None:
                is_sound = subject is None or Subject(case).evaluation.is_defined
                return case if is_sound and is_legal(case.config, case.program) else None
            if workaround := avoided[position].cure(case.config):
                case = replace(case, configs=(workaround.apply(case.config),))
                continue
            subject = Subject(case)
            cut = [index for index in nodes if index in subject.computed][-1:]
            if not cut or len(case.program.calls) == 1:
                return None
            case = keep_only(subject, set(subject.computed).difference(cut)).finish()
    return None
