"""Other targets and drawn schedules: they run, their faults are found, and their refusals are no faults."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planted import make_planted, read_faults
from fuzzer.aiming import parse_aim
from fuzzer.exploring import explore
from generators.aim import Aim
from generators.cases import numbered_case
from harness.client import Worker, WorkerSettings
from harness.devices import support
from harness.outcome import Outcome, Status
from harness.self_test import simplest_case
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from minimizer.wording import actual_behavior
from oracles.cause import Cause
from oracles.duplicates import explains
from oracles.signature import Signature
from oracles.trigger import Trigger
from oracles.verdict import Failure
from program.case import Config, Move, Schedule
from program.passes import is_legal
from program.schedules import EVOLVE, PRIMITIVES, SOURCES, primitives_for
from program.serial import from_plain, to_plain
from program.targets import AARCH64, CLANG, PYOPENCL, SANITIZERS, kind_of, option_of, plainer_targets
from tests.building import Builder, chain
from tests.campaigns import assert_fit_to_file, findings, fuzz_until, seed_that_starts_with
from tests.commands import assert_refused, run

pytestmark = pytest.mark.xdist_group("targets")
needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="clang is not installed")

MALI = "opencl -device=mali"
ON_POCL = Config(target=MALI, tools=(PYOPENCL,))
SIX_LANES = """\
import tvm
from tvm import te

