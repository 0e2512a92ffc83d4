"""Performs one task on Relay."""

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
from tvm import relay

from . import landlock, lift

Record = Callable[[str, Any], None]


def prepare() -> dict[str, Any]:
    """Pay once for what every child would pay for, and describe this TVM."""
    info = dict(tvm.support.libinfo())
    # Lowering asks for these constants once for each dimension, which is a third of a small build.
    compiler = getattr(relay.backend, "te_compiler", None)
    if hasattr(compiler, "libinfo"):
        compiler.libinfo = lambda: info  # type: ignore[union-attr]
    # The first error reads the library's symbol table.
    with contextlib.suppress(Exception):
        tvm.ir.Op.get("")
    list_operators = tvm.get_global_func("ir.ListOpNames")
    operators = sorted(str(name) for name in list_operators() if not name.startswith(("tir.", "relax.")))
    return {
        "version": tvm.__version__,
        "commit": str(info.get("GIT_COMMIT_HASH", "")),
        "path": os.path.dirname(tvm.__file__),
        "pass_options": sorted(map(str, tvm.transform.PassContext.list_configs())),
        "library": os.path.realpath(tvm._ffi.base._LIB._name),
        "llvm": str(info.get("LLVM_VERSION", "")),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.machine()}",
        "operators": operators,
        "differentiable": [name for name in operators if tvm.ir.Op.get(name).get_attr("FPrimalGradient")],
        "targets": [
            str(kind) for kind in sorted(tvm.target.Target.list_kinds()) if _exists(f"target.build.{kind}")
        ],
    }


def _exists(function: str) -> bool:
    return tvm.get_global_func(function, allow_missing=True) is not None


def perform(task: dict[str, Any], record: Record) -> None:
    """Run the task's sections as one script. An exception is left to end the process, as it would there."""
    if task["trace"]:
        _trace_passes(record)
    namespace = {"__name__": "__main__", "os": os, "np": np, "tvm": tvm, "relay": relay, "data": task["data"]}
    sys.path[:0] = task["path"]
    if task["scratch"]:
        _prepare_for_users_code(task["scratch"])
    fingerprint = None
    for phase, source in task["sections"]:
        record("phase", phase)
        exec(compile(source, "<repro>", "exec"), namespace)
        if "result" in namespace:
            record("results", to_numpy(namespace.pop("result")))
        if task["watch"] and "mod" in namespace:
            before, fingerprint = fingerprint, _fingerprint(namespace["mod"])
            record("changes", before != fingerprint)
    if task["lift"]:
        record("module", lift.lift_module(namespace["mod"], types_only=task["lift"] == "types"))
    namespace.clear()


def _prepare_for_users_code(scratch: str) -> None:
    os.chdir(scratch)
    os.environ["TMPDIR"] = tempfile.tempdir = scratch
    landlock.confine_writes([scratch])
    sys.dont_write_bytecode = True
    np.random.seed()  # or every fork would draw the same numbers, and nothing would look flaky


def to_numpy(value: Any) -> Any:
    """An executor's result as arrays in nested lists. Closures and references become None."""
    if isinstance(value, tvm.nd.NDArray):
        return lift.array(value)
    if isinstance(value, (list, tuple, tvm.runtime.container.ADT)):
        return [to_numpy(field) for field in value]
    return value if isinstance(value, str) else None


def _fingerprint(mod: Any) -> Any:
    # The module's own attributes, such as its executor, cannot all be hashed.
    try:
        functions = mod.functions.values()
        return sorted((tvm.ir.structural_hash(each, True), _line_of(each)) for each in functions)
    except tvm.TVMError:
        return object()


def _line_of(function: Any) -> int:
    """The hash leaves out spans, and some passes change nothing else."""
    span = getattr(getattr(function, "body", None), "span", None)
    return getattr(span, "line", 0)


def _trace_passes(record: Record) -> None:
    """Record each pass as it begins, and as it ends with whether it changed the module."""
    hashes = []

    @tvm.instrument.pass_instrument
    class Tracer:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            record("passes", [str(info.name), None])
            hashes.append(_fingerprint(mod))

        def run_after_pass(self, mod: Any, info: Any) -> None:
            record("passes", [str(info.name), hashes.pop() != _fingerprint(mod)])

    context = tvm.transform.PassContext
    context.__init__ = functools.partialmethod(context.__init__, instruments=[Tracer()])
