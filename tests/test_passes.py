"""The pass specs, the rules that keep a sequence legal, and drawn sequences on real TVM."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from generators.programs import Vocabulary, draw_program
from generators.sequences import draw_steps, vocabulary_for
from harness.outcome import Status
from harness.self_test import SIMPLEST_CASE
from program.case import OPT_LEVELS, Case, Config, Step
from program.choices import Choices
from program.ir import Kind, Node, Program
from program.operators.spec import Undefined
from program.passes import is_legal, missing_lowering, passes, probe, runnable, spec_of
from program.passes.traits import Trait, traits_of
from program.script import Phase
from program.types import RefType, TensorType
from tests.building import Builder

VECTOR = TensorType((2,), "float32")
X = Node(Kind.VAR, name="x", type=VECTOR)
SUM = SIMPLEST_CASE.program


def program_of(*nodes, **functions):
    """`main` takes the first node and returns the last."""
    main = Node(Kind.FUNCTION, (0, len(nodes) - 1))
    return Program((*nodes, main), {**functions, "main": len(nodes)})


def call(name, *args, type=VECTOR, **attrs):
    return Node(Kind.CALL, args, name, attrs, type)


SHARED = program_of(X, call("negative", 0), call("multiply", 1, 1))
NORMALIZED = program_of(X, call("nn.l2_normalize", 0, eps=0.01, axis=(0,)))
REFERENCE = program_of(
    X, Node(Kind.REF_NEW, (0,), type=RefType(VECTOR)), Node(Kind.REF_READ, (1,), type=VECTOR)
)
WITH_UNUSED = program_of(X, replace(X, name="y"), Node(Kind.FUNCTION, (1, 1)), call("negative", 0), unused=2)
DOUBLES = program_of(replace(X, type=TensorType((2,), "float64")))
PARTITIONING = "RegisterOperators AnnotateTarget PartitionGraph"


def config_of(names, program=SUM, executor=None, **fields):
    steps = tuple(spec_of(name).step(Choices(lambda lowest, _: lowest), program) for name in names.split())
    return Config(executor, steps=steps, **fields)


@pytest.mark.parametrize(
    ("program", "executor", "illegal", "legal"),
    [
        (SUM, None, "ToANormalForm SimplifyExpr", "ToANormalForm InferType SimplifyExpr"),
        (SHARED, None, "PartialEvaluate", "ToANormalForm InferType PartialEvaluate"),
        (SUM, None, "SimplifyExpr PartialEvaluate", "PartialEvaluate"),
        (NORMALIZED, None, "FuseOps", "SimplifyInference FuseOps"),
        (NORMALIZED, None, "CanonicalizeCast", "SimplifyInference CanonicalizeCast"),
        (REFERENCE, None, "ToGraphNormalForm", "ToANormalForm"),
        (SUM, "vm", "FuseOps", "FuseOps DefuseOps"),
        (SUM, "vm", "FuseOps ToANormalForm InferType DefuseOps", "FuseOps DefuseOps ToANormalForm"),
        (SUM, None, "ToCPS", "ToCPS InferType un_cps"),
        (SUM, "graph", "ToCPS InferType un_cps", "PartialEvaluate"),
        (SUM, None, "PartitionGraph", PARTITIONING),
        (SUM, "graph", PARTITIONING, f"{PARTITIONING} InlineCompilerFunctionsBoundTo"),
        (SUM, None, "RegisterOperators RegisterOperators", "RegisterOperators"),
        (
            WITH_UNUSED,
            "graph",
            f"{PARTITIONING} MarkCompilerFunctionsAsExtern InferType UnmarkExtern",
            "FoldConstant",
        ),
    ],
)
def test_a_precondition_decides(program, executor, illegal, legal):
    assert not is_legal(config_of(illegal, program, executor), program)
    assert is_legal(config_of(legal, program, executor), program)


def test_a_step_that_a_sequential_skips_prepares_nothing():
    config = config_of("ToANormalForm InferType PartialEvaluate", sequential=True, opt_level=1)
    assert is_legal(config, SHARED)
    assert not is_legal(replace(config, opt_level=0, required=("PartialEval",)), SHARED)
    assert not is_legal(replace(config, disabled=("ToANormalForm",)), SHARED)
    assert is_legal(replace(config, opt_level=0, sequential=False), SHARED)


def test_scopes_and_options_count():
    assert not is_legal(config_of("AlterOpLayout"), SUM)
    assert is_legal(config_of("AlterOpLayout", targeted=True), SUM)
    mixed = config_of("ToMixedPrecision", options=(("relay.ToMixedPrecision.keep_orig_output_dtype", True),))
    assert is_legal(mixed, SUM)
    assert not is_legal(mixed, DOUBLES)
    assert not is_legal(replace(mixed, options=()), SUM)
    careless = Step("DeadCodeElimination", "relay.transform.DeadCodeElimination(ignore_impurity=True)")
    assert is_legal(Config(None, steps=(careless,)), SUM)
    assert not is_legal(Config(None, steps=(careless,)), REFERENCE)


def test_dispatch_takes_only_what_works_at_any_size():
    config = Config("vm", steps=probe("FlexibleShapeDispatch"))
    constant = Node(Kind.CONST, type=VECTOR, value=np.ones(2, "float32"))
    assert is_legal(config, SHARED)
    assert not is_legal(replace(config, bound=("x",)), SHARED)
    assert not is_legal(config, program_of(X, constant, call("add", 0, 1)))
    assert not is_legal(config, program_of(X, call("reverse", 0, axis=0)))


def test_no_executor_gets_a_module_whose_values_nothing_fixes():
    config = Config(None, steps=probe("quantize"))
    assert is_legal(config, SUM)
    assert runnable(config, SUM, "graph") is None
    assert not is_legal(config, program_of(X, call("nn.dense", 0, 0)))  # its weight is no constant


def test_a_step_of_a_vendor_is_legal():
    assert is_legal(Config("graph", steps=(Step("Theirs", "theirs.Rewrite()"),)), SUM)


def test_traits_tell_recursion_from_a_call():
    def module(callee):
        calling = (
            Node(Kind.GLOBAL, name=callee),
            Node(Kind.APPLY, (2, 1), type=VECTOR),
            Node(Kind.FUNCTION, (1, 3)),
        )
        return program_of(X, replace(X, name="y"), *calling, call("negative", 0), f=4)

    assert traits_of(module("f")) == Trait.GLOBALS | Trait.RECURSION
    assert traits_of(module("main")) == Trait.GLOBALS


def drawn(name, executor):
    choices = Choices.seeded(name)
    for _ in range(200):
        with contextlib.suppress(Undefined):
            case = draw_program(choices, vocabulary_for(name, Vocabulary(max_calls=3)))
            return case, draw_steps(choices, case.program, name, list(passes()), executor)
    pytest.fail(f"no program suits {name}")


@pytest.mark.parametrize("name", passes())
def test_a_drawn_sequence_runs_its_pass_at_any_level(name):
    case, config = drawn(name, None if Trait.UNJUDGED in passes()[name].adds else "debug")
    assert name in [step.name for step in config.steps]
    for level in OPT_LEVELS:
        leveled = replace(config, opt_level=level)
        leveled = replace(leveled, required=config.required + missing_lowering(leveled, case.program))
        assert is_legal(leveled, case.program)
        assert not any(spec_of(step.name).is_skipped(leveled) for step in config.steps)


def test_an_unsuited_program_is_refused():
    with pytest.raises(Undefined):
        draw_steps(Choices.seeded(0), SUM, "ConvertLayout", [], None)


def test_probes_work_and_tvm_knows_the_passes_by_those_names(worker):
    failing = set()
    for name, spec in passes().items():
        outcome = worker.run(SIMPLEST_CASE, Config(None, 4, steps=probe(name), targeted=True), trace=True)
        if outcome.status is not Status.OK:
            failing.add(name)
        elif spec.is_pass:
            assert set(spec.tvm_names) <= {traced for traced, _ in outcome.passes}, name
    assert failing <= {"LazyGradientInit"}  # it reads a file that some wheels lack


def test_levels_are_those_of_tvm(worker):
    single = [spec for spec in passes().values() if spec.is_pass and not spec.is_sequence]
    levels = ", ".join(f"int({probe(spec.name)[0].source}.info.opt_level)" for spec in single)
    source = f'with tvm.target.Target("llvm"):\n    result = tvm.nd.array(np.array([{levels}]))'
    found = worker.execute([(Phase.SETUP, source)]).result
    assert {spec.name: spec.level for spec in single} == {
        spec.name: level for spec, level in zip(single, found, strict=True)
    }


@pytest.mark.parametrize(
    "names",
    [
        "FuseOps",
        "MergeComposite AnnotateTarget",
        f"{PARTITIONING} Inline",
        f"{PARTITIONING} MarkCompilerFunctionsAsExtern",
    ],
)
def test_a_module_in_the_middle_of_a_pipeline_can_be_made_to_run(worker, names):
    config = runnable(config_of(names, SHARED), SHARED, "debug")
    outcome = worker.run(Case(SHARED, {"x": np.array([2, 3], "float32")}), config)
    np.testing.assert_array_equal(outcome.result, [4, 9], outcome.log)


@pytest.mark.parametrize(("dtype", "is_taken"), [("float32", True), ("int32", False)])
def test_quantize_gets_only_layers_of_floats(dtype, is_taken):
    builder = Builder()
    product = builder.call(
        "nn.dense", builder.input([[1]], dtype), builder.input([[1]], dtype, constant=True)
    )
    assert is_legal(Config(None, steps=probe("quantize")), builder.case(product).program) == is_taken
