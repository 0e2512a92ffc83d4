"""How a script failed, in enough detail to tell that a candidate fails for the same reason."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from harness.outcome import Outcome, Status
from oracles.signature import FailureKind, Signature, sign, stable_text
from oracles.tvm_text import parse_error

_FRAME = re.compile(r'^  File "([^"]+)", line (\d+),? in (.+)', re.M)
_DUMP = re.compile(r"(?<!C stack trace) \(most recent call first\):")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n  File .*, in ", re.M)
_CHECKING = re.compile(r"^testing/|:assert_structural_equal$")
_RUNNING = re.compile(r"^(runtime|_ffi|rpc)/|^contrib/(graph_executor|debugger)|_wrapper$|:_interp_wrapper")


class Origin(Enum):
    COMPILING = auto()
    RUNNING = auto()  # in compiled code, which trusts the script to give it fitting arrays
    SCRIPT = auto()  # in the script's own comparison, or elsewhere outside TVM


@dataclass(frozen=True)
class Symptom:
    signature: Signature
    origin: Origin
    detail: str = ""  # what tells causes apart where the signature cannot

    @property
    def is_ambiguous(self) -> bool:
        """Whether an invalid script could fail in just the same way."""
        is_ill_typed = self.signature.check.startswith("DiagnosticError") and "script/" not in self.detail
        return self.origin is not Origin.COMPILING or is_ill_typed or self.signature.is_left_unlowered

    def resembles(self, other: Symptom) -> bool:
        """Equal as far as a fresh interpreter can show, since it gives no native stack."""
        ours, theirs = self.signature, other.signature
        return (ours.kind, _printed(ours), self.origin) == (theirs.kind, _printed(theirs), other.origin)


def _printed(signature: Signature) -> str:
    """Only the native stack shows that a crash is in a type relation."""
    is_from_stack = signature.kind == FailureKind.CRASH and signature.is_untyped_operand
    return signature.check.split()[0] if is_from_stack else signature.check


def frames(outcome: Outcome) -> list[tuple[str, int, str]]:
    """Python's stack at the failure, outermost first: file, line and function."""
    if outcome.status is Status.ERROR:
        starts = [found.start() for found in _TRACEBACK.finditer(outcome.log)]
        found = _FRAME.findall(outcome.log[starts[-1] :]) if starts else []
    else:
        found = _FRAME.findall(_DUMP.split(outcome.log)[-1])[::-1]
    return [(file, int(line), function) for file, line, function in found]


def lines_in(script: Path, outcome: Outcome) -> list[int]:
    # A crash dump escapes what is not ASCII.
    names = str(script), str(script).encode("ascii", "backslashreplace").decode()
    return [line for file, line, _ in frames(outcome) if file.endswith(names)]


def symptom_of(outcome: Outcome, tvm_folder: str) -> Symptom | None:
    signature = sign(outcome)
    if signature is None:
        return None
    stack = frames(outcome)
    inside = [
        f"{file.removeprefix(tvm_folder + '/')}:{function}"
        for file, _, function in stack
        if file.startswith(tvm_folder + "/")
    ]
    entry = next((place for place in inside if not _CHECKING.search(place)), "")
    if inside and inside[0].endswith(":assert_structural_equal"):
        entry = ""
    if outcome.status is Status.ERROR and not entry and (stack or not signature.check):
        return _own_symptom(outcome, signature, is_structural=bool(inside))
    is_silent = signature.kind in (FailureKind.HANG, FailureKind.MEMORY)
    origin = Origin.RUNNING if _RUNNING.search(entry) else Origin.COMPILING
    if is_silent and not entry:
        origin = Origin.SCRIPT
    if signature.check.startswith("DiagnosticError"):
        return Symptom(signature, origin, f"{entry} {stable_text(parse_error(outcome.log).message)}")
    return Symptom(signature, origin, "" if signature.names_cause else entry)


def _own_symptom(outcome: Outcome, signature: Signature, is_structural: bool) -> Symptom:
    error = parse_error(outcome.log)
    if not error.python:  # the script chose its exit status
        return Symptom(Signature(FailureKind.MISMATCH), Origin.SCRIPT)
    is_deliberate = error.python[0].code.startswith("raise ") and "-packages/" not in error.python[0].file
    if error.type in ("AssertionError", "Failed") or is_structural or is_deliberate:
        aspect = "shape" if re.search(r"\(shapes .* mismatch\)", error.message) else ""
        return Symptom(Signature(FailureKind.MISMATCH, error.type), Origin.SCRIPT, aspect)
    return Symptom(signature, Origin.SCRIPT)