A = te.placeholder((48,), name="A")
unused = te.compute((48,), lambda i: A[i] * 2)
B = te.compute((48,), lambda i: A[i])
s = te.create_schedule(B.op)
outer, inner = s[B].split(B.op.axis[0], 6)
s[B].bind(outer, te.thread_axis("threadIdx.x"))
s[B].vectorize(inner)
tvm.build(s, [A, B], "opencl")(tvm.nd.empty((48,), device=tvm.opencl()), None)
"""


@pytest.fixture(scope="module")
def pocl(worker):
    if problem := support(worker, MALI).cannot_run:
        pytest.skip(f"OpenCL does not run here: {problem}")


@pytest.fixture(scope="module")
def planted_python(tmp_path_factory):
    faults = read_faults([Path(__file__).parents[1] / "benchmarks" / "device_faults.toml"])
    return make_planted(tmp_path_factory.mktemp("planted"), faults)


@pytest.fixture(scope="module")
def planted_worker(planted_python):
    with Worker(WorkerSettings(str(planted_python))) as started:
        yield started


def dense(config, then=()):
    builder, rng = Builder(), np.random.default_rng(0)
    operands = (builder.input(rng.integers(1, 5, shape)) for shape in ((8, 12), (16, 12)))
    index = builder.call("nn.dense", *operands)
    for name in then:
        index = builder.call(name, index)
    return builder.case(index, config=config)


def verdict(worker, case):
    return Examiner([worker]).examine(case)


def passing(worker, case):
    result = verdict(worker, case)
    assert isinstance(result, Outcome), result.outcome.log
    assert result.status is Status.OK, result.log
    return result


def te(*moves):
    return Schedule("TE", 2, tuple(Move(name, tuple(values)) for name, *values in moves))


@pytest.mark.parametrize(
    ("source", "moves", "printed"),
    [
        ("AutoTVM", (), "tile_x"),
        ("Ansor", (), ".split("),
        ("Ansor", (EVOLVE,), ".split("),
        ("MetaSchedule", (), "sample_perfect_tile"),
        ("MetaSchedule", (EVOLVE,), "sample_perfect_tile"),
    ],
)
def test_a_tuners_schedule_follows_its_seed_and_keeps_a_matmul_right(worker, source, moves, printed):
    def drawn(seed):
        log = passing(worker, dense(Config(schedule=Schedule(source, seed, moves)))).log
        return [line for line in log.splitlines() if printed in line]

    assert drawn(1) == drawn(1) != drawn(2)


@pytest.mark.parametrize("name", primitives_for("llvm"))
def test_each_primitive_changes_the_kernel_and_not_its_result(worker, name):
    def lowered(schedule):
        case = dense(
            Config(schedule=schedule, options=(("tir.add_lower_pass", show),)), then=["negative", "abs"]
        )
        return passing(worker, case).log

    printing = "lambda function, *_: print(function.body) or function"
    show = {"python": f"[(0, tvm.tir.transform.prim_func_pass({printing}, opt_level=0))]"}
    values = {"stage": 2 * (name == "prefetch"), "loop": 0, "operand": 0, "factor": 4}
    move = name, *(values[parameter] for parameter in PRIMITIVES[name].parameters)
    assert lowered(te(move)) != lowered(te())


def test_a_reduction_across_threads_runs_on_pocl(worker, pocl):
    case = dense(replace(ON_POCL, schedule=te(("reduce_across_threads", 0, 0, 4))))
    show = 'tvm.register_func("tvm_callback_opencl_postproc", lambda code, _: print(code) or code)'
    assert "barrier(CLK_LOCAL_MEM_FENCE)" in passing(worker, replace(case, preamble=show)).log


def test_a_refused_schedule_and_a_limit_of_the_device_are_no_faults(worker, pocl):
    too_wide = Config(target=MALI, runs=False, schedule=te(("vectorize", 0, 5)))
    half = chain([1, 2], "float16", "negative", config=ON_POCL)
    for case, words in (
        (chain([1] * 10, "float32", "nn.relu", config=too_wide), "float32x5"),
        (half, "limits"),
    ):
        result = verdict(worker, case)
        assert isinstance(result, Outcome)
        assert result.status is Status.OK or words in result.log


def test_operators_that_a_target_lacks_are_one_missing_feature(worker):
    results = [
        verdict(worker, chain([1.25], "float16", name, config=Config(target="c", runs=False)))
        for name in ("round", "exp")
    ]
    assert [result.signature for result in results] == [
        Signature("unsupported", "the target lacks an intrinsic", "target")
    ] * 2


def test_a_wrong_mali_schedule_shows_on_mali_alone(worker, planted_worker, pocl):
    passing(worker, dense(ON_POCL))
    passing(planted_worker, dense(Config()))
    assert verdict(planted_worker, dense(ON_POCL)).signature.kind == "mismatch"


def test_sanitizers_see_a_read_that_gives_the_right_values(worker, planted_worker):
    if problem := support(worker, "c").cannot_run:
        pytest.skip(problem)
    case = chain([1, 2, 3], "float32", "cumsum", config=Config(target="c", tools=(SANITIZERS,)))
    passing(worker, case)
    passing(planted_worker, case.configured(target="llvm", tools=()))
    assert "heap-buffer-overflow READ" in verdict(planted_worker, case).outcome.complaint


def test_reduction_drops_a_target_and_a_schedule_that_a_fault_does_not_need(worker):
    config = Config(target=AARCH64, runs=False, schedule=te(("split", 0, 0, 2)))
    case = chain([1, 0], "uint32", "invert_permutation", config=config)
    examiner = Examiner([worker])
    failure = examiner.examine(case)
    assert isinstance(failure, Failure)
    investigation = Investigation(case, failure, examiner)
    investigation.reduce(details=False)
    assert (investigation.case.config.target, investigation.case.config.schedule) == ("llvm", None)


def test_a_fault_of_a_target_or_a_schedule_is_told_from_one_of_the_operator():
    def wrong(operator, **config):
        case = chain([1], "float32", operator, config=Config(**config))
        return Cause(Signature("mismatch", "values"), Trigger.of(case, (), case.config.extras))

    vectorized = te(("vectorize", 0, 4))
    assert not explains(wrong("exp"), wrong("exp", target=MALI))
    assert not explains(wrong("exp", target=MALI), wrong("exp"))
    assert not explains(wrong("exp"), wrong("exp", schedule=vectorized))
    assert not explains(wrong("exp", schedule=vectorized), wrong("exp", schedule=te(("fuse", 0, 0))))
    assert explains(wrong("exp", target="opencl"), wrong("exp", target=MALI))
    assert explains(wrong("exp", schedule=vectorized), wrong("sum", schedule=vectorized))
    assert wrong("exp", target="opencl").trigger.applies_to(Config(target=MALI))
    assert not wrong("exp", target=MALI).trigger.applies_to(Config(target="opencl"))


@pytest.mark.parametrize(
    "target", ["cuda -arch=sm_90", '{"kind": "cuda", "arch": "sm_90"}', '{"arch":"sm_90","kind":"cuda"}']
)
def test_a_target_is_read_in_each_of_tvms_spellings(target):
    assert (kind_of(target), option_of(target, "arch")) == ("cuda", "sm_90")
    assert list(plainer_targets(target))[:2] == ["llvm", "cuda"]


def test_drawn_cases_are_legal_plain_data_from_every_source():
    aim = parse_aim(["nn.dense", "sum"], dtypes=["float32"], target=[MALI, AARCH64])
    cases = [numbered_case(0, number, aim) for number in range(60)]
    assert all(is_legal(case.config, case.program) for case in cases)
    assert all(from_plain(to_plain(case.config)) == case.config for case in cases)
    assert {case.config.target for case in cases} == {MALI, AARCH64}
    assert {case.config.schedule.source for case in cases if case.config.schedule} == set(SOURCES)


@needs_clang
def test_a_campaign_reports_invalid_source_with_its_lines(tmp_path, planted_python, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))  # no PoCL, which a check does not need
    aim = parse_aim(
        ["nn.relu"], None, ["float32"], ["graph"], ["1"], ("none",), ("schedules",), target=[MALI]
    )

    def has_four_lanes(case):
        moves = case.config.schedule.moves if case.config.schedule else ()
        sizes = [array.shape[-1:] for array in case.inputs.values()]
        return (
            [move.name for move in moves][:1] == ["vectorize"] and moves[0].values[1] == 4 and sizes == [(4,)]
        )

    options = ["--ops", "nn.relu", "--dtypes", "float32", "--executors", "graph", "--opt-levels", "1"]
    options += [
        "--features",
        "schedules",
        "--no-guidance",
        "--seed",
        seed_that_starts_with(aim, has_four_lanes),
    ]
    _, said = fuzz_until(tmp_path, *options, "--target", MALI, "--python", planted_python, findings=1)
    assert "built and not run: install PoCL" in said
    (finding,) = findings(tmp_path)
    assert (finding["kind"], finding["target"], finding["requires"]) == ("invalid-code", "opencl", [CLANG])
    assert "with a TE schedule (vectorize)" in finding["title"]
    report = assert_fit_to_file(tmp_path, finding, planted_python)
    assert "(float44)" in report
    assert "passes with the target `llvm`" in report


@needs_clang
def test_minimize_needs_no_device_to_reduce_a_script_whose_source_is_invalid(tmp_path):
    (tmp_path / "crash.py").write_text(SIX_LANES)
    result = run("minimize", "crash.py", "--out", "out", "--jobs", "1", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    finding = json.loads((tmp_path / "out" / "finding.json").read_text())
    assert (finding["kind"], finding["requires"], finding["confirmed"]) == ("invalid-code", [CLANG], True)
    assert "vload6(" in (tmp_path / "out" / "report.md").read_text()
    assert "48" not in (tmp_path / "out" / "repro.py").read_text()


def test_a_target_that_cannot_work_is_refused_with_its_remedy(tmp_path):
    bare = {"PATH": str(tmp_path), "OCL_ICD_VENDORS": str(tmp_path)}
    options = ["--out", tmp_path / "out", "--ops", "add", "--passes", "none", "--jobs", "1"]
    result = run("relayfuzz", "fuzz", *options, "--target", MALI, env=bare)
    assert_refused(result, 4, "neither checked nor run", "install clang", "pocl-opencl-icd")


def test_doctor_says_how_far_each_target_goes():
    lines = run("relayfuzz", "doctor", "--target", AARCH64, "--target", "cuda").stdout.splitlines()
    assert f"  yes    -      no     {AARCH64}" in lines
    assert "USE_CUDA" in " ".join(lines[lines.index("  no     -      no     cuda") + 1 :][:3])


def test_nvrtc_compiles_generated_cuda_and_rejects_spoiled_source(relax_python):
    spoiling = """
