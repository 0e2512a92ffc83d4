"""What the README shows."""

import json
from pathlib import Path

import pytest

from tests.campaigns import assert_whole_report
from tests.commands import run

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize("name", ["crash", "language", "wrong-result"])
def test_an_example_report_fails_as_it_says(name):
    assert_whole_report(EXAMPLES / "reports" / name)


def test_the_example_report_for_relax_fails_as_it_says(relax_python):
    assert_whole_report(EXAMPLES / "reports" / "relax", relax_python)


def test_the_example_script_comes_down_to_its_core(tmp_path):
    result = run("minimize", EXAMPLES / "crash.py", "--out", tmp_path / "out", "--jobs", "1")
    assert result.returncode == 0, result.stderr
    assert_whole_report(tmp_path / "out")
    assert len(json.loads((tmp_path / "out" / "finding.json").read_text())["operators"]) <= 2
