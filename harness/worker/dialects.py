"""Tells which dialect the TVM of this interpreter is tested in, without the cost of importing it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from typing import Any


@functools.lru_cache(maxsize=None)
def present() -> str:
    """Relay wherever there is one, since the Relax beside it is an early one with another API."""
    spec = importlib.util.find_spec("tvm")
    folders = (spec and spec.submodule_search_locations) or ()
    has = {name for name in ("relay", "relax") for each in folders if os.path.isdir(os.path.join(each, name))}
    return "relax" if has == {"relax"} else "relay"


def adapter() -> Any:
    """The module that describes this TVM, and lends `tasks` what it needs of it."""
    return importlib.import_module(f".{present()}_adapter", __package__)


def main() -> None:
    print(f"\n{present()}")
