import os
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from harness.client import OutOfTime, Worker, WorkerSettings
from harness.outcome import Outcome, Status
from oracles.signature import sign
from oracles.values import Reference
from program.case import EXECUTORS, OPT_LEVELS, Case, Config
from program.editing import Editor
from program.evaluator import evaluate, plain
from program.script import Phase
from tests.building import Builder, chain
from tests.commands import assert_refused, run


def execute(worker, source, **options):
    return worker.execute([("run", source)], **options)


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize("level", OPT_LEVELS)
def test_each_config_gives_the_right_values(worker, executor, level):
    builder = Builder()
    case = builder.case(builder.call("subtract", builder.input([5, 7]), builder.input([1, 2])))
    bound = tuple(case.inputs)[level % 2 :][:level]
    bound = bound[:1] if executor == "aot" else bound  # it crashes on a module that is all constant
    outcome = worker.run(case, Config(executor, level, bound, required=("ToANormalForm",)))
    np.testing.assert_array_equal(outcome.result, np.array([4, 5], "float32"), strict=True)


@pytest.mark.parametrize(
    ("source", "status", "signal"),
    [
        ("import ctypes; ctypes.string_at(0)", Status.SIGNAL, "SIGSEGV"),
        ("os.abort()", Status.SIGNAL, "SIGABRT"),
        ("raise ValueError", Status.ERROR, ""),
        ("while True: pass", Status.TIMEOUT, ""),
        ("import threading; threading.Event().wait()", Status.TIMEOUT, ""),
        ("os.kill(os.getpid(), 9)", Status.KILLED, ""),
        ("os.kill(os.getppid(), 9); import time; time.sleep(9)", Status.KILLED, ""),
    ],
)
def test_a_bad_end_is_an_outcome_and_the_worker_goes_on(worker, source, status, signal):
    outcome = execute(worker, source, timeout=1)
    assert (outcome.status, outcome.signal) == (status, signal)
    assert execute(worker, "result = tvm.nd.array(np.ones(1))").result == [1]


def test_a_runaway_allocation_is_stopped():
    with Worker(WorkerSettings(memory=500 << 20)) as worker:
        assert execute(worker, "kept = [np.ones(10**6) for _ in range(500)]").status is Status.MEMORY


def test_a_stack_overflow_has_native_frames(worker):
    source = "x = relay.var('x')\nfor _ in range(100000): x = relay.Tuple([x])\ntvm.ir.save_json(x)"
    outcome = execute(worker, source)
    assert outcome.signal == "SIGSEGV"
    assert any("NodeIndexer" in frame for frame in outcome.stack)


def test_a_stopped_child_is_not_hanging(worker):
    source = "os.system(f'(sleep 1.5; kill -CONT {os.getpid()}) & kill -STOP {os.getpid()}')"
    assert execute(worker, source, timeout=0.7).status is Status.OK


def test_the_deadline_ends_a_task():
    with Worker() as worker:
        assert worker.build.version
        worker.deadline = time.monotonic() + 0.3
        with pytest.raises(OutOfTime):
            execute(worker, "while True: pass")


def test_parallel_kernels_run_in_one_child_after_another():
    case = chain(np.ones((64, 64)), "float32", "exp")
    with Worker(WorkerSettings(timeout=20, environment={"TVM_NUM_THREADS": "4"})) as worker:
        assert [worker.run(case, Config()).status for _ in range(2)] == [Status.OK] * 2


LANGUAGE = """
mod = tvm.relay.fromtext('''
#[version = "0.0.5"]
type Seq[A] { Link(A, Seq[A]), End }
def @fold[A, B](%f: fn (A, B) -> A, %start: A, %items: Seq[B]) -> A {
  match (%items) { Link(%head, %rest) => @fold(%f, %f(%start, %head), %rest), End => %start }
}
def @main(%x: float32) {
  let %calls = ref(0f);
  let %step = fn (%total: float32, %item: float32) {
    ref_write(%calls, add(ref_read(%calls), 1f));
    if (greater(%item, %x)) { add(%total, %item) } else { %total }
  };
  let %sum = @fold(%step, 0f, Link(1f, Link(5f, Link(7f, End))));
  (%sum, ref_read(%calls))
}
''')
"""


def test_the_whole_language_is_lifted_printed_and_evaluated(worker):
    lifted = Case(execute(worker, LANGUAGE, lift="all").module, {"x": np.array(2, "float32")})
    case = replace(Editor(lifted).finish(), configs=(Config("debug"),))
    assert plain(evaluate(case).result) == (12, 3)
    outcome = worker.run(case, case.config)
    assert outcome.result == (12, 3), outcome.log
    assert Reference(case).compare(case.config, outcome.result) is None


def test_doctor_says_what_it_found_through_a_chatty_wrapper_and_beside_a_users_own_modules(tmp_path):
    for name in ("program", "corpus", "wire", "server"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    wrapper = tmp_path / "my python"
    wrapper.write_text(f'#!/bin/sh\nprintf "activating..."\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    result = run("relayfuzz", "doctor", env={"PYTHONPATH": str(tmp_path), "RELAYFUZZ_PYTHON": str(wrapper)})
    assert result.returncode == 0, result.stderr
    assert "my python" in result.stdout
    assert result.stdout.startswith("TVM 0.19.0 (commit c4dc0c2) at /")
    assert result.stdout.count("works") == len(EXECUTORS) + 1  # and export
    assert "build lacks" not in result.stdout


def test_doctor_names_what_is_wrong(tmp_path):
    assert_refused(run("relayfuzz", "doctor", "--python", tmp_path / "absent"), 4, "absent", "--python")
    assert run("python", "-m", "venv", "--without-pip", tmp_path / "bare").returncode == 0
    assert_refused(run("relayfuzz", "doctor", "--python", tmp_path / "bare/bin/python"), 4, "has no TVM")
    os.makedirs(tmp_path / "new/tvm")
    (tmp_path / "new/tvm/__init__.py").touch()
    assert_refused(run("relayfuzz", "doctor", env={"PYTHONPATH": str(tmp_path / "new")}), 4, "has no Relay")


def test_memory_that_is_never_written_holds_no_earlier_result(worker):
    source = 'tvm.nd.array(np.ones(4096, "uint8"))\nresult = tvm.nd.empty((4096,), "uint8")'
    assert set(worker.execute([(Phase.RUN, source)], poison=True).result.tolist()) == {0x5A}


def test_a_traceback_longer_than_the_log_s_tail_is_kept_whole(worker):
    log = worker.execute([(Phase.RUN, 'print("noise" * 99999)\nraise ValueError("deep " * 99999)')]).log
    assert log.startswith("Traceback") and "noise" not in log
    assert sign(Outcome(Status.ERROR, Phase.RUN, log)).check.startswith("ValueError: deep")
