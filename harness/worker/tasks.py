"""What performing a task is in any dialect. An adapter supplies the rest."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
import tempfile
from typing import Any, Callable

import numpy as np
import tvm

from . import landlock

Record = Callable[[str, Any], None]
FILE = "<repro>"


class CannotLift(Exception):
    pass


def describe() -> dict[str, Any]:
    """The fields of a `Build` that every TVM gives in the same way."""
    return {
        "version": tvm.__version__,
        "path": os.path.dirname(tvm.__file__),
        "pass_options": sorted(map(str, tvm.transform.PassContext.list_configs())),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.machine()}",
        "targets": [
            str(kind) for kind in sorted(tvm.target.Target.list_kinds()) if _exists(f"target.build.{kind}")
        ],
    }


def registered_operators() -> list[str]:
    return sorted(map(str, tvm.get_global_func("ir.ListOpNames")()))


def _exists(function: str) -> bool:
    return tvm.get_global_func(function, allow_missing=True) is not None


def perform(adapter: Any, task: dict[str, Any], record: Record) -> None:
    """Run the task's sections as one script. An exception is left to end the process, as it would there."""
    if task["trace"]:
        _trace_passes(adapter.fingerprint, record)
    namespace = adapter.new_namespace()
    namespace.update(os=os, np=np, tvm=tvm, data=task["data"])
    sys.path[:0] = task["path"]
    if task["scratch"]:
        _prepare_for_users_code(task["scratch"])
    fingerprint = None
    for phase, source in task["sections"]:
        record("phase", phase)
        exec(adapter.compiled(source), namespace)
        if "result" in namespace:
            record("results", adapter.to_numpy(namespace.pop("result")))
        if task["watch"] and "mod" in namespace:
            before, fingerprint = fingerprint, adapter.fingerprint(namespace["mod"])
            record("changes", before != fingerprint)
    if task["lift"]:
        with contextlib.suppress(CannotLift):
            record("module", adapter.lift_module(namespace["mod"], types_only=task["lift"] == "types"))
    namespace.clear()


def _prepare_for_users_code(scratch: str) -> None:
    os.chdir(scratch)
    os.environ["TMPDIR"] = tempfile.tempdir = scratch
    landlock.confine_writes([scratch])
    sys.dont_write_bytecode = True
    np.random.seed()  # or every fork would draw the same numbers, and nothing would look flaky


def _trace_passes(fingerprint: Callable[[Any], Any], record: Record) -> None:
    """Record each pass as it begins, and as it ends with whether it changed the module."""
    hashes = []

    @tvm.instrument.pass_instrument
    class Tracer:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            record("passes", [str(info.name), None])
            hashes.append(fingerprint(mod))

        def run_after_pass(self, mod: Any, info: Any) -> None:
            record("passes", [str(info.name), hashes.pop() != fingerprint(mod)])

    context = tvm.transform.PassContext
    context.__init__ = functools.partialmethod(context.__init__, instruments=[Tracer()])
    context.current().override_instruments([Tracer()])  # for a script that opens no context of its own
