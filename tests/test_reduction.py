"""The reductions and their driver, against planted faults and with no TVM."""

import random
from dataclasses import replace

import numpy as np
import pytest

from generators.aim import Aim
from generators.cases import numbered_case
from generators.programs import Vocabulary, draw_program
from minimizer.driver import Driver
from minimizer.ordering import complexity
from minimizer.reductions import DETAILS, GRAPH
from minimizer.reductions.config import drop_absent_operators
from minimizer.subject import Subject
from program.case import Case, Config, Step
from program.choices import Choices
from program.editing import Editor
from program.evaluator import evaluate, plain
from program.ir import Kind, Node, Program
from program.script import Script
from program.types import FunctionType, TensorType
from tests.building import Builder, chain


class Planted:
    width = 1

    def __init__(self, fails):
        self.fails, self.seen = fails, []

    def still_fail(self, cases):
        self.seen += cases
        return [self.fails(self.retype(case)) for case in cases]

    def retype(self, case):
        values = evaluate(case).values if len(case.program.nodes) < 200 else {}
        nodes = list(case.program.nodes)
        for index, value in values.items():
            if nodes[index].kind is Kind.CALL and not isinstance(value, tuple):
                nodes[index] = replace(nodes[index], type=TensorType.of(plain(value)))
        return replace(case, program=replace(case.program, nodes=tuple(nodes)))

    def record(self, case, nodes):
        return {}


def reduced(case, fails):
    driver = Driver(case, Planted(fails))
    driver.reduce(GRAPH + DETAILS)
    return driver.best.case, driver.tests


def feeds(case, source, user):
    nodes = case.program.nodes
    return any(node.name == user and any(nodes[arg].name == source for arg in node.args) for node in nodes)


def optimizes(config):
    return config.gives_values and config.opt_level >= 2


def test_everything_but_the_fault_goes():
    steps = ["abs", "transpose", "exp", "tanh", "sigmoid", ("sum", {"axis": (1,), "keepdims": True}), "sqrt"]
    case = chain(np.random.default_rng(0).random((5, 4, 3)), "float64", *steps, config=Config("vm", 4))
    best, tests = reduced(case, lambda case: feeds(case, "sigmoid", "sum") and optimizes(case.config))
    assert Script(best).module.lines[:-1] == [
        'x = relay.var("x", shape=(1,), dtype="float32")',
        "v0 = relay.sigmoid(x)",
        "v1 = relay.sum(v0)",
    ]
    assert (best.config.executor, best.config.opt_level) == ("graph", 2)
    assert best.inputs["x"] == [1]
    assert tests < 80


def test_what_the_fault_needs_stays():
    def fails(case):
        calls = [case.program.nodes[index] for index in case.program.calls]
        return any(
            call.name == "abs" and call.type.dtype == "int8" and 7 in call.type.shape for call in calls
        )

    best, _ = reduced(chain(np.ones((3, 7, 2)), "int8", "negative", "abs", "transpose"), fails)
    assert best.program.operators == ["abs"]
    assert (best.inputs["x"].shape, best.inputs["x"].dtype) == ((7,), "int8")


def test_calls_far_apart_are_both_kept():
    case = chain([1], "float32", "exp", *["negative"] * 30, "tanh")
    best, _ = reduced(case, lambda case: {"exp", "tanh"} <= set(case.program.operators))
    assert sorted(best.program.operators) == ["exp", "tanh"]


def test_a_deep_graph_takes_few_tests_and_no_stack():
    case = chain([1], "float32", *["negative"] * 3000, "erf", *["abs"] * 2000)
    best, tests = reduced(case, lambda case: "erf" in case.program.operators)
    assert best.program.operators == ["erf"]
    assert tests < 60


def test_reduction_never_slides_into_undefined_behaviour():
    builder = Builder()
    case = builder.case(builder.call("divide", builder.input([0.5]), builder.input([0.25], constant=True)))
    planted = Planted(lambda case: "divide" in case.program.operators)
    Driver(case, planted).reduce(GRAPH + DETAILS)
    assert planted.seen
    assert all(evaluate(candidate).is_defined for candidate in planted.seen)


@pytest.mark.parametrize("number", range(25))
def test_with_any_answers_candidates_are_valid_and_never_repeat(number):
    answers, accepted = random.Random(number), []
    planted = Planted(lambda case: answers.random() < 0.15)
    case = numbered_case(3, number, Aim())
    driver = Driver(case, planted, lambda case, failure: accepted.append(case))
    driver.reduce(GRAPH + DETAILS)
    printed = [str(Script(candidate, True).sections(candidate.config)) for candidate in planted.seen]
    assert len(set(printed)) == len(printed)
    assert all(evaluate(candidate).is_defined for candidate in planted.seen)
    sizes = [complexity(each) for each in (case, *accepted)]
    assert sizes == sorted(set(sizes), reverse=True)
    assert driver.best.case is (case, *accepted)[-1]


def test_a_pattern_table_shrinks_to_what_the_fault_needs():
    table = (
        '[("toy.a", P.is_op("abs")(P.wildcard())), '
        '("toy.b", (P.is_op("exp") | P.is_op("abs"))(P.is_constant()).optional(P.is_op("f")).has_shape([1]))]'
    )
    step = Step("MergeComposite", f"merge({table})".replace("P.", "relay.dataflow_pattern."))
    case = chain([1], "float32", "abs", config=Config(None, steps=(step,)))
    best, _ = reduced(case, lambda case: any("has_shape" in step.source for step in case.config.steps))
    left = best.config.steps[0].source.replace("relay.dataflow_pattern.", "P.")
    assert left == 'merge([("toy.b", (P.is_op("exp"))(P.is_constant()).has_shape([1]))])'


