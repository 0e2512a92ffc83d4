"""What capture records, and how a vendor's code is cut out of a script."""

import textwrap
from dataclasses import replace

import numpy as np

from harness.capture import Context, HandOver, Origin, Site, record_script
from harness.outcome import Status
from harness.scratch import Invocation
from minimizer.capture.cases import configured
from minimizer.capture.preamble import Preamble, requirements
from minimizer.reductions.slowness import keep_operators
from minimizer.subject import Subject
from oracles.values import beyond_rounding, differences
from program.case import Config
from program.editing import Editor
from program.ir import Kind, Node
from program.operators.spec import literal


def recorded(worker, folder, source):
    imports = "import numpy as np\nimport tvm\nfrom tvm import relay\n"
    (folder / "script.py").write_text(imports + textwrap.dedent(source))
    return record_script(worker, Invocation(folder / "script.py"))


def test_a_crash_in_type_inference_is_recorded_although_that_is_not_written_ahead(worker, tmp_path):
    source = """
        import ctypes
        relay.op.op.register("acme.op")
        operator = relay.op.get("acme.op")
        operator.set_num_inputs(1)
        operator.add_type_rel("Acme", lambda types, attrs: ctypes.string_at(0))
        x = relay.var("x", shape=(2,))
        for _ in range(500):
            relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(x)))
        relay.transform.InferType()(tvm.IRModule.from_expr(relay.Call(operator, [x])))
    """
    recording = recorded(worker, tmp_path, source)
    assert recording.outcome.status is Status.SIGNAL
    assert [origin.module.operators for origin in recording.failing.origins] == [["acme.op"]]


def test_a_run_is_traced_back_to_the_earliest_module(worker, tmp_path):
    source = """
        x, w = relay.var("x", shape=(2,)), relay.var("w", shape=(2,))
        mod = tvm.IRModule.from_expr(relay.Function([x, w], relay.exp(x) * w))
        with tvm.transform.PassContext(opt_level=1):
            skipped = relay.transform.FastMath()
            mod = tvm.transform.Sequential([relay.transform.DeadCodeElimination(True), skipped])(mod)
        with tvm.transform.PassContext(opt_level=3, config={"relay.FuseOps.max_depth": 1}):
            graph, lib, params = relay.build(mod, tvm.target.Target("llvm"), params={"w": np.ones(2, "f")})
        runtime = tvm.contrib.graph_executor.create(graph, lib, tvm.cpu())
        runtime.set_input(x=np.zeros(2, "f"), **params)
        runtime.run()
        np.testing.assert_allclose(runtime.get_output(0).numpy(), [5, 5], atol=0.5)
    """
    recording = recorded(worker, tmp_path, source)
    (run,) = recording.runs
    assert recording.check.tolerance == (1e-7, 0.5)
    assert [step.source for step in run.origins[0].steps] == ["relay.transform.DeadCodeElimination(True)"]
    assert (run.executor, run.target, run.context.opt_level) == ("graph", "llvm", 3)
    assert run.context.options == {"relay.FuseOps.max_depth": "1"}
    assert (list(run.params), list(run.inputs), run.outputs[0].tolist()) == (["w"], ["x"], [1, 1])


def test_a_preamble_has_the_definitions_that_a_pass_needs_and_no_others(tmp_path):
    source = """\
        import acme.rules, json
        import onnx
        TABLE = {}
        TABLE["exp"] = 1
        mod = onnx.load("model.onnx")
        def cost(mod):
            return TABLE[mod] + acme.rules.BASE
        def main(limit):
            unused = json.loads("1")
            class Lower:
                def run(self, mod):
                    return cost(mod) < limit
            Lower(2)(mod)
    """
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    preamble = Preamble(script)
    site = Site(str(script), 13, "__main__", "", "Lower", "2", {"limit": "7", "unused": "1"})
    assert preamble.pass_made_at(site) == "Lower(2)"
    assert requirements(preamble.source) == ("acme",)
    defined = {}
    exec(preamble.source.replace("import acme.rules", ""), defined)
    assert set(defined) - {"__builtins__"} == {"TABLE", "cost", "limit", "Lower"}
    assert (defined["TABLE"], defined["limit"]) == ({"exp": 1}, 7)


def test_another_configs_result_allows_for_rounding_whatever_the_tolerance():
    baseline = np.array([100, 1e-6], "float32")
    allowed = beyond_rounding(baseline, Editor().finish())
    assert not any(differences(allowed, baseline + np.float32(1e-4)))
    assert any(differences(allowed, baseline + np.float32(0.1)))


def test_a_slow_case_keeps_every_repeat_of_the_operators_that_make_it_slow():
    editor = Editor()
    editor.result = editor.add_value(np.ones(2, "float32"), constant=False)
    for name in ("exp", "tanh", "tanh", "tanh", "abs"):
        editor.result = editor.add(Node(Kind.CALL, (editor.result,), name, type=editor.nodes[-1].type))
    candidates = keep_operators(
        Subject(replace(editor.finish(), configs=(Config(),))), ["tanh", "tanh", "abs"]
    )
    assert [case.program.operators for case in candidates] == [["tanh"] * 3, ["tanh"] * 3 + ["abs"]]


def test_an_option_that_is_no_literal_is_replayed_as_source(tmp_path):
    options = {"depth": "2", "vendor": '{"target": tvm.target.Target("llvm")}'}
    hand_over = HandOver((), Context(2, (), (), options), "graph", "llvm", None, (), ())
    config = configured(hand_over, Origin(None, ()), Preamble(tmp_path / "script.py"))
    assert {name: literal(value) for name, value in config.options} == options
