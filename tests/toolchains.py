"""The other environments that tests need. `make test` creates them beforehand, and pytest at first use."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import toolchains

os.environ["RELAYFUZZ_TOOLCHAINS"] = str(Path(__file__).parent.parent / ".venv" / "toolchains")
# What TVM 0.19 cannot be imported without. There is no NumPy 2 for Python 3.8.
FOR_PYTHON_38 = ("numpy", "scipy", "attrs", "decorator", "packaging", "psutil", "typing_extensions")


def relax():
    made, _ = toolchains.create("relax", toolchains.KNOWN["relax"].packages, sys.executable)
    return str(made.python)


def python_38():
    """An environment that lacks only TVM, or None where this machine has no Python 3.8."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = filter(None, [*pyenv.glob("versions/3.8.*/bin/python"), shutil.which("python3.8")])
    base = next((each for each in candidates if _works(each)), None)
    if base is None:
        return None
    folder = toolchains.home() / ".python38"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "packages", "a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if repr(FOR_PYTHON_38) not in installed.read():
            subprocess.run([base, "-I", "-m", "venv", folder], check=True)
            pip = ["-I", "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
            subprocess.run([folder / "bin" / "python", *pip, *FOR_PYTHON_38], check=True)
            installed.write(repr(FOR_PYTHON_38))
    return str(folder / "bin" / "python")


def _works(python):
    return subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0


if __name__ == "__main__":
    relax()
    python_38()
