"""Decides whether two reduced failures are one fault."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from oracles.signature import FailureKind, Signature
from oracles.trigger import Trigger
from program.case import SCHEDULE, Config
from program.dialect import DIALECTS
from program.passes import ignores_operators, is_low_level, pass_family
from program.serial import storable

_CONTROLS = {dialect.control.executor for dialect in DIALECTS.values()}
_LOWERING = (None, "LegalizeOps", "FoldConstant")  # culprits that only run an operator's own code


@storable
@dataclass(frozen=True)
class Workaround:
    """Passes to turn off or on."""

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
    companions: tuple[Signature, ...] = ()  # how the same program fails under other configs
    loses_precision: bool = False  # it is no more wrong than a pass through float32 would make it
    struck: tuple[str, ...] = ()  # the executors that were seen to fail
    spared: tuple[str, ...] = ()  # and those that were seen to pass, and never to fail

    @property
    def only_on(self) -> str:
        return self.struck[0] if len(self.struck) == 1 and self.spared else ""

    @property
    def id(self) -> str:
        signature = self.signature
        identity: list[object] = [signature.check, signature.site]
        if not signature.names_cause:
            identity += [self.culprit, sorted(self.trigger.widened.nodes), *sorted(self.trigger.modes)]
            identity += sorted(self.trigger.target | self.trigger.schedule)
        return f"{signature.kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"

    @property
    def blamed(self) -> str | None:
        return pass_family(self.culprit)

    def explains(self, new: Cause) -> bool:
        """Whether one patch would probably fix both. In doubt it says yes, since duplicates cost trust."""
        if self.signature.names_cause and self.signature == new.signature:
            return True
        old, other = self.trigger, new.trigger
        if old.modes != other.modes:
            return False
        # Reduction has shown that the new one passes on `llvm`, or with the default schedule.
        if (other.target and not old.target) or (other.schedule and not old.schedule):
            is_alike = self.signature.kind == new.signature.kind and old.families == other.families
            return is_alike and self.signature in new.companions and not old.fits_any_program
        if old.schedule and not (other.schedule and _are_nested(old.schedule, other.schedule)):
            return False
        if old.target and old.target.isdisjoint(other.target) and not old.schedule:
            return False
        if _share_schedule(self, new) or _share_target(self, new):
            return True
        if "ill_typed" in old.modes:  # one check in the operator's type relation, whatever follows without it
            return old.families == other.families
        if _mistypes(self, new) or _mistypes(new, self):
            return True
        if _share_machinery(self, new) or _lack_one_dtype(self, new):
            return True
        if self.loses_precision or new.loses_precision:
            return self.loses_precision == new.loses_precision and not old.families.isdisjoint(other.families)
        if old.fits_any_program or other.fits_any_program:
            is_within = set(other.configs) <= set(old.configs) and (
                other.configs or self.blamed == new.blamed
            )
            return old.is_like(other) and bool(is_within)
        # This one passes without its peculiarities, so a wrong result that needs none of them is another.
        is_wrong_alone = self.signature.kind == new.signature.kind == FailureKind.MISMATCH and not new.blamed
        if is_wrong_alone and old.peculiarities and old.peculiarities.isdisjoint(other.peculiarities):
            return False
        return _brings_about(self, new) or _brings_about(new, self)

    def explained_by(self, known: Mapping[str, Cause]) -> str | None:
        """The name of a known cause that makes this one not worth a report."""
        return next(
            (name for name, old in known.items() if old.explains(self) and not self.supersedes(old)), None
        )

    def supersedes(self, old: Cause) -> bool:
        """A fault that can give wrong results in silence is best reported by that symptom."""
        return self.signature.kind == FailureKind.MISMATCH != old.signature.kind


def _mistypes(root: Cause, other: Cause) -> bool:
    """A kernel of another type than its call shows in each pass that lowers it, and upsets each user."""
    if not (_is_mistyped(root) and len(root.trigger.families) == 1 and other.blamed in _LOWERING):
        return False
    if _is_mistyped(other):
        return root.trigger.families == other.trigger.families
    return other.signature.kind == FailureKind.ERROR and root.trigger.families < other.trigger.families


def _is_mistyped(cause: Cause) -> bool:
    is_wrong = cause.signature.kind == FailureKind.MISMATCH and cause.signature.check != "values"
    return is_wrong and cause.blamed in _LOWERING


def _share_machinery(one: Cause, other: Cause) -> bool:
    """Whether both point at one part of TVM that serves all operators, so that theirs do not matter."""
    if not _fail_alike(one, other):
        return False
    first, second = one.trigger, other.trigger
    if one.signature == other.signature and any(map(is_low_level, set(first.extras) & set(second.extras))):
        return True  # both need the same option of the TIR pipeline
    shared = first.peculiarities & second.peculiarities
    is_after_relay = all(not each.blamed or is_low_level(each.blamed) for each in (one, other))
    if is_after_relay and shared and _CONTROLS.intersection(one.spared, other.spared):
        return True  # the operators themselves are right, or the plainest executor would fail too
    if one.blamed is None or one.blamed != other.blamed:
        is_same_way = one.only_on == "aot" or one.signature == other.signature
        return is_after_relay and is_same_way and one.only_on == other.only_on != ""
    if one.signature.kind != other.signature.kind:
        return False
    if first.fits_any_program or second.fits_any_program or (first.needs_scalar and second.needs_scalar):
        return True
    is_wrong = one.signature.kind == FailureKind.MISMATCH
    return ignores_operators(one.blamed) and (
        is_wrong or bool(shared) or not (first.peculiarities and second.peculiarities)
    )


def _share_schedule(one: Cause, other: Cause) -> bool:
    """Only AutoTVM has code for each operator. The other sources, and what lowers their loops, serve all."""
    first, second = one.trigger.schedule, other.trigger.schedule
    is_shared = bool(first) and _are_nested(first, second) and f"{SCHEDULE}AutoTVM" not in first
    return is_shared and _fail_alike(one, other)


def _are_nested(first: set[str], second: set[str]) -> bool:
    return first <= second or second <= first


def _share_target(one: Cause, other: Cause) -> bool:
    """A code generator that mishandles a dtype does so for every operator."""
    first, second = one.trigger, other.trigger
    dtypes = first.peculiarities & second.peculiarities & {"bfloat", "float", "integer"}
    return bool(first.target & second.target and dtypes) and _fail_alike(one, other)


def _fail_alike(one: Cause, other: Cause) -> bool:
    both_named = one.signature.names_cause and other.signature.names_cause
    return _symptom(one) == _symptom(other) and not both_named


def _lack_one_dtype(one: Cause, other: Cause) -> bool:
    refusals = {(each.signature.kind, each.signature.check) for each in (one, other)}
    shared = one.trigger.peculiarities & other.trigger.peculiarities
    is_worded_alike = (
        refusals == {(FailureKind.UNSUPPORTED, one.signature.check)} and " " in one.signature.check
    )
    return is_worded_alike and not shared.isdisjoint(("bfloat", "float", "integer"))


def _brings_about(root: Cause, other: Cause) -> bool:
    """Whether `other` is `root` again, in a program or a pipeline with more in it."""
    if root.signature.kind == other.signature.kind == FailureKind.UNSUPPORTED:
        return root.signature.site == other.signature.site and root.trigger.families == other.trigger.families
    if root.blamed not in (None, other.blamed):
        return False
    same_families = root.trigger.families == other.trigger.families
    is_inside = root.trigger.is_part_of(other.trigger)
    both_named = root.signature.names_cause and other.signature.names_cause
    if _symptom(root) == _symptom(other) and not both_named:
        if root.blamed or other.blamed or not other.trigger.configs:
            return is_inside or (same_families and root.blamed == other.blamed)
        if not other.trigger.levels <= root.trigger.levels:
            return False
        needs, other_needs = root.trigger.peculiarities, other.trigger.peculiarities
        return is_inside or (same_families and (needs == other_needs or not needs.isdisjoint(other_needs)))
    # Under another config the program fails just as `root` does, so its further calls only pass that on.
    if is_inside and root.signature in other.companions and not other.workaround:
        return True
    if not same_families:
        return False
    if root.blamed != other.blamed:  # a pass trips over a call that would have failed without it too
        return root.signature in other.companions and not other.workaround
    # An attribute that is ignored, say, ends in many ways. That an operator is the same says too little.
    return is_inside and (root.trigger.is_particular or (root.blamed is not None and not both_named))


def _symptom(cause: Cause) -> str:
    """A kernel that is handed the wrong buffer may complain, crash or give wrong values."""
    signature = cause.signature
    is_vague = signature.kind in (FailureKind.CRASH, FailureKind.ERROR) and not signature.names_cause
    return FailureKind.MISMATCH if is_vague else signature.kind
