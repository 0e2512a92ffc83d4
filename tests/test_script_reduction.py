"""The faults are planted, by a module that spoils `tvm.build`, so the tests hold on any TVM."""

import ast
import contextlib
import math
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

from harness.client import OutOfTime, Worker, WorkerSettings
from harness.outcome import Outcome, Status
from harness.scratch import Hook, Invocation, run_script
from minimizer.script.account import _calls, _subject, lines_of_code
from minimizer.script.draft import Draft
from minimizer.script.expressions import drop_arguments
from minimizer.script.investigation import NotAboutTvm, ScriptInvestigation
from minimizer.script.layout import render
from minimizer.script.symptom import symptom_of

# A fault strikes beneath TVM's own `lower`, as a real one would.
FAULTS = """
import ctypes, os, time
import tvm

def plant(trigger, fault):
    build, lower = tvm.build, tvm.driver.build_module.ffi.lower_schedule

    def lowering(*arguments):
        module = lower(*arguments)
        if trigger in str(module):
            fault()
        return module

    def building(schedule, arguments, *rest, **options):
        kernel = build(schedule, arguments, *rest, **options)
        return (lambda *arrays: None) if trigger in str(tvm.lower(schedule, arguments)) else kernel

    if fault:
        tvm.driver.build_module.ffi.lower_schedule = lowering
    else:
        tvm.build = building

def error():
    raise tvm.TVMError("planted fault")

def flaky():
    if os.urandom(1)[0] % 2:
        error()

def crash():
    ctypes.string_at(0)

def hang():
    time.sleep(1000)

def memory():
    return [b"x" * (1 << 20) + os.urandom(1) for _ in range(4000)]

idle_kernel = None
"""

PIPELINE = """
    import tvm
    from tvm import te, topi

    salaries = te.placeholder((8, 16), name="salaries")
    taxed = topi.nn.relu(topi.exp(salaries) + 1)
    squashed = topi.tanh(taxed)
    total = topi.sum(squashed, axis=1)
    plan = te.create_schedule(total.op)
    plan[taxed].parallel(taxed.op.axis[0])
    print(tvm.lower(plan, [salaries, total]))
"""

COMPARISON = """
    import numpy as np
    import tvm
    from tvm import te

    SIZE = 64
    left = te.placeholder((SIZE,), name="left")
    right = te.compute((SIZE,), lambda i: te.tanh(left[i]) + 2, name="right")
    plan = te.create_schedule(right.op)
    {steps}
    kernel = tvm.build(plan, [left, right], "llvm")
    noise = np.random.rand(3)
    values = np.random.rand(SIZE).astype("float32")
    result = tvm.nd.array(np.zeros(SIZE, "float32"))
    kernel(tvm.nd.array(values), result)
    print("done", noise)
    wanted = np.tanh(values)
    wanted += 2
    {check}
"""


@pytest.fixture
def planted(tmp_path_factory, monkeypatch):
    """Starts a worker whose TVM has the fault wherever the lowered code holds the trigger."""
    folder = tmp_path_factory.mktemp("site")
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it would win over the worker's own
    started = []

    def start(trigger, fault, **settings):
        (folder / "sitecustomize.py").write_text(f"{FAULTS}\nplant({trigger!r}, {fault})\n")
        started.append(Worker(WorkerSettings(environment={"PYTHONPATH": str(folder)}, **settings)))
        return started[-1]

    yield start
    for each in started:
        each.close()


def investigate(worker, folder, text, *arguments, test=None, **options):
    (folder / "test_job.py").write_text(textwrap.dedent(text))
    invocation = Invocation(Path("test_job.py"), arguments, test, folder)
    runs = (run_script(worker, invocation, fresh=False).outcome for _ in range(options.get("tries", 1)))
    outcome = next(each for each in runs if each.status is not Status.OK)
    return ScriptInvestigation([worker], invocation, outcome, **options)


def minimized(worker, folder, text, *arguments, **options):
    investigation = investigate(worker, folder, text, *arguments, **options)
    investigation.reduce()
    assert not investigation.report().confirmed
    assert investigation.confirm()
    return investigation.report()


def assert_passes_on_a_sound_tvm(worker, report, folder):
    for name, content in report.reproducer.files().items():
        (folder / name).write_bytes(content)
    outcome = run_script(worker, Invocation(Path("repro.py"), folder=folder), fresh=False).outcome
    assert outcome.status is Status.OK, report.reproducer.source + outcome.log


