"""Reads what Python and TVM print when something fails."""

import re
from dataclasses import dataclass

TRACEBACK = "Traceback (most recent call last):"
_PYTHON_FRAME = re.compile(
    r'^  File "(?P<file>[^"]+)", line \d+, in (?P<function>.+)\n(?:    (?P<code>.+)\n)?', re.M
)
_NATIVE_FRAME = re.compile(r"^ +(?:\d+: |\[bt\] \(\d+\) )(.+)", re.M)
_COMPILED_FILE = re.compile(r"\.(cc|c|h|pxi|pyx)$|^<unknown>$")
_CHECK_FILE = re.compile(r'^  File "([^"]+)", line \d+$', re.M)
_EXCEPTION = re.compile(r"^(?:[\w.<>]+\.)?([A-Za-z_]\w*)(?:: ?(.*)|$)", re.S)
_FROM_A_THREAD = re.compile(r"[\w: ]+[Pp]arallel_for\w* error with \[[\d:]+\] (\S+):\d+: ")
_BANNER = re.compile(r"-{20,}\nAn error occurred during the execution of TVM\..*?-{20,}\n", re.S)
_DIAGNOSTIC = re.compile(
    r"^(?:error: )?((?:The Relay type checker|.*\b(?:[Ii]ncompatible|unable to|type)\b).*"
    r"|.+(?=\n(?: +--> |note: run with|\Z)))",
    re.M,
)
GOT_TENSOR = r"but got `[^`]*ffi\.Tensor|DLPack only supports signed/unsigned integers"
_LAST_WORDS = re.compile(
    r"Assertion [`'](.+)' failed|^LLVM ERROR: (.+)|^(UNREACHABLE executed)"
    r"|(Check failed: .+)|^  what\(\): +(.+)",
    re.M,
)
_CORRUPT_HEAP = re.compile(r"^(?:(?:malloc|free|realloc|munmap_chunk)\(\): |corrupted |double free).*", re.M)
_ANSI = re.compile(r"\x1b\[[0-9;]*m")
_LONG_OPERATOR = re.compile(r'ir\.Op\(span=.*?\), name="([\w.]+)".*?support_level=\d+\)')


@dataclass(frozen=True)
class PythonFrame:
    file: str
    function: str
    code: str


@dataclass(frozen=True)
class Error:
    """The exception that ended a script. Frames are listed innermost first."""

    type: str
    message: str
    check_file: str  # the C++ file that raised it
    native: tuple[str, ...]
    python: tuple[PythonFrame, ...]


def parse_error(log: str) -> Error:
    log = _BANNER.sub("", _ANSI.sub("", log))
    starts = [found.start() for found in re.finditer(f"^{re.escape(TRACEBACK)}\n  File .*, in ", log, re.M)]
    start = starts[-1] if starts else 0
    before, text = log[:start], log[start:].removeprefix(TRACEBACK + "\n")
    frames = [PythonFrame(m["file"], m["function"], m["code"] or "") for m in _PYTHON_FRAME.finditer(text)]
    # Since TVM 0.21, native frames stand among Python's, and the last is where the error was raised.
    compiled = [frame for frame in frames if _COMPILED_FILE.search(frame.file)]
    python = tuple(frame for frame in frames if frame not in compiled)
    native = _NATIVE_FRAME.findall(text) + [frame.function for frame in compiled]
    files = _CHECK_FILE.findall(text)
    files += [frame.file for frame in frames[-1:] if frame.file.endswith((".cc", ".h"))]
    # TVM repeats the type, more exactly, after its own traceback.
    final = text.rpartition(TRACEBACK + "\n")[2]
    unindented = re.search(r"^\S", final, re.M)
    final = final[unindented.start() :].strip() if unindented else ""
    if relayed := _FROM_A_THREAD.match(final):
        final, files = final[relayed.end() :], [relayed[1]]
    named = _EXCEPTION.match(final)
    type_, message = (named[1], (named[2] or "").strip()) if named else ("", final)
    if type_ == "DiagnosticError":
        message = _first_diagnostic(before) or message
    return Error(type_, message, files[-1] if files else "", tuple(reversed(native)), python[::-1])


def _first_diagnostic(printed: str) -> str:
    """The type checker prints its complaint and then raises a bare error."""
    found = _DIAGNOSTIC.search(printed)
    return (
        re.split(r"\n(?:note: run with|error: )", printed[found.start(1) :])[0].strip()[:600] if found else ""
    )


def last_words(log: str) -> str:
    """The assertion that a process printed before it aborted, if any."""
    found = _LAST_WORDS.search(log)
    return next(group for group in found.groups() if group) if found else ""


def heap_complaint(log: str) -> str:
    """What glibc printed on finding that something had written outside its memory, if it did."""
    found = _CORRUPT_HEAP.search(log)
    return found[0] if found else ""


def functions_in(frame: str) -> list[str]:
    """The qualified names in a demangled frame. A lambda's frame also names the function that holds it."""
    return re.findall(r"\b((?:tvm|llvm)::[\w:~]+?(?:operator[^\w(]+)?)(?:<[^()]*>|\[abi:\w+\])?\(", frame)


def without_local_paths(text: str) -> str:
    """Paths inside TVM start at its folder. Of any other absolute path, only the file's name stays."""
    text = re.sub(r'(?<=")/[^"\n]*(?=")', lambda found: _relative(found[0]), text)
    return re.sub(
        r"(?<![\w.:/)\]])/(?:[^\s/:'\"()]+/)+[^\s/:'\"()]*", lambda found: _relative(found[0]), text
    )


def _relative(path: str) -> str:
    _, inside, rest = path.rpartition("/tvm/")
    return f"tvm/{rest}" if inside and ("/" in rest or "." in rest) else path.rstrip("/").rpartition("/")[2]


def with_short_operators(text: str) -> str:
    """Current TVM prints every field of an operator where older ones print `Op(name)`."""
    return _LONG_OPERATOR.sub(r"Op(\1)", text)
