"""Works out what the user gave as SCRIPT."""

import ast
import re
import tokenize
import warnings
from pathlib import Path

from fuzzer.options import Refusal
from harness.scratch import Invocation
from minimizer.capture.relay_text import is_relay_text

_STARTS_PYTEST = re.compile(r"\b(pytest|testing)\.main\(")


def read_script(name: str, arguments: tuple[str, ...]) -> tuple[Invocation, str | None]:
    """How to run it, and its content if it is Relay text."""
    file, marker, test = (name, "", "") if Path(name).exists() else name.partition("::")
    path = Path(file)
    if not path.is_file():
        raise Refusal(f"{file} is not a file." if path.exists() else f"{file} does not exist.")
    not_python = f"{file} is neither a Python script nor Relay text"
    try:
        with tokenize.open(path) as opened:
            text = opened.read()
    except OSError as error:
        raise Refusal(f"{file} cannot be read: {error.strerror}.") from error
    except (SyntaxError, UnicodeError) as error:
        raise Refusal(f"{not_python}: it is not text in UTF-8, or in the coding that it names.") from error
    if "\0" in text:
        raise Refusal(f"{not_python}: it holds binary data.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError as error:
        if is_relay_text(text) and not re.search(r"^(import|from) \w", text, re.M):
            return Invocation(path), text
        if path.suffix != ".py" or not re.search(r"\bimport\b", text):
            raise Refusal(f"{not_python}: {error.msg} in line {error.lineno}.") from error
        tree = ast.Module([], [])  # it is for the interpreter under test to find fault with it
    return Invocation(path, arguments, test if marker or _is_for_pytest(tree, text) else None), None


def _is_for_pytest(tree: ast.Module, text: str) -> bool:
    """Whether it has tests, which Python alone would not run or would leave to pytest."""
    definitions = [each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    tests = {each.name for each in definitions if each.name.startswith(("test", "Test"))}
    tests |= {
        each.name
        for each in definitions
        if "TestCase" in str([*map(ast.unparse, getattr(each, "bases", ()))])
    }
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    has_main = "__name__" in used or not tests.isdisjoint(used)
    return bool(tests) and (not has_main or _STARTS_PYTEST.search(text) is not None)
