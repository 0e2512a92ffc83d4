"""What `tasks` needs of Relay."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

import tvm
from tvm import relay

from . import lift, tasks
from .lift import lift_module as lift_module


def prepare() -> dict[str, Any]:
    """Pay once for what every child would pay for, and describe this TVM."""
    info = dict(tvm.support.libinfo())
    # Lowering asks for these constants once for each dimension, which is a third of a small build.
    compiler = getattr(relay.backend, "te_compiler", None)
    if hasattr(compiler, "libinfo"):
        compiler.libinfo = lambda: info  # type: ignore[union-attr]
    if not hasattr(tvm.te.hybrid.parser.HybridParser, "visit_Constant"):
        # It would take every literal for None, and fail in many ways that look like faults.
        tvm.te.hybrid.source_to_op = _refuse_hybrid_script
    # The first error reads the library's symbol table.
    with contextlib.suppress(Exception):
        tvm.ir.Op.get("")
    operators = [name for name in tasks.registered_operators() if not name.startswith(("tir.", "relax."))]
    return {
        **tasks.describe(),
        "commit": str(info.get("GIT_COMMIT_HASH", "")),
        "library": os.path.realpath(tvm._ffi.base._LIB._name),
        "llvm": str(info.get("LLVM_VERSION", "")),
        "has_old_ast": "relayfuzz_old_ast" in sys.modules,
        "operators": operators,
        "differentiable": [name for name in operators if tvm.ir.Op.get(name).get_attr("FPrimalGradient")],
    }


def _refuse_hybrid_script(*_: Any) -> None:
    raise NotImplementedError("hybrid scripts, which this TVM can parse only on Python 3.13 or earlier")


def new_namespace() -> dict[str, Any]:
    return {"__name__": "__main__", "relay": relay}


def compiled(source: str) -> Any:
    return compile(source, tasks.FILE, "exec")


def to_numpy(value: Any) -> Any:
    """An executor's result as arrays in nested lists. Closures and references become None."""
    if isinstance(value, tvm.nd.NDArray):
        return lift.array(value)
    if isinstance(value, (list, tuple, tvm.runtime.container.ADT)):
        return [to_numpy(field) for field in value]
    return value if isinstance(value, str) else None


def fingerprint(mod: Any) -> Any:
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
