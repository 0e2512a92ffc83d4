"""A title says what is wrong, in words."""

from dataclasses import replace

import numpy as np
import pytest

from generators.language.terms import Terms
from harness.outcome import Outcome, Status
from minimizer import titles
from oracles.signature import Signature, sign
from oracles.verdict import Failure
from program.case import Config, Step
from program.ir import Kind, Node, Program
from program.types import TensorType, TupleType
from tests.building import Builder, chain

OPERATOR = (
    'ir.Op(span=None, ty=ir.Type(span=None), name="tirx.acosh", description="", arguments=(), '
    'attrs_type_key="", num_inputs=1, support_level=10)'
)


@pytest.mark.parametrize(
    ("raised", "gist"),
    [
        (f"InternalError: unknown intrinsic {OPERATOR}", "unknown intrinsic Op(tirx.acosh)"),
        ("InternalError: Check failed: (is_float(a)) is false: load(a[0], i)", "Check failed: (is_float(a))"),
        ("TVMError: unordered_map: :at", "unordered_map::at"),
        ("TVMError: It is unsafe:\n# from tvm.script import tir as T\n@T.prim_func", "It is unsafe"),
        ("InternalError: Check failed: (opt) is false: Invalid layout @", "Invalid layout @"),
        (
            "InternalError: Domains fn():?94608083988608? and ?94608082138848? differ",
            "Domains fn():? and ? differ",
        ),
        (
            "InternalError: It failed with the following errors:\nIt does not dominate!\n%3 = add %1",
            "It failed: It does not dominate",
        ),
        (
            "ScheduleError: ScheduleError: 'split' failed in 'f'.\nThe IR is:",
            "ScheduleError: 'split' failed in 'f'",
        ),
    ],
)
def test_the_gist_of_an_error(raised, gist):
    log = (
        f'Traceback (most recent call last):\n  File "<repro>", line 1, in <module>\n    build()\n{raised}\n'
    )
    outcome = Outcome(Status.ERROR, "compile", log)
    assert titles.complaint(Failure(sign(outcome), outcome)) == gist


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [((4, 0), "float32", "a constant with an empty tensor"), ((1,), "bool", "a constant of bool")],
)
def test_what_is_odd_about_a_constant_is_named(shape, dtype, words):
    builder = Builder()
    case = builder.case(builder.input(np.ones(shape), dtype, constant=True))
    assert titles.subject(case.program) == words


def test_a_branch_that_reduction_left_is_named_beside_the_calls():
    builder = Builder()
    x, test = builder.input([1]), builder.input(True, "bool")
    branch = Node(Kind.IF, (test, builder.call("exp", x), x), type=builder.editor.nodes[x].type)
    assert titles.subject(builder.case(builder.editor.add(branch)).program) == "exp, with a branch,"


def test_a_constant_that_reduction_left_is_named():
    builder = Builder()
    quotient = builder.call("divide", builder.input([1]), builder.input(0, constant=True))
    assert titles.subject(builder.case(quotient).program) == "divide with a constant operand"


def test_a_function_in_a_tuple_is_named():
    terms = Terms((builder := Builder()).editor)
    x = builder.input([1])
    case = builder.case(terms.item(terms.pack(terms.function([], x), x), 1))
    assert titles.subject(case.program) == "a tuple that holds a function"


def test_what_a_program_does_with_functions_is_named():
    def subject(make):
        terms = Terms((builder := Builder()).editor)
        x = builder.input([1])
        local = terms.var(terms.type(x))
        return titles.subject(builder.case(make(terms, x, terms.function([local], local))).program)

    assert subject(lambda t, x, same: t.apply(same, x)) == "a function call"
    assert subject(lambda t, x, same: t.apply(t.define(same), x)) == "a call of a global function"
    assert subject(lambda t, x, same: t.prelude("id", x)) == "the prelude's id"
    assert (
        subject(lambda t, x, same: t.apply(t.apply(t.function([], same)), x))
        == "a function that returns a function"
    )
    assert (
        subject(lambda t, x, same: t.let([(t.var(t.type(same)), t.define(same))], x))
        == "a global function as a value"
    )


def test_an_abort_in_no_known_place_is_named_by_its_assertion():
    outcome = Outcome(
        Status.SIGNAL, "run", "f.cpp:1: Assertion `Records.empty()' failed.\n", signal="SIGABRT"
    )
    assert (
        titles.title("abs", Failure(sign(outcome), outcome), None)
        == "abs crashes with SIGABRT: Records.empty()"
    )