register = tvm.register_global_func
tvm.register_global_func = lambda name, check, **options: register(
    name, lambda source, target: check(source.replace("(int)", "(int44)"), target), **options
)"""
    with Worker(WorkerSettings(relax_python)) as current:
        found = support(current, "cuda")
        if found.cannot_check:
            pytest.skip(f"CUDA is not compiled here: {found.cannot_check}")
        config = Config("fused", target="cuda -arch=sm_90", runs=False, tools=found.device.tools)
        case = replace(simplest_case("relax"), configs=(config,))
        passing(current, case)
        failure = verdict(current, replace(case, preamble=spoiling))
    assert failure.signature == Signature("invalid-code", "a vector type that does not exist", "NVRTC")
    assert "(int44)threadIdx.x" in actual_behavior(failure, 60, 0)[1]


def test_a_move_passes_over_a_loop_whose_extent_is_not_constant(worker):
    config = Config(schedule=te(("prefetch", 1, 0)))
    passing(worker, chain([[[[1]]]], "float32", "nn.adaptive_avg_pool2d", config=config))


def test_a_mistake_in_a_move_is_logged_as_our_own_and_is_no_finding(worker, monkeypatch):
    case = dense(Config(schedule=te(("split", None, 0, 2))))
    monkeypatch.setattr("fuzzer.exploring.numbered_case", lambda *_: case)
    done = explore(worker, 0, 0, Aim(), (), None)
    assert done.suspect is None
    assert "TypeError" in done.mistake
    assert isinstance(verdict(worker, case), Outcome)


def test_a_config_that_a_template_fails_on_is_not_drawn(worker):
    builder = Builder()
    operands = builder.input(np.ones((1, 8, 1, 1))), builder.input(np.ones((4, 2, 1, 1)))
    config = Config(opt_level=0, schedule=Schedule("AutoTVM", 0))
    log = worker.run(builder.case(builder.call("nn.conv2d", *operands, groups=4)), config).log
    assert "tile_oc" in log
    assert ", in sample" not in log


def test_a_move_finds_a_tensor_that_an_earlier_move_has_replaced(worker):
    config = Config(schedule=te(("cache_write", 1), ("cache_read", 0, 0)))
    case = chain([[1, 2], [3, 4]], "float32", "exp", ("sum", {"axis": (0,)}), config=config)
    assert Examiner([worker]).passes(case, config)