@pytest.mark.parametrize(
    ("fault", "kind", "settings"),
    [
        ("error", "error", {}),
        ("crash", "crash", {}),
        pytest.param("hang", "hang", {"timeout": 2}, marks=pytest.mark.thorough),
        ("memory", "memory", {"memory": 450 << 20}),
    ],
)
def test_each_kind_of_failure_comes_down_to_its_operator(planted, worker, tmp_path, fault, kind, settings):
    report = minimized(planted("tanh(", fault, **settings), tmp_path, PIPELINE)
    assert (report.kind, report.operators) == (kind, ("tanh",))
    assert "salaries" not in report.markdown() and "parallel" not in report.reproducer.source
    assert_passes_on_a_sound_tvm(worker, report, tmp_path)


def test_a_flaky_failure_is_retried(planted, tmp_path):
    report = minimized(planted("tanh(", "flaky"), tmp_path, PIPELINE, tries=20)
    assert report.flaky and report.operators == ("tanh",)


def test_a_project_becomes_one_short_file(planted, worker, tmp_path):
    (tmp_path / "acme.py").write_text(
        textwrap.dedent("""
        from tvm import topi

        class Stack:
            def __init__(self, names):
                self.names = names

            def apply(self, tensor):
                for name in self.names:
                    tensor = {"exp": topi.exp, "tanh": topi.tanh}[name](tensor)
                return tensor
        """)
    )
    (tmp_path / "layers.json").write_text('["exp", "tanh", "exp"]')
    text = f"""
        import argparse, json, os
        import tvm
        from tvm import te
        import acme

        def main():
            parser = argparse.ArgumentParser()
            parser.add_argument("--rows", type=int)
            rows = parser.parse_args().rows
            with open("{tmp_path}/layers.json") as file:
                stack = acme.Stack(json.load(file))
            os.remove("{tmp_path}/layers.json")
            source = te.placeholder((rows, 4))
            result = stack.apply(source)
            tvm.lower(te.create_schedule(result.op), [source] + [result])

        if __name__ == "__main__":
            main()
    """
    report = minimized(planted("tanh(", "error"), tmp_path, text, "--rows", "12")
    source = report.reproducer.source
    assert (report.operators, report.requires) == (("tanh",), ()), source
    assert lines_of_code(source) <= 6, source
    assert str(tmp_path) not in report.markdown() and (tmp_path / "layers.json").exists()
    assert_passes_on_a_sound_tvm(worker, report, tmp_path)


def test_a_pytest_file_needs_no_pytest_afterwards(planted, tmp_path):
    text = """
        import pytest, tvm
        from tvm import te, topi

        @pytest.fixture
        def source():
            yield te.placeholder((4, 4))

        class TestLayers:
            @pytest.mark.parametrize("layer", [topi.exp, topi.tanh])
            def test_lowers(self, source, layer):
                result = layer(source + 1)
                tvm.lower(te.create_schedule(result.op), [source, result])
    """
    report = minimized(planted("tanh(", "error"), tmp_path, text, test="")
    assert (report.operators, report.requires) == (("tanh",), ())
    assert lines_of_code(report.reproducer.source) <= 6


def test_tvmscript_loses_statements(planted, tmp_path):
    text = """
        import tvm
        from tvm.script import tir as T

        @T.prim_func
        def payroll(wages: T.Buffer((8,), "float32"), net: T.Buffer((8,), "float32")):
            for i in range(8):
                net[i] = T.exp(wages[i])
            for i in T.vectorized(8):
                for j in T.vectorized(8):
                    net[i] = net[i] + wages[j]

        tvm.build(payroll, target="llvm")
    """
    report = minimized(planted("nothing", "error"), tmp_path, text)
    assert "T.exp" not in report.reproducer.source and "wages" not in report.reproducer.source


