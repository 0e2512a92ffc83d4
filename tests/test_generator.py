import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from benchmarks.typecheck import misprediction
from generators.aim import Aim
from generators.cases import numbered_case
from generators.programs import Vocabulary
from generators.strategies import cases
from harness.worker import wire
from program.case import can_execute
from program.estimate import leaves
from program.evaluator import evaluate
from program.ir import Kind
from program.script import Script
from program.serial import from_plain, to_plain
from program.types import DTYPES, TupleType, tensors
from tests.commands import assert_refused, run

seeded = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def sample():
    return [numbered_case(7, number, Aim()) for number in range(300)]


def test_tvm_infers_the_predicted_types(worker, sample):
    assert [problem for case in sample[:150] if (problem := misprediction(worker, case))] == []


def test_programs_are_varied(sample):
    programs = [case.program for case in sample]
    types = {tensor for program in programs for node in program.nodes for tensor in tensors(node.type)}
    assert len({name for program in programs for name in program.operators}) >= 150
    assert {tensor.dtype for tensor in types} == set(DTYPES)
    assert {len(tensor.shape) for tensor in types} >= set(range(6))
    assert any(1 in tensor.shape for tensor in types)
    assert any(isinstance(program.nodes[program.result].type, TupleType) for program in programs)
    assert any(node.kind is Kind.CONST for program in programs for node in program.nodes)
    assert any(len(program.users[index]) > 1 for program in programs for index in program.calls)


def test_functions_call_each_other(sample):
    def callees(program, index):
        node = program.nodes[index]
        return (
            {node.name}
            if node.kind is Kind.GLOBAL
            else set().union(*(callees(program, a) for a in node.args))
        )

    programs = (case.program for case in sample)
    assert any(callees(p, index) for p in programs for name, index in p.functions.items() if name != "main")


def test_run_time_shapes_reach_other_operators():
    aim = Aim(Vocabulary(("power", "dyn.reshape"), ("float16",)))

    def feeds(program, source, user):
        named = [index for index in program.calls if program.nodes[index].name == source]
        return any(program.nodes[each].name == user for index in named for each in program.users[index])

    programs = (numbered_case(0, number, aim).program for number in range(300))
    assert any(feeds(p, "shape_of", "dyn.reshape") and feeds(p, "dyn.reshape", "power") for p in programs)


@seeded
@given(cases())
def test_a_case_keeps_the_rules_and_has_a_known_result(case):
    program = case.program
    assert all(arg < index for index, node in enumerate(program.nodes) for arg in node.args)
    assert list(case.inputs) == [program.nodes[param].name for param in program.params]
    assert all(can_execute(config.executor, program) for config in case.configs)
    evaluation = evaluate(case)
    assert evaluation.is_defined
    # A sweep may end in a division by zero.
    assert all(leaf.is_known or not np.isfinite(leaf.array).any() for leaf in leaves(evaluation.result))


@seeded
@given(cases())
def test_a_stored_case_prints_as_before(case):
    again = from_plain(wire.loads(wire.dumps(to_plain(case))))
    assert again.configs == case.configs
    assert Script(again, True).sections(case.config) == Script(case, True).sections(case.config)


def generated(folder, seed, hash_seed):
    result = run(
        "relayfuzz",
        "generate",
        "--out",
        folder,
        "--count",
        25,
        "--seed",
        seed,
        env={"PYTHONHASHSEED": hash_seed},
    )
    assert result.returncode == 0, result.stderr
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_a_seed_gives_the_same_scripts_in_any_process(tmp_path):
    first = generated(tmp_path / "a", 5, "1")
    assert len(first) == 25
    assert generated(tmp_path / "b", 5, "2") == first
    assert generated(tmp_path / "c", 6, "1") != first


def test_a_generated_script_hands_its_module_to_tvm(tmp_path):
    generated(tmp_path / "out", 5, "1")
    results = (run("python", script, cwd="/") for script in sorted((tmp_path / "out").iterdir()))
    assert "array(" in next(r.stdout for r in results if r.returncode == 0 and "tvm.nd" in r.stdout)


def test_generate_leaves_a_folder_with_other_files_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert_refused(run("relayfuzz", "generate", "--out", tmp_path), 2, "notes.txt")
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
