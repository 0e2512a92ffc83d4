"""The other TVMs that tests need. `make test` creates them beforehand, and plain pytest at first use."""

import os
import sys
from pathlib import Path

from harness import toolchains

os.environ["RELAYFUZZ_TOOLCHAINS"] = str(Path(__file__).parent.parent / ".venv" / "toolchains")


def relax():
    made, _ = toolchains.create("relax", toolchains.KNOWN["relax"].packages, sys.executable)
    return str(made.python)


if __name__ == "__main__":
    relax()
