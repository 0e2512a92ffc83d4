"""Asks the kernel to refuse this process, and all that it starts, any write outside one folder."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import struct
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on x86, Arm and RISC-V
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0x1FF << 4, 1 << 13, 1 << 14


def version() -> int:
    """Of the kernel's Landlock interface, or 0 where there is none."""
    return max(0, _call(_CREATE_RULESET, None, 0, _ASK_VERSION))


def confine_writes(folders: list[str]) -> bool:
    """Returns whether the kernel agreed. Devices and our own output stay writable."""
    known = version()
    on_files = _WRITE_FILE | _TRUNCATE * (known >= 3)
    on_folders = on_files | _REMOVE_AND_MAKE | _REFER * (known >= 2)
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", on_folders), 8, 0) if known else -1
    if ruleset < 0:
        return False
    devices = [path for path in glob.glob("/dev/*") + glob.glob("/dev/dri/*") if Path(path).is_char_device()]
    # GPU drivers name their threads through /proc.
    files = [*devices, "/dev/pts", "/dev/stdout", "/proc/self/task"]
    for paths, rights in ((folders, on_folders), (files, on_files)):
        for path in paths:
            with contextlib.suppress(OSError):
                handle = os.open(path, os.O_PATH)
                _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
                os.close(handle)
    _LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    agreed = _call(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return agreed


def _call(*arguments: int | bytes | None) -> int:
    return _LIBC.syscall(*(ctypes.c_long(item) if isinstance(item, int) else item for item in arguments))
