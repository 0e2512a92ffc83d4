"""`relayfuzz operators`, as users run it."""

import re
import sys

from program.operators import operators_of
from tests.commands import assert_refused, run

VENDOR = """
import runpy, sys
from tvm import relay
import tvm.ir
tvm.ir.register_op_attr("vendor.swizzle", "TOpPattern", 0)
sys.argv = [argument for argument in sys.argv[1:] if not argument.startswith("-")]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def sections(text):
    """Each heading with its count and the names under it."""
    found = {}
    for block in text.split("\n\n")[1:]:
        first, *lines = block.splitlines()
        heading, count = re.fullmatch(r"(.*) \((\d+)\)", first).groups()
        found[heading] = [name for line in lines for name in line.partition(": ")[0].split()]
        assert len(found[heading]) == int(count)
    return found


def test_each_registered_operator_is_generated_or_has_a_reason(tmp_path, worker):
    (tmp_path / "vendor.py").write_text(VENDOR)
    fork = tmp_path / "python"
    fork.write_text(f'#!/bin/sh\nexec {sys.executable} {tmp_path / "vendor.py"} "$@"\n')
    fork.chmod(0o755)
    result = run("relayfuzz", "operators", "--python", fork)
    assert result.returncode == 0, result.stderr
    listed = sections(result.stdout)
    names = [name for names in listed.values() for name in names]
    assert sorted(names) == sorted([*worker.build.operators, "vendor.swizzle"])
    assert f"{len(names)} operators registered, {len(operators_of())} of them generated" in result.stdout
    assert listed["Generated"] == sorted(operators_of())
    assert "random.uniform" in listed["Random"]
    assert listed["Unknown to relayfuzz"] == ["vendor.swizzle"]
    assert "vendor.swizzle: a plugin can add it" in result.stdout


def test_a_missing_interpreter_is_named(tmp_path):
    assert_refused(run("relayfuzz", "operators", "--python", tmp_path / "nowhere"), 4, "nowhere")