def test_a_quantized_convolution_keeps_the_kernel_size_that_tvm_demands():
    vocabulary = Vocabulary(("qnn.conv2d",), ("int8",), max_calls=1, motifs=(), constructs=())
    case = replace(draw_program(Choices.seeded(0), vocabulary), configs=(Config(),))
    best, _ = reduced(case, lambda case: "qnn.conv2d" in case.program.operators)
    assert best.program.nodes[best.program.result].attrs["kernel_size"]


@pytest.mark.parametrize("name", ["qnn.dense", "qnn.conv2d", "qnn.simulated_quantize"])
def test_a_zero_point_stays_an_integer_where_tvm_would_take_a_float(name):
    case = draw_program(Choices.seeded(name), Vocabulary(operators=(name,), max_calls=1))
    best, _ = reduced(replace(case, configs=(Config(),)), lambda case: name in case.program.operators)
    (call,) = (node for node in best.program.nodes if node.name == name)
    assert best.program.nodes[call.args[3]].type.dtype == "int32"


def test_an_if_keeps_its_flag_and_branches_that_take_the_same_arguments():
    def misfits(condition, *params):
        x = Node(Kind.VAR, name="x", type=TensorType((), condition))
        functions = Node(Kind.FUNCTION, (1, 0)), Node(Kind.FUNCTION, (*params, 0))
        nodes = x, replace(x, name="p"), replace(x, name="q"), *functions, Node(Kind.IF, (0, 3, 4))
        program = Program((*nodes, Node(Kind.FUNCTION, (0, 5))), {"main": 6})
        return Subject(Case(program, {"x": np.ones((), condition)})).misfits

    assert not misfits("bool", 2)
    assert misfits("float32", 2) == {"a condition that is no flag"}
    assert misfits("bool") == {"functions that take different arguments"}


def test_a_call_whose_result_is_left_open_keeps_well_formed_operands():
    name = "vision.non_max_suppression"
    editor = Editor(draw_program(Choices.seeded(0), Vocabulary((name,), max_calls=1)))
    editor.result = index = editor.case.program.calls[-1]
    boxes = editor.nodes[editor.nodes[index].args[0]].type
    attrs = editor.nodes[index].attrs | {"return_indices": False, "invalid_to_bottom": False}
    editor.change(index, attrs=attrs, type=boxes)
    case = replace(editor.finish(), configs=(Config(),))
    assert evaluate(case).undefined == {name}

    program = reduced(case, lambda case: name in case.program.operators)[0].program
    boxes, _, indices, *_ = (program.nodes[arg].type for arg in program.nodes[program.calls[0]].args)
    assert boxes.shape[2] >= 5
    assert (indices.dtype, indices.shape) == ("int32", boxes.shape[:2])


@pytest.mark.parametrize(
    ("listed", "kept"),
    [('["abs", "exp", "toy"]', '["exp", "toy"]'), ('{"nn.conv2d": ["NHWC"], "exp": [1]}', '{"exp": [1]}')],
)
def test_a_step_names_only_the_operators_that_are_left(listed, kept):
    case = chain([1], "float32", "exp", config=Config(steps=(Step("ConvertLayout", f"convert({listed})"),)))
    (smaller,) = drop_absent_operators(Subject(case))
    assert smaller.config.steps[0].source == f"convert({kept})"
    assert complexity(smaller) < complexity(case)


@pytest.mark.parametrize("place", [0, 5])
def test_steps_that_can_only_go_together_go(place):
    together = [Step(name, f"{name}()") for name in "ABCDE"]
    steps = (*together[:place], culprit := Step("Culprit", "Culprit()"), *together[place:], Step("Z", "Z()"))
    case = chain([1], "float32", "abs", config=Config(None, steps=steps))
    best, _ = reduced(case, lambda case: case.config.steps in (steps, (culprit, steps[-1])))
    assert best.config.steps == (culprit, steps[-1])


def test_a_value_replaces_a_mistyped_call_under_its_own_type():
    editor = Editor(chain([1, 2], "float32", "exp", "abs"))
    mistyped = editor.case.program.calls[0]
    editor.change(mistyped, type=TensorType((1,), "float32"))
    subject = Subject(editor.finish())
    subject.cut(editor := subject.edit(), mistyped)
    cut = editor.finish()
    assert [cut.program.nodes[param].type.shape for param in cut.program.params] == [(2,)]
    assert not Subject(cut).misfits
    unfit = replace(cut, inputs=dict.fromkeys(cut.inputs, np.ones(3, "float32")))
    assert Subject(unfit).misfits == {"an input that lacks its type"}


def test_a_function_that_promises_a_tensor_may_not_return_a_function():
    def misfits(body):
        tensor = TensorType((), "float32")
        x, promise = Node(Kind.VAR, name="x", type=tensor), FunctionType((), tensor)
        own, apply = Node(Kind.GLOBAL, name="f", type=promise), Node(Kind.APPLY, (1,), type=tensor)
        one = Node(Kind.CONST, type=tensor, value=np.ones((), "float32"))
        nodes = x, own, one, Node(Kind.FUNCTION, (body,), type=promise), apply, Node(Kind.FUNCTION, (0, 4))
        return Subject(Case(Program(nodes, {"f": 3, "main": 5}), {"x": np.ones((), "float32")})).misfits

    assert not misfits(2)
    assert misfits(1) == {"a function in the place of a result"}
