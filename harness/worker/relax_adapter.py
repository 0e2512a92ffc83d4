"""What `tasks` needs of Relax."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import types
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import relax
from tvm.script import ir, tirx
from tvm.script import relax as R

from . import tasks
from .relax_lift import lift_module as lift_module

_MODULE = "repro"
_WARM_UP = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return R.add(x, x)
"""


def prepare() -> dict[str, Any]:
    """Pay once for what every child would pay for, and describe this TVM."""
    # The first parse imports the parser, and the first error reads the libraries' symbol tables.
    with contextlib.suppress(Exception):
        exec(compiled(_WARM_UP), new_namespace())
        tvm.ir.Op.get("")
    has_llvm = tvm.runtime.enabled("llvm")
    version = getattr(tvm, "_version", None)
    return {
        **tasks.describe(),
        "dialect": "relax",
        "commit": str(getattr(version, "commit_id", None) or "").lstrip("g"),
        "library": os.path.realpath(tvm.base._LOADED_LIBS["tvm_compiler"]._name),
        "llvm": str(tvm.target.codegen.llvm_version_major()) if has_llvm else "",
        "mistakes_scalars": not isinstance(tvm_ffi.convert([np.int64(1)])[0], int),
        # `match_cast` is a kind of binding to TVM, and a call to us.
        "operators": [
            *(n for n in tasks.registered_operators() if n.startswith("relax.")),
            "relax.match_cast",
        ],
    }


def new_namespace() -> dict[str, Any]:
    """TVMScript finds the source of a class through its module."""
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    vars(module).update(__file__=tasks.FILE, relax=relax, I=ir, R=R, T=tirx)
    return vars(module)


def compiled(source: str) -> Any:
    linecache.cache[tasks.FILE] = len(source), None, f"{source}\n".splitlines(True), tasks.FILE
    return compile(source, tasks.FILE, "exec")


def to_numpy(value: Any) -> Any:
    """The VM's result as arrays in nested lists. Closures and shapes become None."""
    if isinstance(value, tvm_ffi.Tensor):
        return value.numpy()
    if isinstance(value, (list, tuple, tvm.ir.Array)) and not isinstance(value, tvm_ffi.Shape):
        return [to_numpy(field) for field in value]
    return value if isinstance(value, str) else None


def fingerprint(mod: Any) -> Any:
    try:
        return sorted(tvm_ffi.structural_hash(each, True) for each in mod.functions.values())
    except (RuntimeError, TypeError):
        return object()
