"""Undoes what e-mail clients, log collectors, Jupyter and pytest do to a traceback."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

import click

from oracles.tvm_text import TRACEBACK

HANDLING = "During handling of the above exception, another exception occurred:"
DIRECT_CAUSE = "The above exception was the direct cause of the following exception:"

# No pattern sees a longer line, which keeps the cost of any log linear.
_LONGEST_LINE = 2000
_CLOCK = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)
_MARGIN = re.compile(
    rf"(?: ?>)* ?(?=\[?{_CLOCK})\[?{_CLOCK}\]?(?: \S+ \S+\[\d+\]:)?(?:[ -]{{1,3}}\[?(?:ERROR|INFO)\]?:?)? ?"
    r"|(?: ?>)+ ?"
)
_WRAPPED_PHRASES = [
    (re.compile(r"\s+".join(map(re.escape, phrase.split()))), phrase)
    for phrase in (TRACEBACK, HANDLING, DIRECT_CAUSE)
]
_WRAPPED_HEADER = re.compile(rf"(?<=Error:) ?\n(?={re.escape(TRACEBACK)})")
_WRAPPED_FRAME = re.compile(r'File\s+"([^"]{1,400})",\s+line\s+(\d+)(,\s+in\s+)?')

_JUPYTER_HEADER = re.compile(r"\w+ +Traceback \(most recent call last\)$")
_JUPYTER_FRAME = re.compile(
    r"(?:Cell|Input) In ?\[\d+\]|File (?P<file>[^\"]+):\d+(?:, in (?P<function>[\w.<>]+)|$)"
    r"|(?P<old_file>\S+\.(?:py|pxi)|<ipython-input-\S+) in (?P<old_function>[\w.<>]+)"
)

_PYTEST_ERROR = re.compile(r"^E(?: {2,}|$)", re.M)
_PYTEST_TEST = re.compile(r"^_{3,} .* _{3,}$", re.M)
_PYTEST_AFTERWORD = re.compile(r"^(?:-{3,} Captured|={3,} )", re.M)
_PYTEST_FRAME = re.compile(r"(\S:?[^:]*\.(?:py|pxi|cc|h)):\d+:(?: in (\S+)| \w*)?$")
_PYTEST_FUNCTION = re.compile(r" +def (\w+)\(")


def as_python_prints(log: str) -> str:
    lines = (_without_margin(line) for line in log.lstrip("\ufeff").replace("\xa0", " ").splitlines())
    text = "\n".join(map(_from_jupyter, lines))
    for wrapped, phrase in _WRAPPED_PHRASES:
        text = wrapped.sub(phrase, text)
    text = _WRAPPED_FRAME.sub(_on_one_line, _WRAPPED_HEADER.sub(" ", text))
    return "\n".join(
        "\n".join(_from_pytest(test)) if _PYTEST_ERROR.search(test) else test
        for test in _PYTEST_TEST.split(text)
    )


def abridged(text: str, length: int) -> str:
    """The start and the end, since TVM puts whole programs in the middle of its messages."""
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-length // 2 :]}"


def _without_margin(line: str) -> str:
    line = click.unstyle(abridged(line, _LONGEST_LINE)).rstrip()
    margin = _MARGIN.match(line)
    return line[margin.end() :] if margin else line


def _on_one_line(frame: re.Match[str]) -> str:
    path = PureWindowsPath(frame[1].replace("\n", "")).as_posix()
    return f'File "{path}", line {frame[2]}{", in " if frame[3] else ""}'


def _frame(file: str, function: str | None) -> str:
    return f'  File "{PureWindowsPath(file).as_posix()}", line 0, in {function or "<module>"}'


def _from_jupyter(line: str) -> str:
    if _JUPYTER_HEADER.match(line):
        return TRACEBACK
    if found := _JUPYTER_FRAME.match(line):
        return _frame(
            found["file"] or found["old_file"] or "cell", found["function"] or found["old_function"]
        )
    return line


def _from_pytest(test: str) -> Iterator[str]:
    """pytest puts a frame's place after its source, and what the test printed after the error."""
    report, *afterwords = _PYTEST_AFTERWORD.split(test)
    yield from (words for words in afterwords if words.startswith(" std"))
    for part in re.split(f"({HANDLING}|{DIRECT_CAUSE})", report):
        if part in (HANDLING, DIRECT_CAUSE):
            yield part
            continue
        yield TRACEBACK
        function, error = None, []
        for line in part.splitlines():
            if _PYTEST_ERROR.match(line):
                error.append(line[1:].strip())
            elif found := _PYTEST_FRAME.match(line):
                yield _frame(found[1], found[2] or function)
                function = None
            elif found := _PYTEST_FUNCTION.match(line):
                function = function or found[1]
        yield re.sub("^assert ", "AssertionError: assert ", "\n".join(error))
