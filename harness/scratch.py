"""Runs a user's script, or a candidate in its place, so that it cannot alter the user's files.

The script sees a mirror of the file system: `__file__` and the working folder lie in it, and whatever is
written, renamed or deleted changes only the mirror, which is gone after the run.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.client import LAUNCHER, Worker
from harness.outcome import Outcome
from harness.worker import mirror, wire


@dataclass(frozen=True)
class Invocation:
    """`python SCRIPT ARGUMENTS` or `pytest SCRIPT::TEST ARGUMENTS`, as typed in `folder`."""

    script: Path  # absolute, or relative to `folder`
    arguments: tuple[str, ...] = ()
    test: str | None = None  # what follows `::` in a pytest id; empty for every test of the file
    folder: Path = field(default_factory=Path.cwd)
    prelude: str = ""  # source that runs before the script, in a namespace of its own

    @property
    def path(self) -> Path:
        return (self.folder / self.script).resolve()


@dataclass(frozen=True)
class Hook:
    """A module of `harness.worker` whose context manager `watching(options, record)` surrounds the script.

    It is entered before the script imports anything, and sees the exception that ends it. What it passes to
    `record(key, value)`, JSON values and arrays, survives a crash.
    """

    module: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptRun:
    outcome: Outcome
    # In order. Under pytest, ("test", what follows `::` in its id) names the test that failed.
    records: tuple[tuple[str, Any], ...] = ()

    def recorded(self, key: str) -> list[Any]:
        return [value for name, value in self.records if name == key]


def run_script(
    worker: Worker,
    invocation: Invocation,
    source: str | None = None,
    *,
    fresh: bool = True,
    hook: Hook | None = None,
    timeout: float | None = None,
) -> ScriptRun:
    """Run the script, or `source` in its place, in a new interpreter or else in a fork of the server.

    Only a fork gives the native stack of a crash. Under pytest, the log ends with the first failure's
    traceback as Python prints it. The log and the records name the user's paths, not the mirror's.
    """
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="relayfuzz-"))
    task = {
        "script": str(invocation.path),
        "argv": invocation.arguments,
        "test": invocation.test,
        "cwd": str(invocation.folder.resolve()),
        "source": source,
        "prelude": invocation.prelude,
        "scratch": scratch,
        "journal": os.path.join(scratch, "journal"),
        "hook": hook and [hook.module, dict(hook.options)],
    }
    root, journal = mirror.root_of(scratch), Path(scratch, "journal")
    try:
        journal.touch()
        if fresh:
            Path(scratch, "task").write_bytes(wire.dumps(task))
            command = [str(LAUNCHER), "script_runner", os.path.join(scratch, "task")]
            outcome = worker.run_fresh(command, Path(scratch), timeout=timeout)
        else:
            outcome = worker.fork_script(task, timeout=timeout)
        with journal.open("rb") as file:
            records = tuple((key, _unmirrored(value, root)) for key, value in wire.read_all(file))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return ScriptRun(replace(outcome, log=outcome.log.replace(root, "")), records)


def _unmirrored(value: Any, root: str) -> Any:
    if isinstance(value, list):
        return [_unmirrored(item, root) for item in value]
    if isinstance(value, dict):
        return {key: _unmirrored(item, root) for key, item in value.items()}
    return value.replace(root, "") if isinstance(value, str) else value
