"""The operator registry: every module in this package may list its specs in `SPECS`."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from program.operators.spec import Operator


@cache
def registry() -> dict[str, Operator]:
    modules = (
        importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    specs = [spec for module in modules for spec in getattr(module, "SPECS", ())]
    return {spec.name: spec for spec in sorted(specs, key=lambda spec: spec.name)}


def family(name: str) -> str:
    spec = registry().get(name)
    return (spec and spec.family) or name


def is_first_field_only(name: str) -> bool:
    spec = registry().get(name)
    return spec is not None and spec.first_field_only
