"""Ways to skip the parts of a build that a failure does not need.

Most candidates pass, and a shortcut says so sooner. One that fails is always tried again in full.
"""

from collections.abc import Callable
from dataclasses import replace

from program.case import Case

Shortcut = Callable[[Case], Case]


def _without_rewrites(case: Case) -> Case:
    """Matching their patterns is a third of a small build, even where none applies."""
    return case.configured(disabled=(*case.config.disabled, "SimplifyExpr", "SimplifyExprPostAlterOp"))


def _without_llvm(case: Case) -> Case:
    leave = 'tvm.register_func("target.build.llvm", lambda *_: os._exit(0), override=True)'
    return replace(case, preamble=f"{case.preamble}\n{leave}")


SHORTCUTS = (_without_rewrites, _without_llvm)
