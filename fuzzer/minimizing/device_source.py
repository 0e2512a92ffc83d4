"""Puts the source that a script generates before the device's compiler, where there is no device."""

import re
from collections.abc import Callable
from dataclasses import replace

from harness.capture import Recording, record_script
from harness.client import Worker
from harness.devices import REMEDIES, checker_for
from harness.scratch import Invocation
from oracles.signature import FailureKind, sign
from oracles.tvm_text import parse_error
from program.devices import checking

_MENTIONS = {
    "opencl": re.compile(r"opencl|\b(mali|adreno|bifrost)\b", re.I),
    "cuda": re.compile(r"cuda|nvidia/", re.I),
}


def with_rejected_source(
    worker: Worker, invocation: Invocation, log: str, say: Callable[[str], None]
) -> tuple[Invocation, Recording] | None:
    """The script with the check before it, and its run, if the check fails. `log` is of a plain run."""
    text = " ".join([invocation.path.read_text(errors="replace"), *invocation.arguments, log])
    kinds = (kind for kind, mention in _MENTIONS.items() if mention.search(text))
    for tool in filter(None, (checker_for(worker, kind) for kind in kinds)):
        checked = replace(invocation, prelude=checking(tool, worker.build.dialect))
        recording = record_script(worker, checked)
        signature = sign(recording.outcome)
        if signature and signature.kind == FailureKind.INVALID_CODE:
            say(f"{signature.site} rejects the source that it generates")
            return checked, recording
        if any(frame.file == "<repro>" for frame in parse_error(recording.outcome.log).python):
            say(f"To have its source checked, {REMEDIES[tool]}. Now: {recording.outcome.complaint}")
    return None
