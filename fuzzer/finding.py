"""One cause, with what has been learned about recognising it."""

from dataclasses import dataclass, replace

from fuzzer.detours import Detour
from minimizer.report import Report
from oracles.cause import Cause, Workaround
from oracles.signature import Signature
from oracles.trigger import Trigger
from program.case import Case
from program.ir import Program
from program.operators import family
from program.serial import storable


@dataclass(kw_only=True)
class Recognizer:
    id: str
    cause: Cause
    detours: tuple[Detour, ...] = ()
    hits: int = 1

    def learn(self, cause: Cause) -> list[Detour]:
        """Take in a reduced form of this fault. Returns the detours that are new."""
        trigger = cause.trigger
        if trigger.configs:
            trigger = replace(
                trigger, configs=tuple(dict.fromkeys(self.cause.trigger.configs + trigger.configs))
            )
        new = self._add(cause.signature, trigger, cause.workaround)
        new += self._add(cause.signature, None, None)
        # A workaround hides its pass from the campaign. All programs get it only if the fault keeps to no
        # one family of operators.
        cured = {d.trigger.families for d in self.detours if d.trigger and d.workaround == cause.workaround}
        for detour in self.detours:
            if detour.trigger is None and len(cured) > 1 and trigger.configs:
                detour.workaround = detour.workaround or cause.workaround
        return new

    def guess(self, signature: Signature, program: Program, named_operator: str) -> list[Detour]:
        """Take in a form that has not been reduced, if it is plain which call is at fault."""
        present = {family(name) for name in program.operators}
        # A workaround costs a program little, so it may as well serve the whole family.
        for old in self.detours:
            if old.trigger and old.workaround and len(old.trigger.families & present) == 1:
                nodes = tuple((f"family={name}",) for name in old.trigger.families & present)
                if new := self._add(signature, replace(old.trigger, nodes=nodes, edges=()), old.workaround):
                    return new
        trigger = None if self.cause.workaround else self.cause.trigger.guess_at(program, named_operator)
        return self._add(signature, trigger, None) if trigger else []

    def _add(
        self, signature: Signature, trigger: Trigger | None, workaround: Workaround | None
    ) -> list[Detour]:
        if any((old.signature, old.trigger) == (signature, trigger) for old in self.detours):
            return []
        self.detours += (Detour(self.id, signature, trigger, workaround),)
        return [self.detours[-1]]


@storable
@dataclass(kw_only=True)
class Finding(Recognizer):
    case: Case
    report: Report
    run: int  # of the campaign, in which it was found or came back
    builds: str  # the TVM that it was last tried on, and the baseline
