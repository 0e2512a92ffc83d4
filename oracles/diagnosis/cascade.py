"""Splits a log into its failures, in the order in which they happened."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from oracles.diagnosis.failure import Failure, Link
from oracles.diagnosis.pasted import DIRECT_CAUSE, HANDLING, TRACEBACK, abridged, as_python_prints
from oracles.tvm_text import parse_error

_LONGEST_MESSAGE = 6000
_EXCEPTION = re.compile(r"(?:(?:[\w<>]+\.)*\w*(?:Error|Exception|Interrupt)|tvm\.error\.\w+)(?::|$)")
_ANY_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*[A-Z]\w*: ")
_FRAME = re.compile(r'File "[^"]+", line \d+')
_CRASH = re.compile(
    r"terminate called|Fatal Python error|Windows fatal exception|LLVM ERROR|UNREACHABLE executed"
    r"|libc\+\+abi|Segmentation fault|Segfault encountered|\(core dumped\)|\bSIG(?:SEGV|ABRT|FPE|BUS|ILL)\b"
    r"|Assertion [`'].* failed|^(?:Aborted|Killed|Illegal instruction)$|double free or corruption"
)
_COMPLAINT = re.compile(r"Check failed|Assert fail|[Ee]rror\b|ERROR_|Incompatible|not match|is not enabled")
_WARNING = re.compile(r"Warning:|WARNING|warning:")


@dataclass
class _Passage:
    """One failure's lines."""

    link: Link
    printed: list[str]
    crashed: bool = False
    frames: list[str] = field(default_factory=list)
    message: list[str] = field(default_factory=list)


def failures_in(log: str) -> list[Failure]:
    lines = as_python_prints(log).splitlines()
    passages = _passages(lines)
    if not passages:  # people often paste the message alone
        complaints = [
            n for n, line in enumerate(lines) if _COMPLAINT.search(line) and not _WARNING.search(line)
        ]
        passages = [_Passage(Link.NONE, [], message=lines[complaints[0] :])] if complaints else []
    return [_failure(passage) for passage in passages]


def _passages(lines: list[str]) -> list[_Passage]:
    passages: list[_Passage] = []
    link, printed, previous = Link.NONE, list[str](), ""
    current: _Passage | None = None
    for line in lines:
        text = line.strip()
        raised = bool(_EXCEPTION.match(text))
        in_frames = current is not None and not current.message
        if text in (HANDLING, DIRECT_CAUSE) or text.startswith("Exception ignored"):
            link, current = Link.HANDLING if text == HANDLING else Link.FOLLOWS, None
        elif current and current.crashed and text != TRACEBACK:
            current.message.append(line)
        elif not (in_frames or raised) and _CRASH.search(text):
            current = _Passage(Link.FOLLOWS, printed, crashed=True, message=[line])
            passages.append(current)
        elif (text.endswith(TRACEBACK) and not raised and not _is_nested(current, line)) or (
            current is None and (raised or _FRAME.match(text))
        ):
            # What a script prints between two tracebacks looks like the end of the first message.
            current = _Passage(link, current.message[1:] if current else printed)
            passages.append(current)
            link, printed = Link.NONE, []
            (current.message if raised else current.frames).append(line)
        elif current is None:
            printed.append(line)
        elif in_frames and not raised and not (previous.startswith(" ") and _ANY_EXCEPTION.match(line)):
            current.frames.append(line)
        else:
            current.message.append(line)
        previous = line
    return passages


def _is_nested(current: _Passage | None, line: str) -> bool:
    """A message can quote a traceback, as an RPC server's does."""
    return current is not None and bool(current.message) and line.strip() != TRACEBACK


def _failure(passage: _Passage) -> Failure:
    whole = _flat(passage.frames + passage.message)
    # The type checker's complaint comes before its error.
    printed = abridged(_flat(passage.printed[-200:]), _LONGEST_MESSAGE)
    error = parse_error("\n".join(_indented(passage)) + "\n")
    named = not passage.crashed and error.message and error.type != "DiagnosticError"
    message = _flat([error.message] if named else passage.message)
    if "error diagnostics were emitted" in message or error.type == "DiagnosticError":
        message = f"{printed} DiagnosticError"
    elif _EXCEPTION.fullmatch(message):
        message = ""
    type_ = "" if passage.crashed else error.type
    return Failure(
        type_, abridged(message, _LONGEST_MESSAGE), error.python, whole, passage.crashed, passage.link
    )


def _indented(passage: _Passage) -> list[str]:
    """With Python's indentation, which e-mail clients and forums drop."""
    lines, in_frames = [TRACEBACK], True
    for number, line in enumerate(passage.frames + passage.message, -len(passage.frames)):
        text = line.strip()
        if not text or text == TRACEBACK:
            continue
        if number == 0 or (number > 0 and _EXCEPTION.match(text)):
            in_frames = False
        lines.append(f"  {text}" if _FRAME.match(text) else f"    {text}" if in_frames else text)
        in_frames = in_frames or text.endswith(TRACEBACK)
    return lines


def _flat(lines: list[str]) -> str:
    """One line, so that a rule holds wherever the text was wrapped."""
    return " ".join(" ".join(lines).split())
