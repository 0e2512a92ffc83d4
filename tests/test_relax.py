"""Relax's specs, printer, lifter, motifs and constructs, held against current TVM."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from fuzzer.exploring import _Explorer
from generators.aim import Aim
from generators.porting import in_relax
from generators.programs import Vocabulary, draw_program
from generators.scope import Scope
from generators.sequences import draw_steps
from harness.client import Worker, WorkerSettings
from harness.outcome import Status
from minimizer.absorbing import transformed
from oracles.signature import FailureKind, sign
from oracles.values import Reference
from program.case import RELAX_EXECUTORS, Case, Config
from program.choices import Choices
from program.dialect import dialect_of, script_for
from program.editing import Editor
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate, plain
from program.ir import RELAX, Kind, Node, Program
from program.operators.spec import Undefined
from program.types import TensorType
from tests.building import Builder, chain

EVERYTHING = Vocabulary.of(RELAX)
PLAIN = replace(EVERYTHING, dtypes=("float32", "int32", "bool"), motifs=(), has_any=False)
ARITHMETIC = replace(PLAIN, operators=("relax.add", "relax.multiply", "relax.tanh"), dtypes=("float32",))
BYTECODE = Config("bytecode")
# TVM 0.27 builds no call of these: the first has no legalization, and the second's names a missing function.
NEVER_BUILT = ("relax.ewise_fma", "relax.nn.pixel_shuffle")


@pytest.fixture(scope="module")
def relax(relax_python):
    with Worker(WorkerSettings(relax_python)) as started:
        yield started


def drawn(vocabulary, count):
    for seed in range(count):
        with contextlib.suppress(Undefined):
            yield replace(draw_program(Choices.seeded(seed), vocabulary), configs=(BYTECODE,))


def agrees(relax, case, config=BYTECODE):
    """Both what it computes and what is lifted from it are what the references say."""
    outcome, reference = relax.run(case, config, lift="all"), Reference(case)
    assert outcome.phase != "construct", outcome.log
    if outcome.status is not Status.OK or reference.compare(config, outcome.results[0]):
        return False
    module = outcome.module or relax.run(case, Config(None), lift="all").module  # from before `LambdaLift`
    lifted = evaluate(transformed(case, module), VALUES_ONLY)
    assert not lifted.undefined
    # Its index map has no reference.
    assert lifted.foreign == {"relax.layout_transform"} or not reference.compare(config, plain(lifted.result))
    return True


def test_there_are_enough_operators(relax):
    assert len(set(EVERYTHING.operators) & set(relax.build.operators)) >= 150


@pytest.mark.parametrize("name", EVERYTHING.operators)
def test_an_operator_means_what_its_spec_says(relax, name):
    """Some draws meet TVM's faults, so one must agree."""
    dtypes = ("float16",) if "attention" in name else (*PLAIN.dtypes, "int8")
    cases = drawn(replace(PLAIN, operators=(name,), dtypes=dtypes, max_calls=1), 8)
    assert any(agrees(relax, case) for case in cases) != (name in NEVER_BUILT)


# After `LambdaLift`, TVM 0.27 cannot call a closure that a branch has chosen.
@pytest.mark.parametrize("name", [name for name in EVERYTHING.constructs if name != "chosen_function"])
def test_a_construct_runs(relax, name):
    assert any(agrees(relax, case) for case in drawn(replace(ARITHMETIC, constructs=(name,), max_calls=2), 4))


@pytest.mark.parametrize("executor", RELAX_EXECUTORS)
def test_one_build_serves_every_symbolic_size(relax, executor):
    cases = drawn(replace(ARITHMETIC, has_any=True, max_calls=3), 200)
    case = next(case for case in cases if case.other_inputs)
    assert '"n"' in "\n".join(script_for(case).module.lines)
    results = relax.run(case, Config(executor)).results
    for inputs, result in zip((case.inputs, *case.other_inputs), results, strict=True):
        assert Reference(replace(case, inputs=inputs)).compare(BYTECODE, result) is None