@pytest.mark.parametrize(
    ("trigger", "steps", "check"),
    [
        ("tanh(", "", "np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-4)"),
        pytest.param(
            "tanh(",
            "",
            "if abs(result.numpy() - wanted).max() > 1e-3: raise SystemExit(1)",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            "T.parallel",
            "outer, inner = plan[right].split(right.op.axis[0], 4); plan[right].parallel(outer)",
            "assert np.allclose(result.numpy(), wanted, rtol=1e-4)",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_a_comparison_stays_honest(planted, worker, tmp_path, trigger, steps, check):
    """The kernel does nothing, so cutting its call would change no value."""
    report = minimized(planted(trigger, "idle_kernel"), tmp_path, COMPARISON.format(steps=steps, check=check))
    assert report.kind == "mismatch" and "print" not in report.reproducer.source
    assert ("without its schedule steps" in report.markdown()) == bool(steps)
    assert_passes_on_a_sound_tvm(worker, report, tmp_path)


def test_a_missing_error_keeps_what_should_raise_it(worker, tmp_path):
    text = """
        import pytest
        from tvm import te

        print("checking")
        with pytest.raises(ValueError):
            te.placeholder((2,))
    """
    source = minimized(worker, tmp_path, text).reproducer.source
    assert "te.placeholder" in source and "print" not in source


def test_data_that_matters_is_attached(planted, worker, tmp_path):
    values = np.random.default_rng(0).random(300).astype("float32")
    np.savez(tmp_path / "private.npz", wages=values)
    text = COMPARISON.format(steps="", check="np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-4)")
    text = text.replace("64", "300").replace("np.random.rand(SIZE)", "np.load('private.npz')['wages']")
    report = minimized(planted("tanh(", "idle_kernel"), tmp_path, text)
    [attached] = report.reproducer.arrays.values()
    assert np.array_equal(attached, values) and "private" not in report.markdown()
    assert_passes_on_a_sound_tvm(worker, report, tmp_path)


@pytest.mark.parametrize("failure", ["assert sum(range(3)) == 4", "while True: pass"])
def test_a_failure_without_tvm_is_said_to_be_one(planted, tmp_path, failure):
    text = f"from tvm import te\nte.placeholder((2,))\n{failure}"
    with pytest.raises(NotAboutTvm):
        investigate(planted("nothing", "error", timeout=1), tmp_path, text).reduce()


@pytest.mark.parametrize("interruption", [OutOfTime, KeyboardInterrupt])
def test_an_interruption_leaves_a_valid_report(planted, tmp_path, interruption):
    faulty, sizes = planted("tanh(", "error"), []

    def interrupt(size):
        sizes.append(size)
        if size < sizes[0]:
            if interruption is KeyboardInterrupt:
                raise KeyboardInterrupt
            faulty.deadline = time.monotonic()

    investigation = investigate(faulty, tmp_path, PIPELINE, on_improved=interrupt)
    with pytest.raises(interruption):
        investigation.reduce()
    assert lines_of_code(investigation.report().reproducer.source) == sizes[-1] < sizes[0]
    faulty.deadline = math.inf
    assert investigation.confirm()


def test_layout_keeps_the_meaning_of_text_and_long_lines():
    texts = ", ".join(map(repr, ['a "b"', "x\ny\nz", "it's", "c\\n\n\n"]))
    source = f"f({texts})\ng(lambda i, j: i, {', '.join(['argument'] * 30)})"
    printed = render(ast.parse(source))
    assert ast.dump(ast.parse(printed)) == ast.dump(ast.parse(source))
    assert '"""x\ny\nz"""' in printed and max(map(len, printed.splitlines())) <= 110


def test_a_dtype_of_indices_is_never_dropped():
    source = "f(a, 'int64')\ng(a, dtype=np.int32)\nh(a, dtype='float16')"
    [candidate] = drop_arguments(Draft(source, (), observe=None))
    assert ast.unparse(candidate).endswith("f(a, 'int64')\ng(a, dtype=np.int32)\nh(a)")


def test_a_crash_resembles_itself_without_its_native_stack():
    def crash(signal, *stack):
        return symptom_of(Outcome(Status.SIGNAL, signal=signal, stack=stack), "tvm")

    in_relation = crash("SIGSEGV", "tvm::relay::TakeRel(int)")
    assert in_relation.signature.is_untyped_operand
    assert in_relation.resembles(crash("SIGSEGV")) and crash("SIGSEGV").resembles(in_relation)
    assert not in_relation.resembles(crash("SIGABRT"))


@pytest.mark.parametrize(
    ("source", "operators", "subject"),
    [
        (
            "relax.transform.LiftTransformParams()(mod)",
            ("relax.square",),
            "relax.square with LiftTransformParams",
        ),
        ("relay.transform.FuseOps()(relay.transform.InferType()(mod))", ("exp",), "exp with FuseOps"),
        ("relay.build(relay.transform.Inline()(mod))", (), "relay.build with Inline"),
        ("relay.transform.Inline()(mod)", (), "relay.transform.Inline"),
    ],
)
def test_a_title_names_the_passes_that_the_script_still_needs(source, operators, subject):
    tree = ast.parse(f"from tvm import relax, relay\n{source}")
    assert _subject(tree, _calls(tree), operators) == subject


def test_an_impure_function_stays_so():
    draft = Draft("builder.function('main', pure=False, private=True)", [], None)
    assert {ast.unparse(tree) for tree in drop_arguments(draft)} == {"builder.function('main', pure=False)"}


def test_sizes_in_relax_give_way_only_to_integers(relax_python, tmp_path):
    source = """
        from tvm import relax
        rows = relax.Var("rows", relax.TensorType((2,), "float32"))
        counts = relax.Var("counts", relax.TensorType((2,), "int64"))
        __probe__(0, rows), __probe__(1, counts)
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(source))
    invocation, hook = Invocation(Path("job.py"), folder=tmp_path), Hook("observer", {"whole": []})
    with contextlib.closing(Worker(WorkerSettings(python=str(relax_python)))) as worker:
        run = run_script(worker, invocation, fresh=False, hook=hook)
    assert [kind for _, kind, _, _ in run.recorded("value")] == ["Var", "Var of integers"]
