"""Puts our functions around TVM's, and finds the script's own frames."""

from __future__ import annotations

import functools
import os
import sys
from types import FrameType
from typing import Any, Callable, Iterator

Around = Callable[..., Any]  # takes the original function, then its arguments

_WORKER_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def wrapped(original: Any, around: Around) -> Any:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    return wrapper


class Patches:
    def __init__(self) -> None:
        self._replaced: dict[int, Any] = {}

    def add(self, owner: Any, name: str, around: Around) -> None:
        """What this TVM lacks is passed over."""
        original = getattr(owner, name, None)
        if original is not None:
            setattr(owner, name, self._replaced.setdefault(id(original), wrapped(original, around)))

    def spread(self) -> None:
        """TVM exports one function from many modules."""
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == "tvm":
                for alias, value in list(vars(module).items()):
                    if id(value) in self._replaced:
                        setattr(module, alias, self._replaced[id(value)])


def callers() -> Iterator[FrameType]:
    """The frames that led here, innermost first, without ours."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not frame.f_code.co_filename.startswith(_WORKER_FOLDER):
            yield frame
        frame = frame.f_back


def script_stack() -> list[FrameType]:
    """The frames of the script and of the modules that it brings, outermost first."""
    return [frame for frame in callers() if not is_installed(frame.f_code.co_filename)][::-1]


@functools.lru_cache(maxsize=None)
def is_installed(file: str) -> bool:
    tvm_folder = os.path.dirname(sys.modules["tvm"].__file__ or "") + os.sep
    return file.startswith(("<", _STANDARD_LIBRARY, tvm_folder)) or "-packages/" in file
