"""`minimize` on scripts of many styles. Most faults are planted in a vendor's pass, which fails quickly."""

import json
import re
import signal
import subprocess
import sys
import textwrap

import pytest

from corpus.folders import write_files
from fuzzer.minimizing.result_folder import ResultFolder
from fuzzer.options import Refusal
from tests.commands import BIN, assert_refused, run

IMPORTS = "import numpy as np\nimport tvm\nfrom tvm import relay\n"
MODEL = """
def model():
    secret = relay.var("secret", shape=(2, 3))
    hidden = relay.nn.relu(relay.sigmoid(secret) + secret)
    return tvm.IRModule.from_expr(relay.exp(relay.abs(relay.tanh(hidden))))
"""
# `{fault}` runs when the pass meets tanh.
PASS = """
def holds(function, name):
    return name + "(" in function.astext()

@relay.transform.function_pass(opt_level=0)
def lower(function, mod, ctx):
    if holds(function, "tanh"):
        {fault}
    return function
"""
REFUSAL = 'raise RuntimeError("no kernel for this")'
VALUES = "data = np.linspace(-1, 1, 6, dtype='float32').reshape(2, 3)\n"


def write(folder, *parts, name="crash.py"):
    (folder / name).write_text(IMPORTS + "\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
    return name


def faulty(fault=REFUSAL):
    return MODEL + PASS.format(fault=fault)


def minimize(folder, script, *options):
    return run("minimize", script, "--out", "out", "--jobs", 1, *options, cwd=folder)


def found(folder, script, *options):
    """The finding and its reproducer."""
    result = minimize(folder, script, *options)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stderr.startswith("Testing TVM")
    finding = json.loads((folder / "out/finding.json").read_text())
    assert finding["confirmed"]
    return finding, (folder / "out/repro.py").read_text()


def assert_not_tvms_fault(folder, script, *words):
    result = minimize(folder, script)
    assert_refused(result, 4)
    assert all(word in result.stdout for word in words), result.stdout
    assert not (folder / "out").exists()


def test_a_vendors_pass_stays_with_only_what_it_needs(tmp_path):
    source = """
        import argparse  # café

        def unrelated():
            return 1

        def main(options):
            banned = options.banned

            @relay.transform.function_pass(opt_level=0)
            class Lower:
                def __init__(self, message):
                    self.message = message

                def transform_function(self, function, mod, ctx):
                    if banned + "(" in function.astext():
                        open("notes.txt", "w").close()
                        raise RuntimeError(self.message)
                    return function

            mod = relay.transform.InferType()(model())
            mod = relay.parse(relay.transform.SimplifyInference()(mod).astext())
            tvm.transform.Sequential([relay.transform.FoldConstant(), Lower("no kernel")])(mod)

        parser = argparse.ArgumentParser()
        parser.add_argument("banned")
        main(parser.parse_args())
    """
    script = tmp_path / "my modèle.py"
    content = (IMPORTS + MODEL + textwrap.dedent(source)).replace("\n", "\r\n").encode("utf-8-sig")
    script.write_bytes(content)
    (tmp_path / "notes.txt").write_text("mine")

    result = run("minimize", script.name, "--jobs", 1, "--", "tanh", cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    out = tmp_path / "minimized-my modèle"
    finding, repro = json.loads((out / "finding.json").read_text()), (out / "repro.py").read_text()
    assert (finding["operators"], finding["culprit"], finding["requires"]) == (["tanh"], "Lower", [])
    assert not re.search("unrelated|argparse|secret|FoldConstant|parse", repro)
    alone = subprocess.run([sys.executable, "repro.py"], cwd=out, capture_output=True, text=True)
    assert re.search(finding["pattern"], alone.stderr)
    assert (script.read_bytes(), (tmp_path / "notes.txt").read_text()) == (content, "mine")


def test_a_pytest_id_with_a_vendors_module(tmp_path):
    write(tmp_path, PASS.format(fault=REFUSAL), name="vendor.py")
    tests = """
        import pytest
        from vendor import lower

        def test_other():
            assert False

        @pytest.mark.parametrize("level", [1, 3])
        def test_lowering(level):
            with tvm.transform.PassContext(opt_level=level):
                lower(model())
    """
    write(tmp_path, MODEL, tests, name="test_vendor.py")
    finding, _ = found(tmp_path, "test_vendor.py::test_lowering[3]")
    assert (finding["operators"], finding["requires"]) == (["tanh"], ["vendor"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "test_vendor.py", "vendor.py"]
    assert_refused(minimize(tmp_path, "test_vendor.py::test_absent"), 2, "test_absent")


@pytest.mark.parametrize(
    ("fault", "options", "kind"),
    [
        ("__import__('ctypes').string_at(0)", (), "crash"),
        ("__import__('time').sleep(1000)", ("--timeout", "0.5s"), "hang"),
        (
            "[np.ones(1 << 23) for _ in range(20)], __import__('time').sleep(1)",
            ("--memory", "600M"),
            "memory",
        ),
    ],
)
def test_failures_that_leave_no_exception(tmp_path, fault, options, kind):
    loading = "import time\ntime.sleep(1)\n"  # longer than --timeout, but no compile
    finding, _ = found(tmp_path, write(tmp_path, faulty(fault), loading, "lower(model())"), *options)
    assert (finding["kind"], finding["operators"]) == (kind, ["tanh"])


def test_a_flaky_failure_comes_with_its_rate(tmp_path):
    fault = f"if np.random.rand() < 0.7: {REFUSAL}"
    finding, _ = found(tmp_path, write(tmp_path, faulty(fault), "lower(model())"))
    assert finding["flaky"] and finding["operators"] == ["tanh"]
    assert re.search(r"failed in \d+ of \d+ runs", (tmp_path / "out/report.md").read_text())


@pytest.mark.thorough
def test_a_pass_that_spoils_the_types_is_the_culprit(tmp_path):
    fault = 'return relay.Function(function.params, relay.cast(function.body, "int8"), function.ret_type)'
    script = write(tmp_path, faulty(fault), "lower(relay.transform.InferType()(model()))")
    finding, _ = found(tmp_path, script)
    assert (finding["operators"], finding["culprit"]) == (["tanh"], "lower")
    alone = subprocess.run([sys.executable, "out/repro.py"], cwd=tmp_path, capture_output=True, text=True)
    assert re.search(finding["pattern"], alone.stdout + alone.stderr)


def test_a_vendors_code_generator(tmp_path):
    source = """
        tvm.ir.register_op_attr("tanh", "target.acme", lambda call: True)
        tvm.ir.register_op_attr("exp", "unrelated", 1)

        @tvm.register_func("relay.ext.acme")
        def generate(function):
            raise RuntimeError("acme cannot generate this")

        mod = relay.transform.PartitionGraph()(relay.transform.AnnotateTarget("acme")(model()))
        relay.build(mod, target="llvm")
    """
    finding, repro = found(tmp_path, write(tmp_path, MODEL, source))
    assert finding["operators"] == ["tanh"]
    assert "relay.ext.acme" in repro and "unrelated" not in repro


def test_wrong_values_against_numpy_through_an_exported_library(tmp_path):
    source = """
        from tvm.contrib import graph_executor

        class Swap(relay.ExprMutator):
            def visit_call(self, call):
                call = super().visit_call(call)
                return relay.negative(call.args[0]) if call.op.name == "abs" else call

        swap = relay.transform.function_pass(lambda f, mod, ctx: Swap().visit(f), opt_level=0, name="Swap")
        x = relay.var("x", shape=(2, 3))
        relay.build(swap(tvm.IRModule.from_expr(relay.exp(relay.abs(x)))), "llvm").export_library("model.so")
        runtime = graph_executor.GraphModule(tvm.runtime.load_module("model.so")["default"](tvm.cpu()))
        runtime.run(x=data)
        assert np.allclose(runtime.get_output(0).numpy(), np.exp(np.abs(data)), atol=1e-4)
    """
    finding, repro = found(tmp_path, write(tmp_path, VALUES, source))
    assert (finding["kind"], finding["operators"], finding["culprit"]) == ("mismatch", ["abs"], "Swap")
    assert "np.testing" in repro


@pytest.mark.parametrize("expected", ["np.sin(data)", "np.tanh(data.astype('float64')), rtol=1e-12"])
def test_a_wrong_expectation_or_tolerance_is_the_scripts_fault(tmp_path, expected):
    source = f"""
        mod = tvm.IRModule.from_expr(relay.tanh(relay.var("x", shape=(2, 3))))
        executable = relay.vm.compile(mod, "llvm")
        result = tvm.runtime.vm.VirtualMachine(executable, tvm.cpu()).run(data)
        np.testing.assert_allclose(result.numpy(), {expected})
    """
    assert_not_tvms_fault(tmp_path, write(tmp_path, VALUES, source), "expectation or tolerance")


def test_an_ill_typed_program_that_tvm_lets_through_is_the_scripts_fault(tmp_path):
    source = """
        dense = relay.nn.dense(relay.var("x", shape=(4, 5)), relay.var("w", shape=(3, 7)))
        lower(tvm.IRModule.from_expr(relay.exp(dense)))
    """
    unequal = "len({int(param.type_annotation.shape[-1]) for param in function.params}) > 1"
    fault = faulty().replace('holds(function, "tanh")', f'holds(function, "dense") and {unequal}')
    script = write(tmp_path, fault, source)
    assert_not_tvms_fault(tmp_path, script, "ill-typed", "(4, 5)", "(3, 7)")


def test_a_typo_is_the_scripts_fault(tmp_path):
    assert_not_tvms_fault(tmp_path, write(tmp_path, faulty("functon.body"), "lower(model())"), "functon")


def test_relay_text_and_then_its_own_reproducer(tmp_path):
    text = "def @main(%x: Tensor[(?, 2), float32]) { %0 = exp(%x); %1 = sin(%0); tanh(%1) }"
    (tmp_path / "model.rly").write_text(text)
    first, repro = found(tmp_path, "model.rly")
    assert first["operators"] == ["sin"]
    assert_refused(minimize(tmp_path, "out/repro.py"), 2, "the script itself")

    (tmp_path / "again.py").write_text(repro)
    assert found(tmp_path, "again.py")[0]["id"] == first["id"]


def test_a_script_with_no_graph_is_reduced_as_python(tmp_path):
    source = """
        ones = np.ones(3)
        mod = relay.transform.InferType()(model())

        class Broken(relay.ExprVisitor):
            def visit_call(self, call):
                relay.analysis.get_total_mac_number(call)
                relay.analysis.post_order_visit(None, print)

        Broken().visit(mod["main"])
    """
    _, repro = found(tmp_path, write(tmp_path, MODEL, source))
    assert "ones" not in repro


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.thorough)])
def test_a_signal_leaves_a_valid_report(tmp_path, stop):
    slow = f"__import__('time').sleep(0.5); {REFUSAL}"
    command = [
        BIN / "minimize",
        write(tmp_path, faulty(slow), "lower(model())"),
        "--out",
        "out",
        "--jobs",
        "1",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.strip() == "6 calls")
        assert (tmp_path / "out/repro.py").exists()
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert "stopped early" in (tmp_path / "out/report.md").read_text()
    alone = subprocess.run([sys.executable, "out/repro.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "no kernel for this" in alone.stderr


def test_time_bounds_a_script_that_never_gets_to_tvm(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(1000)\n")
    assert_refused(minimize(tmp_path, "slow.py", "--time", "3s"), 2, "--time")


def test_a_script_that_passes(tmp_path):
    (tmp_path / "fine.py").write_bytes("# coding: latin-1\nprint('é')\n".encode("latin-1"))
    assert_refused(minimize(tmp_path, "fine.py"), 3, "does not fail")
    assert not (tmp_path / "out").exists()


def test_a_result_can_be_replaced_after_its_writer_was_killed(tmp_path, monkeypatch):
    write_files(out := tmp_path / "out", {"finding.json": b'{"id": 0, "pattern": 0, "confirmed": 0}'})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("os.fsync", lambda _: sys.exit())
        write_files(out, {"repro.py": b""})
    assert len(list(out.iterdir())) == 2
    ResultFolder(out, tmp_path / "crash.py")
    (out / ".notes.txt.1.partial").touch()
    with pytest.raises(Refusal, match="holds other files"):
        ResultFolder(out, tmp_path / "crash.py")


def test_what_cannot_be_used_is_refused(tmp_path):
    assert_refused(minimize(tmp_path, "absent.py"), 2, "absent.py does not exist")
    (tmp_path / "model.bin").write_bytes(bytes(range(256)))
    assert_refused(minimize(tmp_path, "model.bin"), 2, "neither a Python script")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/repro.py").write_text("mine")
    assert_refused(minimize(tmp_path, write(tmp_path, "")), 2, "holds other files")
    assert (tmp_path / "out/repro.py").read_text() == "mine"
