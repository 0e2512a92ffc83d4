"""Tells one build of TVM from another."""

import contextlib
import hashlib
import os
from dataclasses import dataclass

from harness.client import Build


@dataclass(frozen=True)
class Identity:
    stamp: str  # of the files' sizes and times, which is quick and holds on one machine
    digest: str  # of their content

    @staticmethod
    def of(build: Build, likely: Identity | None = None) -> Identity:
        """Reads the files only if their stamp is not that of `likely`."""
        files = _files(build)
        stamp = hashlib.sha256()
        for file in files:
            with contextlib.suppress(OSError):  # a build may be replacing it
                status = os.stat(file)
                stamp.update(repr((file, status.st_size, status.st_mtime_ns)).encode())
        if likely and likely.stamp == stamp.hexdigest():
            return likely
        digest = hashlib.sha256(f"{build.version} {build.commit}".encode())
        for file in files:
            with contextlib.suppress(OSError), open(file, "rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
        return Identity(stamp.hexdigest(), digest.hexdigest())


def _files(build: Build) -> list[str]:
    found = []
    for folder, subfolders, names in os.walk(build.path):
        subfolders[:] = [
            name for name in subfolders if name not in ("__pycache__", "src", "3rdparty", "include")
        ]
        found += [os.path.join(folder, name) for name in names if name.endswith(".py")]
    # A coverage tool may take its breakpoints out of the library's file as they are hit.
    return [build.library] * (not build.has_foreign_breakpoints) + sorted(found)
