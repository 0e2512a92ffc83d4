"""Finds the basic blocks of an x86-64 library, and keeps them in the user's cache folder."""

from __future__ import annotations

import hashlib
import os
import tempfile
from array import array
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic

_FALLS_THROUGH = (FlowControl.NEXT, FlowControl.CALL, FlowControl.INDIRECT_CALL)
_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_PADDING = (Mnemonic.NOP, Mnemonic.INT3)


def block_file(library: str) -> Path:
    """A file of 32-bit offsets into the library, named after the library's content."""
    with open(library, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "relayfuzz")
    if not (cached := folder / f"blocks-{digest}").exists():
        blocks = find_blocks(library)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(blocks.tobytes())
        os.replace(partial.name, cached)
    return cached


def find_blocks(library: str) -> np.ndarray:
    """One sweep, with no need of symbols: compilers put no data among x86-64 code."""
    with open(library, "rb") as file:
        text = ELFFile(file).get_section_by_name(".text")
        decoder = Decoder(64, text.data(), ip=text["sh_offset"])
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
