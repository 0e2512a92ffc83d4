"""Writes `repro.py`, and checks that it fails in a fresh interpreter."""

import io
import math
import re
import tempfile
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harness.client import Worker
from harness.outcome import Outcome, Status
from oracles.signature import FailureKind, Signature, sign, stable_parts
from oracles.tvm_text import last_words, parse_error
from oracles.values import Difference
from oracles.verdict import Failure
from program.case import Case
from program.dialect import script_for
from program.flaws import flaw
from program.printer import FROM_BFLOAT16, Arrays
from program.script import standalone

_START_UP = 30  # seconds that a fresh interpreter gets for its imports

# All that TVM's own exception hook prints of a `DiagnosticError`.
_HIDDEN_TRACEBACK = "environment variable to display a backtrace."

_HANG_WATCHDOG = """\
import threading

watchdog = threading.Timer({seconds:g}, lambda: (print("TIMEOUT", flush=True), os._exit(1)))
watchdog.daemon = True
watchdog.start()"""

_MUST_BE_REFUSED = """\
try:
{body}
except Exception as refusal:
    print(refusal)
else:
    raise AssertionError("TVM builds a module in which {flaw}")"""

_MEMORY_WATCHDOG = """\
import resource
import sys
import threading
import time


def watch_memory():
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < {mebibytes} * 1024:
        time.sleep(0.02)
    print("AssertionError: more than {mebibytes} MiB of memory in use", flush=True)
    os._exit(1)


sys.setswitchinterval(1e-6)  # or many short native calls would leave the thread no turn
threading.Thread(target=watch_memory, daemon=True).start()"""


@dataclass(frozen=True)
class Reproducer:
    source: str
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)  # those too large to write out

    def files(self) -> dict[str, bytes]:
        files = {"repro.py": self.source.encode()}
        if self.arrays:
            np.savez(packed := io.BytesIO(), allow_pickle=False, **self.arrays)
            files["data.npz"] = packed.getvalue()
        return files

    def run(self, worker: Worker) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="relayfuzz-") as folder:
            for name, content in self.files().items():
                Path(folder, name).write_bytes(content)
            return worker.run_fresh(
                ["-B", "repro.py"],
                Path(folder),
                timeout=worker.settings.timeout + _START_UP,
                spare_memory=worker.settings.memory // 2,  # its own watchdog must get to speak
                path=worker.settings.path,
            )


def watchdog(kind: str, worker: Worker) -> str:
    """The lines that turn a hang or a runaway allocation into a failure of the script."""
    if kind == FailureKind.HANG:
        return _HANG_WATCHDOG.format(seconds=worker.settings.timeout)
    if kind == FailureKind.MEMORY:  # a little below our own limit, so that the script notices first
        return _MEMORY_WATCHDOG.format(mebibytes=int(0.9 * worker.settings.memory) >> 20)
    return ""


def reproducer(case: Case, failure: Failure, worker: Worker) -> Reproducer:
    script = script_for(case)
    preamble, construct, check = (source for _, source in script.typed_module())
    blocks = [preamble, watchdog(failure.signature.kind, worker), f"{construct}\n{check}"]
    if failure.by_baseline:
        baseline = (source for _, source in script.execution(case.configs[1]))
        blocks += ["original = mod", "\n".join([script.copying, *baseline, "baseline = result"])]
    if not failure.signature.early_phase:
        execution = [source for _, source in script.execution(case.config)]
        blocks.append("\n".join([script.copying] * failure.by_baseline + execution))
    if case.config.ill_typed:
        blocks[2:] = [
            _MUST_BE_REFUSED.format(
                body=textwrap.indent("\n".join(blocks[2:]), "    "), flaw=flaw(case.program)
            )
        ]
    if failure.difference:
        blocks.append(
            _comparison(failure.difference, script.arrays, case.tolerance if failure.by_baseline else None)
        )
    return Reproducer(standalone(blocks, script), script.arrays.large)