def test_a_scalar_is_named_only_where_it_meets_a_dynamic_shape():
    def subject(name):
        builder = Builder()
        x = builder.input([1])
        case = builder.case(builder.call(name, x, builder.input(1)))
        nodes = [
            replace(each, type=TensorType((None,), "float32")) if each.type.shape else each
            for each in case.program.nodes[:-1]
        ]
        return titles.subject(replace(case.program, nodes=(*nodes, case.program.main)))

    assert subject("add") == "add with a dynamic shape and a scalar"
    assert subject("full_like") == "full_like with a dynamic shape"


def test_a_dtype_that_reduction_took_away_is_not_named():
    builder = Builder()
    x = builder.input([1])
    stale = builder.editor.add(Node(Kind.TUPLE, (x,), type=TupleType((TensorType((1,), "float64"),))))
    assert titles.subject(builder.case(stale).program) == "a tuple"


def test_a_type_error_that_tvm_cannot_print_is_a_type_error():
    raised = "TVMError: The source maps are not populated for this module.\nError: `Option` is undefined"
    log = (
        f'Traceback (most recent call last):\n  File "<repro>", line 1, in <module>\n    build()\n{raised}\n'
    )
    assert sign(Outcome(Status.ERROR, "compile", log)) == Signature("error", "DiagnosticError")


def test_the_target_under_which_a_pass_runs_is_named():
    case = chain([1], "float32", "abs", config=Config(None, target="metal", targeted=True))
    failure = Failure(Signature("mismatch", "values"), Outcome(Status.OK))
    assert titles.title("abs", failure, None, case) == "abs for `metal` gives wrong values"


def test_a_failed_allocation_is_spelled_right_and_names_no_cause():
    frame = '  File "/site/tvm/relay/backend/vm.py", line 1, in _vm_wrapper\n    run()'
    outcome = Outcome(
        Status.ERROR, "run", f"Traceback (most recent call last):\n{frame}\nTVMError: std: :bad_alloc\n"
    )
    assert titles.complaint(Failure(sign(outcome), outcome)) == "std::bad_alloc"
    assert not sign(outcome).names_cause


def test_a_pass_that_prepares_the_fault_is_named():
    config = Config(None, steps=tuple(map(Step.builtin, ("FuseOps", "InferType", "Inline"))))
    failure = Failure(Signature("mismatch", "values"), Outcome(Status.OK))
    title = titles.title("abs", failure, "Inline", chain([1], "float32", "abs", config=config))
    assert title == "Inline: abs, after FuseOps, gives wrong values"


def test_the_calls_of_one_operator_are_counted():
    assert titles.subject(chain([[1]], "float32", "exp", "exp").program) == "exp (2 calls)"


@pytest.mark.parametrize(
    ("option", "words"),
    [(("tir.Simplify", {"fold": True}), "tir.Simplify.fold"), (("tir.noalias", False), "tir.noalias=False")],
)
def test_an_option_is_named_by_its_field_and_as_off_where_it_is(option, words):
    config = Config(options=(option,))
    failure = Failure(Signature("mismatch", "values"), Outcome(Status.OK))
    title = titles.title("abs", failure, None, chain([1], "float32", "abs", config=config))
    assert title == f"abs with {words} gives wrong values"


def test_the_name_of_a_loops_index_does_not_tell_checks_apart():
    def signed(index):
        frame = 'Traceback (most recent call last):\n  File "<repro>", line 1, in <module>\n    build()'
        raised = f"InternalError: Check failed: (!seen.count(buffers[{index}])) is false:"
        return sign(Outcome(Status.ERROR, "compile", f"{frame}\n{raised}\n"))

    assert signed("idx") == signed("i") != signed("0")


def test_a_tuple_that_comes_in_as_a_parameter_is_named():
    tensor = TensorType((1,), "float32")
    pair = Node(Kind.VAR, name="x", type=TupleType((tensor, tensor)))
    nodes = pair, Node(Kind.ITEM, (0,), attrs={"index": 1}, type=tensor), Node(Kind.FUNCTION, (0, 1))
    assert titles.subject(Program(nodes, {"main": 2})) == "a tuple"
