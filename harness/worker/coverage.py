"""Notices code that no child of this server has reached before, in a stock TVM.

Each basic block of libtvm starts with `int3` until its first hit. A child puts the byte back and notes the
block in shared memory, and the server then does the same in its own copy, so old code costs nothing.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import platform
import signal
import sys
import zlib
from typing import Any

import numpy as np

_LIBC = ctypes.CDLL(None, use_errno=True)
_INT3 = 0xCC
_SA_SIGINFO, _SA_NODEFER = 4, 0x40000000
_RIP = 168  # its offset in `ucontext_t`
_MOST_HITS = 1 << 20  # of one child
_PYTHON_LINE = 1 << 31  # set in a point that is a line of Python, and in no offset of a block
_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


def has_foreign_breakpoints() -> bool:
    present = _Action()
    _LIBC.sigaction(signal.SIGTRAP, None, ctypes.byref(present))
    return bool(present.handler)


def obstacle(library: str) -> str:
    """Why breakpoints cannot work here, or nothing."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"it needs Linux on x86-64, and this is {platform.system()} on {platform.machine()}"
    if has_foreign_breakpoints():
        return "another tool is using breakpoints in this process"
    try:
        start, size, _ = _code_of(library)
        _protect(start, size, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        _protect(start, size, mmap.PROT_READ | mmap.PROT_EXEC)
    except OSError as error:
        return f"the code of libtvm cannot be patched: {error.strerror}"
    return ""


def _code_of(library: str) -> tuple[int, int, int]:
    """The address, size and file offset of the library's code."""
    with open("/proc/self/maps") as maps:
        for line in maps:
            addresses, permissions, offset, _, _, *path = line.rstrip("\n").split(None, 5)
            if "x" in permissions and path == [library]:
                start, end = (int(address, 16) for address in addresses.split("-"))
                return start, end - start, int(offset, 16)
    raise OSError(0, "its file has changed since it was loaded")


def _protect(start: int, size: int, protection: int) -> None:
    if _LIBC.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(size), protection):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Coverage:
    """Make it in the server. A point is the offset of a block, or a hash of a line of TVM's Python."""

    def __init__(self, library: str, block_file: str, package: str) -> None:
        self._start, size, self._offset = _code_of(library)
        blocks = np.fromfile(block_file, np.uint32) - self._offset
        size = min(size, int(blocks.max()) + 1)  # what follows may be all of LLVM, and forks would pay for it
        self._code = memoryview((ctypes.c_ubyte * size).from_address(self._start)).cast("B")
        self._original = bytes(self._code)
        self._hits = memoryview(mmap.mmap(-1, 4 * _MOST_HITS)).cast("I")  # the first is their number
        self._folders = tuple(os.path.join(package, folder, "") for folder in ("relay", "relax", "topi"))
        self._package = package
        self._lines: set[int] = set()
        self._handler = _HANDLER(self._handle)
        action = _Action(ctypes.cast(self._handler, ctypes.c_void_p), flags=_SA_SIGINFO | _SA_NODEFER)
        _LIBC.sigaction(signal.SIGTRAP, ctypes.byref(action), None)
        _protect(self._start, size, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        np.asarray(self._code)[blocks] = _INT3

    def trace_python(self) -> None:
        """Call this in a child. It slows Python down, so not every child should."""

        def on_line(frame: Any, event: str, argument: Any) -> Any:
            place = f"{frame.f_code.co_filename[len(self._package) :]}:{frame.f_lineno}"
            point = zlib.crc32(place.encode()) | _PYTHON_LINE
            if point not in self._lines:
                self._lines.add(point)
                self._note(point)
            return on_line

        sys.settrace(
            lambda frame, *_: on_line if frame.f_code.co_filename.startswith(self._folders) else None
        )

    def collect(self) -> np.ndarray:
        """The points that the last child was the first to reach."""
        points = np.array(self._hits[1 : self._hits[0] + 1], np.uint32)
        self._hits[0] = 0
        self._lines.update(points[points >= _PYTHON_LINE].tolist())
        blocks = points[points < _PYTHON_LINE] - self._offset
        np.asarray(self._code)[blocks] = np.frombuffer(self._original, np.uint8)[blocks]
        return points

    def _note(self, point: int) -> None:
        count = min(self._hits[0] + 1, _MOST_HITS - 1)
        self._hits[count] = point
        self._hits[0] = count

    def _handle(self, number: int, info: int, context: int) -> None:
        counter = ctypes.c_uint64.from_address(context + _RIP)
        place = counter.value - 1 - self._start
        if 0 <= place < len(self._original) and self._original[place] != _INT3:
            self._code[place] = self._original[place]
            counter.value -= 1
            self._note(place + self._offset)
        else:  # not one of ours
            _LIBC.signal(number, None)
            os.kill(os.getpid(), number)
