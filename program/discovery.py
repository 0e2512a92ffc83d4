"""Collects what the modules of a package list, so that adding one thing touches one file."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from program.ir import RELAY


def listed_in(package: str, attribute: str) -> dict[str, Any]:
    """The members of every module's `attribute`, by their names, in alphabetical order."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    members = (
        each for module in found for each in getattr(importlib.import_module(module.name), attribute, ())
    )
    return {member.name: member for member in sorted(members, key=lambda member: member.name)}


@cache
def listed_for(dialect: str, package: str, attribute: str) -> dict[str, Any]:
    """Relay's are under `attribute`, and Relax's under `RELAX_` and the same name."""
    return listed_in(package, attribute if dialect == RELAY else f"{dialect.upper()}_{attribute}")
