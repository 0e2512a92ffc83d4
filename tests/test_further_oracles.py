"""Each oracle beyond the comparison of one run finds a fault that is planted for it, through the command."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzer.aiming import parse_aim
from generators.programs import Vocabulary, draw_program
from generators.spoiling import draw_flawed
from program.case import Config
from program.choices import Choices
from program.evaluator import evaluate
from program.flaws import flaw
from program.gradients import FIRST_ORDER, gradients
from tests.building import chain
from tests.campaigns import assert_fit_to_file, findings, fuzz_until, planted, seed_that_starts_with
from tests.commands import run

PRELUDE = """
import tvm
from tvm import relay

class Swap(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)
        return {replacement} if getattr(call.op, "name", "") == "cos" else call

def swapped(mod):
    mod = tvm.IRModule(mod.functions, mod.type_definitions)
    mod["main"] = relay.Function(mod["main"].params, Swap().visit(mod["main"].body))
    return mod
"""
AS_PASS = """
relay.transform.CanonicalizeOps = lambda: tvm.transform.module_pass(lambda mod, _: swapped(mod), 0, "Swap")
"""
ON_LOADING = """
load_json = tvm.ir.load_json
tvm.ir.load_json = lambda text: swapped(load_json(text))
"""
ON_EXPORT = """
import tvm
from tvm.contrib import graph_executor

load_module, set_input = tvm.runtime.load_module, graph_executor.GraphModule.set_input

def loading(path):
    zero = lambda self, key, value: set_input(self, key, 0 * tvm.nd.array(value).numpy())
    graph_executor.GraphModule.set_input = zero
    return load_module(path)

tvm.runtime.load_module = loading
"""
OVERWRITING = """
import tvm
from tvm import relay

run = tvm.runtime.vm.VirtualMachine.run
runs = []

def overwriting(self, *inputs):
    result = run(self, *inputs)
    runs.append(self)
    for each in inputs if runs.count(self) == 2 else ():
        if isinstance(each, tvm.nd.NDArray):
            each.copyfrom(each.numpy() + 1)
    return result

tvm.runtime.vm.VirtualMachine.run = overwriting
"""
WRONG_GRADIENT = """
from tvm import relay

relay.op.register_gradient("cos", lambda call, slope: [slope * relay.sin(call.args[0])], level=99)
"""
COS = ["--ops", "cos", "--dtypes", "float32", "--opt-levels", "1", "--no-guidance"]


def seed_of_unusual_start(ops, executor, option):
    """Some features come once in a hundred programs. This seed has its feature in the first, a small one."""
    name, _, value = option.removeprefix("--").partition("=")
    chosen = {"passes": ("none",), "features": ("none",), name: (value,)}
    aim = parse_aim(ops, dtypes=["float32"], executors=[executor], opt_levels=["1"], **chosen)
    aim = replace(aim, differentiable=("cos",) * (value == "gradients"))
    return seed_that_starts_with(aim, lambda case: case.config.extras and case.program.operators == ops)


@pytest.mark.parametrize(
    ("source", "executor", "aim", "title"),
    [
        pytest.param(
            PRELUDE.format(replacement='relay.cast(call, "float64")') + AS_PASS,
            *("graph", "--passes=CanonicalizeOps", "CanonicalizeOps: cos changes its type"),
            id="type",
        ),
        pytest.param(
            PRELUDE.format(replacement="relay.sin(call.args[0])") + ON_LOADING,
            *("graph", "--passes=SaveAndLoad", "SaveAndLoad: cos gives wrong values"),
            id="round trip",
        ),
        pytest.param(
            ON_EXPORT, "graph", "--features=export", "exported and reloaded, gives wrong values", id="export"
        ),
        pytest.param(OVERWRITING, "vm", "--features=twice", "overwrites its input", id="inputs"),
        pytest.param(
            WRONG_GRADIENT, "graph", "--features=gradients", "cos has a wrong gradient", id="gradient"
        ),
    ],
)
def test_a_silent_fault_is_found_and_its_reproducer_passes_on_stock_tvm(
    tmp_path, source, executor, aim, title
):
    python, out = planted(tmp_path, source), tmp_path / "out"
    seed = seed_of_unusual_start(["cos"], executor, aim)
    fuzz_until(out, *COS, "--python", python, "--executors", executor, aim, "--seed", seed, titled=title)
    finding = next(each for each in findings(out) if title in each["title"])
    assert finding["kind"] == "mismatch"
    assert len(finding["operators"]) <= 1
    assert_fit_to_file(out, finding, python)
    assert run("python", out / "findings" / finding["id"] / "repro.py").returncode == 0


def test_an_ill_typed_call_that_is_built_is_reported(tmp_path):
    seed = seed_of_unusual_start(["argsort"], "graph", "--features=ill-typed")
    aim = [*COS, "--ops", "argsort", "--executors", "graph", "--features", "ill-typed", "--seed", seed]
    fuzz_until(tmp_path, *aim, titled="an axis is out of range")
    finding = next(each for each in findings(tmp_path) if each["kind"] == "accepts-invalid")
    assert finding["operators"] == ["argsort"]
    assert "except Exception" in assert_fit_to_file(tmp_path, finding)


def test_finite_differences_give_the_slope_except_at_a_kink():
    case = chain([-2, 0, 3], "float32", "nn.relu", "sin", config=Config(steps=(FIRST_ORDER,)))
    (slope,) = gradients(case, evaluate(case))
    np.testing.assert_allclose(slope.array[[0, 2]], [0, np.cos(3)], atol=1e-5)
    assert slope.radius[1] == np.inf
    assert slope.radius[2] < 2e-3


def test_no_drawn_program_has_a_flaw_and_every_spoiled_one_has_no_meaning():
    for number in range(400):
        assert not flaw(draw_program(Choices.seeded(number), Vocabulary(max_calls=1)).program)
    for number in range(40):
        assert not evaluate(draw_flawed(Choices.seeded(number), Vocabulary())).is_defined
