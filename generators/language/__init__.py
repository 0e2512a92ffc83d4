"""The language around the operators: every module in this package may list constructs in `CONSTRUCTS`."""

from __future__ import annotations

from functools import cache

from generators.language.builder import Construct
from program.discovery import listed_in


@cache
def constructs() -> dict[str, Construct]:
    return listed_in(__name__, "CONSTRUCTS")
