"""Runs the commands as users do."""

import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def run(command, *arguments, cwd=None, env=None, input=None):
    return subprocess.run(
        [BIN / command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=input,
        capture_output=True,
        text=True,
        timeout=400,
    )


def assert_refused(result, status, *words):
    """One clear message on standard error, and no traceback."""
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    for word in words:
        assert word in result.stderr
