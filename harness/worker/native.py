"""What a worker needs from the C library: native stacks, and processes that die with their parent."""

from __future__ import annotations

import ctypes
import faulthandler
import mmap
import os
import signal
from typing import Any

_LIBC = ctypes.CDLL(None)
_DEPTH = 64
_FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_PR_SET_PDEATHSIG = 1
_M_PERTURB, _POISON = -6, 0xA5


class _Crash(ctypes.Structure):
    _fields_ = (("signal", ctypes.c_int), ("depth", ctypes.c_int), ("frames", ctypes.c_void_p * _DEPTH))


class _SignalStack(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


class _Symbol(ctypes.Structure):
    _fields_ = (
        ("library", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def die_with_parent() -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def poison_memory() -> None:
    """Fill what is allocated or freed from now on, so that an output that is never written is never right."""
    _LIBC.mallopt(_M_PERTURB, _POISON)


def exit_through_destructors() -> None:
    """Some faults abort only in C++ destructors, which `os._exit` skips."""
    _LIBC.exit(0)


class CrashSite:
    """The signal and native stack of a forked child, in memory that it shares with us.

    A fault can strike while the allocator is locked, so the handler allocates nothing large.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, ctypes.sizeof(_Crash))
        self._crash = _Crash.from_buffer(self._memory)
        self._frames = self._crash.frames
        self._handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(self._handle)
        self._stack = ctypes.create_string_buffer(1 << 18)
        self._demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        self._demangle.restype = ctypes.c_char_p
        _LIBC.backtrace(self._frames, _DEPTH)  # the first call loads a library

    def watch(self) -> None:
        """Call this in the child."""
        for number in _FATAL:
            _LIBC.signal(number, self._handler)
        # It prints Python's stack and calls our handler, on a stack of its own in case of an overflow.
        faulthandler.enable(2, all_threads=False)
        _LIBC.sigaltstack(
            ctypes.byref(_SignalStack(ctypes.addressof(self._stack), 0, len(self._stack))), None
        )

    def collect(self) -> dict[str, Any]:
        """How the last child died, if it was of a fault. Frames with no C++ name are left out."""
        crash = self._crash
        names = [name for name in map(self._name, self._frames[: crash.depth]) if name]
        found = {"code": -crash.signal, "stack": names} if crash.signal else {}
        crash.signal = crash.depth = 0
        return found

    def _handle(self, number: int) -> None:
        self._crash.signal = number
        signal.alarm(1)  # in case we are stuck all the same
        self._crash.depth = _LIBC.backtrace(self._frames, _DEPTH)
        _LIBC.signal(number, None)
        os.kill(os.getpid(), number)

    def _name(self, address: int) -> str:
        symbol = _Symbol()  # the child's libraries lay where ours do
        _LIBC.dladdr(ctypes.c_void_p(address), ctypes.byref(symbol))
        if not symbol.name or not symbol.name.startswith(b"_Z"):
            return ""
        return (self._demangle(symbol.name, None, None, None) or symbol.name).decode()