def _comparison(difference: Difference, arrays: Arrays, baseline: tuple[float, float] | None) -> str:
    path = "".join(f"[{position}]" for position in difference.path)
    if difference.aspect == "type":
        return "np.testing.assert_equal(result[1], result[0])"
    if difference.aspect == "structure":
        fields = len(difference.expected) if isinstance(difference.expected, tuple) else None
        length = f'None if hasattr(result{path}, "dtype") else len(result{path})'
        return f"np.testing.assert_equal({length}, {fields})"
    actual, expected = f"result{path}.numpy()", difference.expected.array
    if difference.aspect != "values":
        wanted = expected.shape if difference.aspect == "shape" else f'"{expected.dtype}"'
        return f"np.testing.assert_equal(result{path}.{difference.aspect}, {wanted})"
    other, helper = f"baseline{path}.numpy()", ""
    if difference.actual.dtype.name == "bfloat16":
        actual, other, helper = f"floats(result{path})", f"floats(baseline{path})", f"{FROM_BFLOAT16}\n"
        expected = expected.astype(np.float32)
    if baseline:
        tolerances = f"rtol={baseline[0]:g}, atol={baseline[1]:g}"
        return f"{helper}np.testing.assert_allclose({actual}, {other}, {tolerances})"
    radius, excess = difference.radius, difference.errors
    # One tolerance must serve all the elements compared. Where none can, compare only the worst.
    if radius.any() and not _rounded_up(radius.max()) < excess.max():
        worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        actual, expected, radius = (
            f"{actual}[{worst}]",
            np.asarray(expected[worst]),
            np.asarray(radius[worst]),
        )
    check = f"assert_array_equal({actual}, expected)"
    if radius.any():
        check = f"assert_allclose({actual}, expected, rtol=0, atol={_rounded_up(radius.max()):.2g})"
    return f"{helper}expected = {arrays.spell(expected)}\nnp.testing.{check}"


def _rounded_up(radius: float) -> float:
    if not math.isfinite(radius):
        return radius
    unit = 10 ** (math.floor(math.log10(radius)) - 1)
    return math.ceil(radius / unit) * unit


def fails_alike(fresh: Outcome, signature: Signature) -> bool:
    """Whether a reproducer ended as a failure with this signature should make it end."""
    if signature.kind == FailureKind.CRASH:
        return fresh.status is Status.SIGNAL and (fresh.signal in signature.check or not signature.site)
    if fresh.status is not Status.ERROR:
        return False
    if signature.check == "DiagnosticError" and fresh.log.rstrip().endswith(_HIDDEN_TRACEBACK):
        return True
    if signature.kind in (FailureKind.ERROR, FailureKind.UNSUPPORTED, FailureKind.INVALID_CODE):
        found = sign(fresh)
        return found is not None and (found.check, found.site) == (signature.check, signature.site)
    if signature.kind in (FailureKind.MISMATCH, FailureKind.ACCEPTS_INVALID):
        return parse_error(fresh.log).type == "AssertionError"
    return re.search(pattern(signature, fresh), fresh.log) is not None


def pattern(signature: Signature, outcome: Outcome) -> str:
    """A regular expression for what the reproducer prints, or for the name of its signal."""
    match signature.kind:
        case FailureKind.HANG:
            return "TIMEOUT"
        case FailureKind.MISMATCH | FailureKind.MEMORY | FailureKind.ACCEPTS_INVALID:
            return "AssertionError"
        case FailureKind.CRASH:
            # Corrupted memory ends a process in more than one way.
            return (
                outcome.signal
                if signature.site
                else "|".join(dict.fromkeys((outcome.signal, "SIGSEGV", "SIGABRT")))
            )
    error = parse_error(outcome.log)
    if error.type == "DiagnosticError":
        return f"{error.type}|{re.escape(_HIDDEN_TRACEBACK)}"
    parts = stable_parts(error.message if error.python else last_words(outcome.log))
    spelled = (r"\s+".join(map(re.escape, part.split())) for part in parts if part)
    return r"[\s\S]*".join(spelled) or re.escape(error.type)
