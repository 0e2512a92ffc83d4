"""`minimize` on ways of writing a script that capture has to see through."""

import re

import pytest

from harness.capture import record_script
from harness.client import Worker
from harness.scratch import Invocation
from minimizer.capture.cases import Replays
from minimizer.capture.replay import replay_failure
from minimizer.examiner import Examiner
from tests.test_minimize import MODEL, faulty, found, write

GENERATOR = """
    from tvm.relay.dataflow_pattern import is_op, wildcard
    from tvm.relay.op.contrib.register import get_pattern_table, register_pattern_table

    @register_pattern_table("acme")
    def patterns():
        return [("acme.magnitude", is_op("abs")(is_op("tanh")(wildcard())))]

    @tvm.register_func("relay.ext.acme")
    def generate(function):
        callee = function.body.op
        return {}[callee.name if isinstance(callee, tvm.ir.Op) else callee.attrs["Composite"]]

    mod = relay.transform.MergeComposite(get_pattern_table("acme"))(model())
    mod = relay.transform.PartitionGraph()(relay.transform.AnnotateTarget("acme")(mod))
"""


def test_a_registered_pattern_table_is_replayed(tmp_path):
    finding, repro = found(tmp_path, write(tmp_path, MODEL, GENERATOR, 'relay.build(mod, "llvm")'))
    assert finding["operators"] == ["tanh", "abs"]
    assert "register_pattern_table" in repro and "MergeComposite" in repro
    assert finding["culprit"] is None
    assert "raised in the script's own generate" in (tmp_path / "out/report.md").read_text()


@pytest.mark.thorough
def test_a_code_generator_gets_no_call_that_its_patterns_would_not_give_it(tmp_path):
    reloaded = 'relay.build(tvm.ir.load_json(tvm.ir.save_json(mod)), "llvm")'
    finding, repro = found(tmp_path, write(tmp_path, MODEL, GENERATOR, reloaded))
    assert finding["operators"] == ["tanh", "abs"]
    assert '"Composite", "acme.magnitude"' in repro


@pytest.mark.thorough
def test_a_recursive_function_that_was_never_type_checked(tmp_path):
    source = """
        mod, loop, x = tvm.IRModule(), relay.GlobalVar("loop"), relay.var("x", shape=())
        body = relay.If(relay.less(x, relay.const(1.0)), x, loop(relay.tanh(x)))
        mod[loop] = relay.Function([x], body, relay.TensorType((), "float32"))
        y = relay.var("y", shape=())
        mod["main"] = relay.Function([y], relay.exp(loop(y)))
        lower(mod)
    """
    finding, _ = found(tmp_path, write(tmp_path, faulty(), source))
    assert (finding["operators"], finding["culprit"]) == (["tanh"], "lower")


@pytest.mark.thorough
def test_a_script_with_no_graph_that_wraps_tvms_error_in_its_own(tmp_path):
    source = """
        from tvm import te

        unrelated = np.ones(3)
        a = te.placeholder((4,), "float16", name=f"secret{len(unrelated)}")
        b = te.compute((4,), lambda i: te.acosh(a[i]))
        try:
            tvm.build(te.create_schedule(b.op), [a, b], "llvm")
        except tvm.TVMError as error:
            raise RuntimeError("no kernel for the board") from error
    """
    finding, repro = found(tmp_path, write(tmp_path, source))
    assert "acosh" in finding["title"]
    assert not re.search("unrelated|board|secret", repro)


@pytest.mark.thorough
def test_a_pass_that_reads_self_and_parsed_options(tmp_path):
    source = """
        import argparse

        parser = argparse.ArgumentParser()
        parser.add_argument("--banned")
        parser.add_argument("--log", default="/home/secret/log")
        options = parser.parse_args()

        class Backend:
            def __init__(self):
                self.message = "no kernel"

            def check(self, function, mod, ctx):
                if options.banned + "(" in function.astext():
                    raise RuntimeError(self.message)
                return function

            def compile_model(self):
                relay.transform.function_pass(self.check, opt_level=0)(model())

        Backend().compile_model()
    """
    finding, repro = found(tmp_path, write(tmp_path, MODEL, source), "--", "--banned", "tanh")
    assert (finding["operators"], finding["culprit"]) == (["tanh"], "check")
    assert not re.search("secret|compile_model|parse_args", repro)


@pytest.mark.thorough
def test_a_vendors_names_may_be_those_of_the_reproducer(tmp_path):
    source = """
        x = ["tanh("]

        @relay.transform.function_pass(opt_level=0)
        def mod(function, module, ctx):
            assert x[0] not in function.astext(), "no kernel"
            return function

        mod(model())
    """
    finding, repro = found(tmp_path, write(tmp_path, MODEL, source))
    assert finding["operators"] == ["tanh"] and "mod = mod_(mod)" in repro


def test_a_failure_that_depends_on_the_hash_seed_is_replayed(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    fault = 'assert "PYTHONHASHSEED" not in __import__("os").environ'
    script = write(tmp_path, faulty(fault), 'import os\nos.environ["PYTHONHASHSEED"] = "1"\nlower(model())')
    with Worker() as worker:
        recording = record_script(worker, Invocation(tmp_path / script))
        captured = replay_failure(recording, Replays(tmp_path / script, Examiner([worker])))
        fresh = worker.run_fresh(["-c", "import os; print(os.environ['PYTHONHASHSEED'])"], tmp_path)
    assert fresh.log.strip() == "random"
    assert captured.is_flaky and "tanh" in captured.case.program.operators


@pytest.mark.thorough
def test_an_operator_gets_no_dtype_that_means_nothing_to_it(tmp_path):
    source = """
        ranks = relay.invert_permutation(relay.var("order", shape=(3,), dtype="int64"))
        relay.build(tvm.IRModule.from_expr(ranks), "llvm")
    """
    _, repro = found(tmp_path, write(tmp_path, source))
    assert "float" not in repro
