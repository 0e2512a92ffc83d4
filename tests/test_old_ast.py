"""TVM 0.19 on Python 3.14, which removed parts of `ast` that it uses."""

import site
import sys

import pytest

from tests.campaigns import fuzz_until
from tests.commands import run

LITERALS = """
import ast
assert not hasattr(ast, "Num")
import tvm.relay.testing

class Visitor(ast.NodeVisitor):
    visit_Num = lambda self, node: print("Num", node.n)
    visit_Str = lambda self, node: print("Str", node.s)
    visit_NameConstant = lambda self, node: print("NameConstant", node.value)

Visitor().visit(ast.parse("1, 2.5, 'a', True, None, ..."))
"""


@pytest.fixture
def plain_python(tmp_path):
    """It has our TVM, and reads no .pth file."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={site.getsitepackages()[0]} exec {sys.executable} -S "$@"\n')
    python.chmod(0o755)
    return python


def test_our_environment_puts_them_back_once_tvm_is_imported():
    result = run("python", "-I", "-c", LITERALS)
    assert result.stdout == "Num 1\nNum 2.5\nStr a\nNameConstant True\nNameConstant None\n", result.stderr


def test_tvmscript_parses_its_literals():
    source = "from tvm.tir.tensor_intrin import x86; print(x86.dot_product_16x4_u8i8i32_desc)"
    result = run("python", "-c", source)
    assert '(16, 4), "int8"' in result.stdout, result.stderr


def test_in_another_environment_hybrid_scripts_are_skipped_and_no_finding(plain_python, tmp_path):
    aim = ["--ops", "unique", "--dtypes", "int32", "--executors", "vm", "--opt-levels", "1", "--no-guidance"]
    table, said = fuzz_until(tmp_path / "out", *aim, "--python", plain_python, programs=4)
    assert table == "No findings.\n"
    assert said.count("only on Python 3.13 or earlier") == 1
