"""All that is known about why a reduced case fails."""

import hashlib
from dataclasses import dataclass, replace

from oracles.signature import Signature
from oracles.trigger import Trigger
from program.case import Config
from program.passes import pass_family
from program.serial import storable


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
