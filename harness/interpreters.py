"""Finds the interpreter that a user means: by a path, a toolchain's name, or the folder of a build."""

import hashlib
import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from harness import toolchains
from harness.toolchains import ToolchainError


def interpreter_for(given: str) -> str:
    """What is not recognised is given back, for the worker to try as a program."""
    if toolchain := toolchains.created().get(given):
        if not toolchain.python.exists():
            raise ToolchainError(f"The Python of the toolchain {given} is gone. Create the toolchain again.")
        return _shielded(str(toolchain.python), Path(toolchain.site))
    if given == toolchains.BUNDLED:
        return _shielded(sys.executable, Path(sysconfig.get_path("platlib")))
    if given in toolchains.KNOWN:
        raise ToolchainError(
            f"The toolchain {given} is not there yet. Run: relayfuzz toolchain create {given}"
        )
    folder = Path(given).absolute()
    if not given or not folder.is_dir() or shutil.which(given):
        return given
    if (folder / "python" / "tvm").is_dir():
        own = folder / ".venv" / "bin" / "python"
        return _wrapper(str(own) if own.exists() else sys.executable, folder / "python", folder / "build")
    if (folder / "bin" / "python").exists():
        return str(folder / "bin" / "python")
    raise ToolchainError(
        f"{given} is neither an environment with bin/python nor a source tree with python/tvm."
    )


def toolchain_advice(dialect: str) -> str:
    """How to get a TVM that has this dialect. The toolchains are named after them."""
    is_there = dialect == toolchains.BUNDLED or dialect in toolchains.created()
    creation = "" if is_there else f", after `relayfuzz toolchain create {dialect}`"
    return f"For {dialect.title()}, use `--python {dialect}`{creation}."


def _shielded(python: str, site: Path) -> str:
    """A name means that TVM, also where the variables select a source build, as they do beside --baseline."""
    selectors = {"PYTHONPATH": "tvm", "TVM_LIBRARY_PATH": "libtvm*.so", "LD_LIBRARY_PATH": "libtvm*.so"}
    for variable, pattern in selectors.items():
        for folder in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            if any(Path(folder).glob(pattern)):
                libraries = next((site / "tvm").glob("lib/libtvm*.so"), site / "tvm" / "libtvm.so").parent
                return _wrapper(python, site, libraries)
    return python


def _wrapper(python: str, packages: Path, libraries: Path) -> str:
    first, only = shlex.quote(str(packages)), shlex.quote(str(libraries))
    script = os.fsencode(
        f'#!/bin/sh\nexport PYTHONPATH={first}"${{PYTHONPATH:+:$PYTHONPATH}}" TVM_LIBRARY_PATH={only}\n'
        f'exec {shlex.quote(python)} "$@"\n'
    )
    wrapper = toolchains.home() / ".wrappers" / hashlib.sha256(script).hexdigest()[:16]
    if not wrapper.exists():
        wrapper.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=wrapper.parent, delete=False) as partial:
            partial.write(script)
        os.chmod(partial.name, 0o755)
        os.replace(partial.name, wrapper)
    return str(wrapper)