@pytest.mark.parametrize(
    "name",
    [
        *("AdjustMatmulOrder", "CombineParallelMatmul", "ConvertLayout", "DataflowUseInplaceCalls"),
        *("ExpandMatmulOfSum", "FuseTIR", "FuseTransposeMatmul", "RemoveUnusedOutputs"),
        *("ReorderPermuteDimsAfterConcat", "ReorderTakeAfterMatmul"),
    ],
)
def test_programs_set_off_a_rewrite(relax, name):
    def is_changed(case):
        with contextlib.suppress(Undefined):
            config = replace(draw_steps(Choices.seeded(name), case.program, name, (), None), sequential=False)
            outcome = relax.run(case, config, watch=True)
            return outcome.status is Status.OK and outcome.changes[2 + len(config.steps)]

    assert any(map(is_changed, drawn(replace(EVERYTHING, passes=(name,), max_calls=4), 30)))


def sum_of(first, second):
    types = [TensorType((None,), "float32")] * 2
    nodes = [Node(Kind.VAR, name=name, type=type_) for name, type_ in zip("xy", types, strict=True)]
    nodes += [Node(Kind.CALL, (0, 1), "relax.add", type=types[0]), Node(Kind.FUNCTION, (0, 1, 2))]
    inputs = {"x": np.ones(first, "float32"), "y": np.ones(second, "float32")}
    return Case(Program(tuple(nodes), {"main": 3}, dialect=RELAX), inputs, (BYTECODE,))


def test_sizes_that_relax_cannot_relate_are_never_handed_to_it(relax):
    fit, unfit = sum_of(3, 3), sum_of(3, 1)
    assert not dialect_of(fit.program).misfits(fit)
    assert agrees(relax, fit)
    assert dialect_of(unfit.program).misfits(unfit) == {"relax.add"}
    (signature,) = {sign(relax.run(unfit, Config(executor))) for executor in RELAX_EXECUTORS}
    assert signature.kind == FailureKind.UNSUPPORTED


def test_a_refusal_that_follows_from_a_wrong_type_is_no_error_of_ours(relax):
    """TVM 0.27 types a grid as if its indexing were `ij`, and then refuses the sum."""
    scope = Scope(Editor(dialect=RELAX), Choices.seeded(0), ("float32",))
    x, y, z = (scope.constant(np.ones(shape, "float32")) for shape in (2, 3, (3, 2)))
    scope.editor.result = scope.call("relax.add", scope.call("relax.meshgrid", [x, y], indexing="xy"), z).node
    case = replace(scope.editor.finish(), configs=(BYTECODE,))
    assert relax.run(case, BYTECODE).phase == "construct"
    assert not _Explorer(relax, Aim.of(RELAX), [], Choices.seeded(0)).explore(case).complaint
    scope.editor.result = scope.call("relax.tanh", scope.call("relax.meshgrid", [x, y], indexing="xy")).node
    legalizing = Config(None, steps=(dialect_of(case.program).step("LegalizeOps"),), checked=True)
    case = replace(scope.editor.finish(), configs=(legalizing,))
    assert _Explorer(relax, Aim.of(RELAX), [], Choices.seeded(0)).explore(case).suspect


def test_a_relay_program_is_ported_with_its_meaning(relax):
    builder = Builder()
    dense = builder.call("nn.dense", builder.input([[1, 2, 3]]), builder.input([[1, 0, 2], [3, 1, 0]]))
    ported = in_relax(builder.case(builder.call("argmax", dense, axis=(1,))))
    assert ported.program.operators == ["relax.permute_dims", "relax.matmul", "relax.argmax", "relax.astype"]
    assert relax.run(ported, BYTECODE).result.tolist() == [0]


@pytest.mark.parametrize(
    ("step", "reason"), [("log2", "log2"), (("sum", {"axis": (0,), "exclude": True}), "exclude")]
)
def test_what_relax_lacks_is_not_ported(step, reason):
    with pytest.raises(Undefined, match=f"Relax has no {reason}"):
        in_relax(chain([[1, 2]], "float32", step))
