"""Decides whether two reduced failures are one fault."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

from oracles.signature import FailureKind, Signature
from oracles.trigger import Trigger
from program.case import Config
from program.serial import storable


@storable
@dataclass(frozen=True)
class Workaround:
    """One pass to turn off or on."""

    disabled: tuple[str, ...] = ()
    required: tuple[str, ...] = ()

    def is_in(self, config: Config) -> bool:
        return set(self.disabled) <= set(config.disabled) and set(self.required) <= set(config.required)

    def apply(self, config: Config) -> Config:
        disabled, required = {*config.disabled, *self.disabled}, {*config.required, *self.required}
        return replace(config, disabled=tuple(sorted(disabled)), required=tuple(sorted(required)))


@storable
@dataclass(frozen=True)
class Cause:
    signature: Signature
    trigger: Trigger
    culprit: str | None = None
    workaround: Workaround | None = None

    @property
    def id(self) -> str:
        signature = self.signature
        identity: list[object] = [signature.check, signature.site]
        if not signature.names_cause:
            identity += [self.culprit, sorted(self.trigger.widened.nodes)]
        return f"{signature.kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"

    def explains(self, new: Cause) -> bool:
        """Whether one patch would probably fix both. In doubt it says yes, since duplicates cost trust."""
        if self.signature.names_cause and self.signature == new.signature:
            return True
        if self.trigger.fits_any_program:
            # A config that fails on every program does so in many ways.
            return self.workaround == new.workaround and set(new.trigger.configs) <= set(self.trigger.configs)
        same_families = self.trigger.families == new.trigger.families
        both_named = self.signature.names_cause and new.signature.names_cause
        if self.culprit and self.culprit == new.culprit and not both_named:
            return same_families or self._overlaps(new)
        if both_named or _symptom(self) != _symptom(new):
            return self.culprit == new.culprit and self.trigger.is_like(new.trigger)
        # A broken operator stays broken when a pass is what brings it about.
        return self.culprit is None and (self._overlaps(new) or (same_families and new.culprit is None))

    def _overlaps(self, other: Cause) -> bool:
        return self.trigger.is_part_of(other.trigger) or other.trigger.is_part_of(self.trigger)


def _symptom(cause: Cause) -> str:
    """A kernel that reads out of bounds gives wrong values on one day and a segfault on the next."""
    signature = cause.signature
    return (
        FailureKind.MISMATCH if signature.kind == FailureKind.CRASH and not signature.site else signature.kind
    )
