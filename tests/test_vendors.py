"""Plugins and the Hypothesis strategies, as the examples use them."""

import shutil
from pathlib import Path

import pytest

from corpus.store import Reader
from tests.campaigns import findings, fuzz_until
from tests.commands import assert_refused, run

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_a_plugin_adds_an_operator_a_pass_and_a_target(tmp_path):
    vendor = shutil.copytree(EXAMPLES / "plugin", tmp_path / "vendor")
    out = tmp_path / "out"
    aim = ["--ops", "acme.*,floor,ceil", "--dtypes", "float32", "--executors", "graph", "--passes", "Drop*"]
    aim += ["--opt-levels", "0"]
    fuzz_until(
        out,
        "--plugin",
        vendor / "plugin.py",
        *aim,
        "--features",
        "motifs",
        programs=15,
        titled="DropDoubleRounding",
        counted="compared acme.squared_difference",
    )
    finding = findings(out)[0]
    assert (finding["kind"], finding["culprit"]) == ("mismatch", "DropDoubleRounding")
    assert (sorted(finding["operators"]), finding["requires"]) == (["ceil", "floor"], ["acme"])
    repro = out / "findings" / finding["id"] / "repro.py"
    assert "AssertionError" in run("python", repro, env={"PYTHONPATH": str(vendor)}).stderr
    with Reader(out) as store:
        assert {store.case(number).config.target for number in store.case_numbers()} > {"llvm"}


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("\nundefined_name", 2, ["line 2", "NameError"]),
        ("OPERATORS = ['add']", 2, ["OPERATORS", "Operator"]),
        ("operators = []", 2, ["defines none"]),
        ("SETUP = 'import not_installed'", 4, ["SETUP", "not_installed"]),
        ("TARGETS = ['no-such-target']", 4, ["no-such-target"]),
    ],
)
def test_a_broken_plugin_is_refused(tmp_path, source, status, words):
    (tmp_path / "plugin.py").write_text(source)
    result = run("relayfuzz", "fuzz", "--out", tmp_path / "out", "--plugin", tmp_path / "plugin.py")
    assert_refused(result, status, *words)
    assert not (tmp_path / "out").exists()


def test_the_strategies_pass_a_right_pass_and_shrink_a_wrong_one(tmp_path):
    source = (EXAMPLES / "test_my_pass.py").read_text().replace("max_examples=10", "max_examples=5")
    wrong = source[source.index("@settings") :].replace("test_the_pass", "test_a_wrong_pass")
    swap = 'relay.parse(example.mod.astext().replace("nn.relu", "abs"))'
    wrong = wrong.replace("relay.transform.EliminateCommonSubexpr()(example.mod)", swap)
    wrong = wrong.replace('"add", "multiply", "nn.relu", "transpose"', '"nn.relu"').replace(
        "calls=5", "calls=1"
    )
    wrong = wrong.replace('"graph"', '"debug"').replace("mod=mod", 'mod=mod, target="llvm -opt-level=0"')
    (tmp_path / "test_vendor.py").write_text(f"{source}\n\n{wrong}")
    printed = run("pytest", "-q", "test_vendor.py", cwd=tmp_path).stdout
    assert "1 failed, 1 passed" in printed
    assert "wrong values" in printed
    assert "relay.nn.relu(" in printed
