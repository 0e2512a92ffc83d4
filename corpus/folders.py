"""Writes files so that a reader sees each one whole or not at all."""

import os
import re
from collections.abc import Mapping
from pathlib import Path


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder appears with all its files at once. In an existing one, each file is replaced in turn."""
    is_new = not folder.exists()
    place = folder.with_name(f".{folder.name}.partial") if is_new else folder
    place.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        partial = place / f".{name}.{os.getpid()}.partial"  # `mark` may write beside a campaign
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(place / name)
    if is_new:
        place.rename(folder)


def meant_for(name: str) -> str:
    """The name of a file, or that which it was to get when its writer was killed."""
    return re.sub(r"^\.(.+)\.\d+\.partial$", r"\1", name)
