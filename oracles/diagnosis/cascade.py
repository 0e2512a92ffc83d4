"""Splits a log into its failures, in the order in which they happened."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile

from oracles.diagnosis.failure import Failure, Link
from oracles.diagnosis.pasted import DIRECT_CAUSE, HANDLING, abridged, as_python_prints
from oracles.tvm_text import TRACEBACK, parse_error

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
_DIAGNOSTIC = re.compile(
    r"^\s*(?:error: |Incompatible|The Relay type|The type inference|data types|tensor type|the operator "
    r"|the function is|an internal invariant)|unable to unify"
)
_WARNING = re.compile(r"Warning:|WARNING")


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
    # People often paste the message alone.
    if not passages and (message := _from_first(_COMPLAINT, lines)):
        passages = [_Passage(Link.NONE, [], message=message)]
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
    error = parse_error("\n".join(_indented(passage)) + "\n")
    type_, message = error.type, error.message.splitlines()
    if passage.crashed or not type_:
        type_, message = "", passage.message
    elif type_ == "DiagnosticError" or "error diagnostics were emitted" in error.message:
        # The parser and the type checker print their complaint and then raise a bare error.
        type_, message = "DiagnosticError", _from_first(_DIAGNOSTIC, passage.printed) or message
    words = abridged(_flat([line for line in message if not _WARNING.search(line)]), _LONGEST_MESSAGE)
    whole = _flat(passage.frames + passage.message)
    return Failure(type_, words, error.python, whole, passage.crashed, passage.link)


def _from_first(start: re.Pattern[str], lines: list[str]) -> list[str]:
    return list(dropwhile(lambda line: not start.search(line) or _WARNING.search(line), lines))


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
