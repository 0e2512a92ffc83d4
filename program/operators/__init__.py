"""The operator registry: every module in this package may list its specs in `SPECS`."""

from __future__ import annotations

from functools import cache

from program.discovery import listed_in
from program.operators.spec import Operator


@cache
def registry() -> dict[str, Operator]:
    return listed_in(__name__, "SPECS")


def family(name: str) -> str:
    spec = registry().get(name)
    return (spec and spec.family) or name


def is_first_field_only(name: str) -> bool:
    spec = registry().get(name)
    return spec is not None and spec.first_field_only
