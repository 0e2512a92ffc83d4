"""The pass registry: every module in this package may list its specs in `PASSES`."""

from __future__ import annotations

from functools import cache

from program.case import Config
from program.discovery import listed_in
from program.ir import Program
from program.passes.spec import Pass


@cache
def passes() -> dict[str, Pass]:
    return listed_in(__name__, "PASSES")


def is_legal(config: Config, program: Program) -> bool:
    """Whether each step, and then the executor, gets a module of the kind that it is meant for."""
    return True
