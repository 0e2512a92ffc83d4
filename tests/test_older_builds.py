"""A vendor's tree: Python 3.8 with NumPy 1, and a TVM without some operators, passes and an executor."""

import importlib.util
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from corpus.store import Reader
from fuzzer.lacking import lack_shown_by
from harness.blocks import block_file
from harness.client import LAUNCHER, Worker, WorkerSettings
from harness.outcome import Outcome, Status
from harness.self_test import SIMPLEST_CASE
from program.case import Config
from program.script import Phase
from tests import toolchains
from tests.campaigns import copy_of_tvm, fuzz_until
from tests.commands import run

pytestmark = pytest.mark.xdist_group("older builds")
OLDER = """
import functools, tvm

registered = [name for name in tvm.get_global_func("ir.ListOpNames")() if name not in ("erf", "nn.relu")]
tvm.register_func("ir.ListOpNames", lambda: registered, override=True)
options = [n for n in tvm.transform.PassContext.list_configs() if "RemoveNoOp" not in n and "usmp" not in n]
tvm.transform.PassContext.list_configs = lambda: options
del erf, nn.relu, sinh, parse, fromtext
del transform.InlineCompilerFunctionsBoundTo, transform.FastMath, transform._ffi_api.DefuseOps
tvm.parser.parse = lambda source: parser.parse(source)

def FoldConstant(original=transform.FoldConstant):
    return original()

def conv1d_transpose(*operands, kernel_layout="OIW", original=nn.conv1d_transpose, **attrs):
    return original(*operands, **attrs)

def create_executor(kind, original=create_executor, **options):
    if kind == "vm":
        raise RuntimeError("unknown execution strategy: vm")
    return original(kind, **options)

transform.FoldConstant, nn.conv1d_transpose = FoldConstant, conv1d_transpose
"""
SOFTMAX = "relay.nn.softmax(relay.var('x', shape=[2]))"
SCRIPT = """
import numpy as np
import tvm
from tvm import relay

x = relay.var("x", shape=(3,), dtype="float64")
mod = tvm.IRModule.from_expr(relay.abs(relay.cast(x + x, "float16")))
run = relay.create_executor("graph", mod=tvm.parser.parse(mod.astext())).evaluate()
np.testing.assert_allclose(run(np.ones(3)).numpy(), 2)
"""


@pytest.fixture(scope="module")
def python_38():
    return toolchains.python_38()


@pytest.fixture(scope="module")
def older(tmp_path_factory, python_38):
    """On our own Python where the machine has no 3.8, which the first test then says."""
    folder = tmp_path_factory.mktemp("older")
    (folder / "llvm").symlink_to(Path(importlib.util.find_spec("tvm").origin).parent.parent / "llvm")
    return copy_of_tvm(folder, OLDER, python_38)


def test_every_module_of_the_worker_loads_on_python_38_with_numpy_1(python_38, older):
    if not python_38:
        pytest.skip("there is no Python 3.8 on PATH or under pyenv, so the worker side is not tested on it")
    source = f"""
import pathlib, sys, types, numpy
folder = pathlib.Path({str(LAUNCHER.parent)!r})
sys.modules["worker"] = types.ModuleType("worker")
sys.modules["worker"].__path__ = [str(folder)]
for file in sorted(folder.rglob("*.py")):
    compile(file.read_bytes(), file, "exec")
    if "relax" not in str(file.relative_to(folder)):
        __import__(".".join(["worker", *file.relative_to(folder).with_suffix("").parts]))
print(sys.version[:3], numpy.__version__[0])
"""
    result = run(older, "-c", source)
    assert result.stdout == "3.8 1\n", result.stderr


def test_doctor_lists_what_is_lacking(older):
    result = run("relayfuzz", "doctor", "--python", older)
    assert result.returncode == 0, result.stderr
    assert set(re.search(r"this build lacks (.*)", result.stdout)[1].split(", ")) == {"erf", "nn.relu"}
    assert "lacks them: tir.RemoveNoOp, tir.usmp.enable, tir.usmp.algorithm" in " ".join(
        result.stdout.split()
    )
    assert set(re.findall(r"(\S+) +broken, so skipped", result.stdout)) - {"LazyGradientInit"} == {
        *("vm", "sinh", "nn.conv1d_transpose"),
        *("InlineCompilerFunctionsBoundTo", "FastMath", "DefuseOps", "PrintAndParse"),
    }


def test_a_campaign_has_no_finding_about_what_is_lacking(older, tmp_path):
    aim = ["--ops", "erf,nn.relu,sinh,abs,add", "--dtypes", "float32", "--opt-levels", "2"]
    aim += ["--passes", "FoldConstant,FuseOps,FastMath,DefuseOps"]
    aim += ["--executors", "graph,vm", "--no-guidance"]
    table, said = fuzz_until(tmp_path, *aim, "--python", older, programs=40)
    assert table == "No findings.\n"
    for words in ("The vm executor is skipped", "FastMath is skipped", "sinh", "argument 'fold_qnn'"):
        assert said.count(words) == 1, said
    with Reader(tmp_path) as store:
        assert not store.counters().get("failing runs") and not store.count_pending()


def test_coverage_is_measured(older):
    with Worker(WorkerSettings(str(older))) as worker:
        worker.blocks = str(block_file(worker.build.library))
        outcome = worker.run(SIMPLEST_CASE, Config())
    assert list(outcome.result) == [2, 4]
    assert outcome.points.size > 2000


def test_a_real_fault_is_minimized_and_its_table_has_no_vm(older, tmp_path):
    (tmp_path / "cast.py").write_text(SCRIPT)
    result = run("minimize", "cast.py", "--out", "out", "--jobs", 1, "--python", older, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    finding = json.loads((tmp_path / "out" / "finding.json").read_text())
    assert (finding["kind"], finding["operators"], finding["confirmed"]) == ("mismatch", ["cast"], True)
    report = (tmp_path / "out" / "report.md").read_text()
    assert "| debug |" in report and "| vm |" not in report


@pytest.mark.parametrize(
    ("source", "lack"),
    [
        ("relay.transform.Newer()", "module 'tvm.relay.transform' has no attribute 'Newer'"),
        ("relay.transform.FuseOps(newer=1)", "FuseOps() got an unexpected keyword argument 'newer'"),
        ("tvm.transform.PassContext(config={'newer': 1})", "Invalid config option 'newer'"),
        ("from tvm.relay import newer", "cannot import name 'newer' from 'tvm.relay'"),
        (
            "del relay.op._make.abs; relay.abs(relay.var('x'))",
            "module 'tvm.relay.op._make' has no attribute 'abs'",
        ),
        # What goes wrong inside TVM is a fault, whatever it says.
        (f"del tvm.topi.nn.softmax; relay.build(tvm.IRModule.from_expr({SOFTMAX}), 'llvm')", ""),
        ("relay.var('x').newer", ""),
        ("pass", ""),
    ],
)
def test_only_what_our_script_asks_for_counts_as_lacking(worker, source, lack):
    assert lack_shown_by(worker.execute([(Phase.COMPILE, source)]), worker.build) == lack


@pytest.mark.parametrize("mistakes_scalars", [True, False])
def test_a_tensor_in_the_place_of_a_scalar_is_excused_only_by_such_a_build(worker, mistakes_scalars):
    log = (Path(__file__).parent / "logs" / "relax_numpy_scalars.txt").read_text()
    build = replace(worker.build, mistakes_scalars=mistakes_scalars)
    assert ("numpy<2.6" in lack_shown_by(Outcome(Status.ERROR, "compile", log), build)) == mistakes_scalars
