"""Finds the basic blocks of an x86-64 library, and keeps them in the user's cache folder."""

import fcntl
import hashlib
import os
from array import array
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic

_FALLS_THROUGH = (FlowControl.NEXT, FlowControl.CALL, FlowControl.INDIRECT_CALL)
_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_PADDING = (Mnemonic.NOP, Mnemonic.INT3)
_USUAL_INDEX = bytes([1, 0x1B, 3, 0x3B])  # of unwinding records: version 1, with 32-bit offsets
_LONGEST_WITHOUT_HANDLERS = 8 << 20  # bytes of TVM's own code
_NOWHERE = 1 << 62


def block_file(library: str) -> Path:
    """A file of 32-bit offsets into the library, named after the library's content."""
    with open(library, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "relayfuzz")
    if not (cached := folder / f"blocks-{digest}").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / f".{cached.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # of several that start together, one does the work
            if not cached.exists():
                blocks, partial = find_blocks(library), folder / f".{cached.name}.partial"
                partial.write_bytes(blocks.tobytes())
                partial.replace(cached)
    return cached


def find_blocks(library: str) -> np.ndarray:
    """One sweep, with no need of symbols: compilers put no data among x86-64 code."""
    with open(library, "rb") as file:
        elf = ELFFile(file)
        text = elf.get_section_by_name(".text")
        size = min(text["sh_size"], _start_of_llvm(elf) - text["sh_addr"])
        file.seek(text["sh_offset"])
        decoder = Decoder(64, file.read(size), ip=text["sh_offset"])
    starts, leaders, targets = array("I"), array("I"), array("q")
    instruction, leads = Instruction(), True
    while decoder.can_decode:
        decoder.decode_out(instruction)
        if leads and instruction.mnemonic in _PADDING:
            continue
        (leaders if leads else starts).append(instruction.ip)
        flow = instruction.flow_control
        leads = flow not in _FALLS_THROUGH
        if flow in _JUMPS:
            targets.append(instruction.near_branch_target)
    inner = np.frombuffer(starts, np.uint32)
    return np.sort(
        np.concatenate([np.frombuffer(leaders, np.uint32), inner[np.isin(inner, targets, kind="table")]])
    )


def _start_of_llvm(elf: ELFFile) -> int:
    """The address from which the code is not TVM's, in a library that may be stripped.

    Archives are linked after TVM's objects. Most of TVM's functions have cleanups for exceptions, which their
    unwinding records show, and LLVM is built without exceptions.
    """
    index, frames = (elf.get_section_by_name(name) for name in (".eh_frame_hdr", ".eh_frame"))
    if not (index and frames and index.data().startswith(_USUAL_INDEX)):
        return _NOWHERE
    table = np.frombuffer(index.data(), "<i4", offset=12).astype(np.int64).reshape(-1, 2) + index["sh_addr"]
    functions, records, data = table[:, 0], table[:, 1] - frames["sh_addr"], frames.data()
    # A record points back to its common part, whose name has a P if there is a routine for exceptions.
    common = records + 4 - np.frombuffer(data, "<u4", len(data) // 4)[records // 4 + 1]
    handling = [at for at in np.unique(common) if b"P" in data[at + 9 : data.index(0, at + 9)]]
    marks = np.append(functions[np.isin(common, handling)], functions[-1:])
    (gaps,) = np.nonzero(np.diff(marks) > _LONGEST_WITHOUT_HANDLERS)
    return int(functions[functions > marks[gaps[0]]][0]) if gaps.size else _NOWHERE
