"""Loads a vendor's operators, passes and targets, and offers the names that a plugin needs."""

import runpy
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzer.options import Refusal
from generators.motifs import motifs
from generators.motifs.motif import Canvas, Motif
from program.operators import registry
from program.operators.site import Site
from program.operators.spec import Operator, Undefined, python_call, require
from program.passes import passes
from program.passes.spec import Pass
from program.types import DTYPES, FLOATS, INTEGERS, NUMBERS

__all__ = [
    "DTYPES",
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "Canvas",
    "Motif",
    "Operator",
    "Pass",
    "Site",
    "Undefined",
    "python_call",
    "require",
]

_LISTS = {"OPERATORS": Operator, "PASSES": Pass, "MOTIFS": Motif, "TARGETS": str}


@dataclass(frozen=True)
class Plugins:
    files: tuple[Path, ...] = ()
    setup: str = ""  # source that runs in the TVM under test, before each program
    operators: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()

    @property
    def folders(self) -> tuple[str, ...]:
        """Where `setup` finds its imports."""
        return tuple(dict.fromkeys(str(file.parent) for file in self.files))


def load_plugins(files: Sequence[Path]) -> Plugins:
    """Add what the files list to this process's registries."""
    files = [file.resolve() for file in files]
    found = [_read(file) for file in files]
    listed = {name: [each for names in found for each in names.get(name, ())] for name in _LISTS}
    for name, known in (("OPERATORS", registry()), ("PASSES", passes()), ("MOTIFS", motifs())):
        known.update({each.name: each for each in listed[name]})
    return Plugins(
        tuple(files),
        "\n".join(names["SETUP"].strip() for names in found if names.get("SETUP")),
        tuple(each.name for each in listed["OPERATORS"]),
        tuple(each.name for each in listed["PASSES"]),
        tuple(listed["TARGETS"]),
    )


def _read(file: Path) -> dict[str, Any]:
    try:
        names = runpy.run_path(str(file))
        compile(names.get("SETUP", ""), "SETUP", "exec")
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise Refusal(f"--plugin {file.name}{where}: {type(error).__name__}: {error}") from error
    for name, kind in _LISTS.items():
        members = names.get(name, ())
        if not isinstance(members, list | tuple) or not all(isinstance(each, kind) for each in members):
            raise Refusal(f"--plugin {file.name}: {name} must be a list of {kind.__name__} objects.")
    if not any(names.get(name) for name in (*_LISTS, "SETUP")):
        raise Refusal(f"--plugin {file.name} defines none of {', '.join(_LISTS)} and SETUP.")
    return names
