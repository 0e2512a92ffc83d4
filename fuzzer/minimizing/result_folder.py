"""The folder that `--out` names."""

import contextlib
import json
import os
from pathlib import Path

from corpus.folders import meant_for, write_files
from fuzzer.options import Refusal
from minimizer.report import Report

_OURS = ("finding.json", "report.md", "repro.py", "data.npz")


class ResultFolder:
    """It is empty, missing or a former result of ours, which stays until there is a new one."""

    def __init__(self, path: Path, script: Path) -> None:
        self.path = path
        self.has_report = False
        self._existed = path.exists()
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
            raise Refusal(f"{path} cannot be written. Name another folder with --out.")
        names = sorted(os.listdir(path)) if self._existed else []
        if any((path / name).resolve() == script for name in names):
            raise Refusal(f"{path} holds the script itself. Name another folder with --out.")
        ours = [*_OURS, "__pycache__"] if self._is_result() else []
        if others := [name for name in names if meant_for(name) not in ours]:
            raise Refusal(f"{path} holds other files, such as {others[0]}. Name another folder with --out.")

    def write(self, report: Report) -> None:
        files = report.files()
        write_files(self.path, files)
        self.has_report = True
        for name in set(_OURS).difference(files):
            (self.path / name).unlink(missing_ok=True)

    def withdraw(self) -> None:
        """Remove the report, which has turned out to blame the wrong party."""
        if self.has_report:
            for name in _OURS:
                (self.path / name).unlink(missing_ok=True)
            if not self._existed:
                with contextlib.suppress(OSError):
                    self.path.rmdir()
        self.has_report = False

    def _is_result(self) -> bool:
        try:
            return {"id", "pattern", "confirmed"} <= set(
                json.loads((self.path / "finding.json").read_bytes())
            )
        except OSError, ValueError, TypeError:
            return False
