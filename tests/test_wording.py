"""A title says what is wrong, in words."""

import numpy as np
import pytest

from harness.outcome import Outcome, Status
from minimizer import wording
from oracles.signature import sign
from oracles.verdict import Failure
from program.ir import Kind, Node
from tests.building import Builder

OPERATOR = (
    'ir.Op(span=None, ty=ir.Type(span=None), name="tirx.acosh", description="", arguments=(), '
    'attrs_type_key="", num_inputs=1, support_level=10)'
)


@pytest.mark.parametrize(
    ("raised", "gist"),
    [
        (f"InternalError: unknown intrinsic {OPERATOR}", "unknown intrinsic Op(tirx.acosh)"),
        ("InternalError: Check failed: (is_float(a)) is false: load(a[0], i)", "Check failed: (is_float(a))"),
        ("InternalError: Check failed: (opt) is false: Invalid layout @", "Invalid layout @"),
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
    assert wording.complaint(Failure(sign(outcome), outcome)) == gist


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [((4, 0), "float32", "a constant with an empty tensor"), ((1,), "bool", "a constant of bool")],
)
def test_what_is_odd_about_a_constant_is_named(shape, dtype, words):
    builder = Builder()
    case = builder.case(builder.input(np.ones(shape), dtype, constant=True))
    assert wording.subject(case.program) == words


def test_a_branch_that_reduction_left_is_named_beside_the_calls():
    builder = Builder()
    x, test = builder.input([1]), builder.input(True, "bool")
    branch = Node(Kind.IF, (test, builder.call("exp", x), x), type=builder.editor.nodes[x].type)
    assert wording.subject(builder.case(builder.editor.add(branch)).program) == "exp, with a branch,"
