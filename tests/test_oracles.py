"""A mismatch must be real, and one cause has one signature."""

from dataclasses import replace

import numpy as np
import pytest

from minimizer.wording import actual_behavior
from oracles.cause import Cause, Workaround
from oracles.duplicates import explains, supersedes
from oracles.signature import Signature, sign
from oracles.trigger import Trigger, dataflow
from oracles.tvm_text import parse_error, without_local_paths
from oracles.values import Difference, Reference
from oracles.verdict import Failure
from program.case import Config
from program.evaluator import evaluate, plain
from program.operators.spec import Undefined
from program.script import Phase
from tests.building import Builder, chain


def verdict(case, actual, dtype=None, config=None):
    actual = np.array(actual, dtype or plain(evaluate(case).result).dtype)
    difference = Reference(case).compare(config or Config(), actual)
    return difference and difference.aspect


def test_shape_dtype_and_values_are_compared():
    case = chain([1, 2], "int32", "negative")
    assert verdict(case, [-1, -2]) is None
    assert verdict(case, [-1, -3]) == "values"
    assert verdict(case, [[-1, -2]]) == "shape"
    assert verdict(case, [-1, -2], "int64") == "dtype"


def test_the_tolerance_follows_the_dtype():
    off = np.exp(1) * 1.002
    assert verdict(chain([1], "float16", "exp"), [off]) is None
    assert verdict(chain([1], "float32", "exp"), [off]) == "values"
    assert verdict(chain([1], "float64", "exp"), [np.float32(np.exp(1))]) == "values"


def test_moved_values_must_be_exact():
    assert verdict(chain([1.5], "float32", "copy"), [np.nextafter(np.float32(1.5), 2)]) == "values"
    assert verdict(chain([2**62 + 1], "int64", "copy"), [2**62]) == "values"


def test_cancellation_widens_the_tolerance():
    def sum_of(*values):
        return chain(values, "float32", "sum")

    assert verdict(sum_of(1e6, 1, -1e6), 1.06) is None
    assert verdict(sum_of(0.5, 0.25, 0.25), 1.06) == "values"


def norm_of(values, name="relax.nn.layer_norm", dtype="float32"):
    builder, axes = Builder(), {"axes": (0,)} if name.startswith("relax") else {}
    operands = (builder.input(each, dtype) for each in (values, [1] * len(values), [0] * len(values)))
    return builder.case(builder.call(name, *operands, **axes))


def test_a_norm_of_relax_may_take_its_variance_from_the_mean_of_squares():
    x = np.array([1.62, 1.66], "float32")
    one_pass = (x - x.mean()) / np.sqrt(np.mean(x * x) - x.mean() ** 2 + np.float32(1e-5))
    assert verdict(norm_of(x), one_pass) is None
    assert verdict(norm_of(x), one_pass * 1.05) == "values"
    assert verdict(norm_of(x - x.mean()), one_pass * 1.0001) == "values"
    assert verdict(norm_of(x, "nn.layer_norm"), one_pass) == "values"


@pytest.mark.parametrize(("values", "dtype"), [([30.1] * 5, "float32"), ([300, 301, 302], "float16")])
def test_a_variance_that_rounding_could_make_negative_is_inconclusive(values, dtype):
    assert verdict(norm_of(values, dtype=dtype), [np.nan] * len(values)) is None


def test_fast_math_has_its_own_tolerance():
    case, off = chain([1], "float32", "tanh"), [np.tanh(1) + 8e-6]
    assert verdict(case, off, config=Config("graph", 4)) is None
    assert verdict(case, off, config=Config("graph", 3)) == "values"


def test_only_an_element_at_a_threshold_is_inconclusive():
    case = chain([2, 2.5], "float32", "log", "exp", "floor")
    assert verdict(case, [1, 2]) is None
    assert verdict(case, [2, 2]) is None
    assert verdict(case, [2, 3]) == "values"


def test_equality_and_poles_of_rounded_values_are_inconclusive():
    builder = Builder()
    x = builder.input([3.3])
    again = builder.call("exp", builder.call("log", x))
    equal = builder.case(builder.call("equal", again, x))
    assert verdict(equal, [True]) is None
    assert verdict(equal, [False]) is None
    assert verdict(chain([np.pi / 2], "float32", "tan"), [5]) is None


def test_a_near_tie_is_inconclusive():
    assert verdict(chain([1, 1 + 1e-7], "float32", "exp", "argmax"), 0) is None
    assert verdict(chain([1, 1.01], "float32", "exp", "argmax"), 0) == "values"


def test_nan_counts_only_where_it_is_documented():
    assert verdict(chain([-1], "float32", "sqrt", "nn.relu"), [0]) is None
    assert verdict(chain([np.nan], "float32", "isnan"), [False]) == "values"
    assert verdict(chain([4], "float32", "sqrt"), [np.nan]) == "values"


@pytest.mark.parametrize(
    ("name", "left", "right", "dtype"),
    [
        ("add", 100, 100, "int8"),
        ("multiply", 2**40, 2**40, "int64"),
        ("subtract", 1, 2, "uint64"),
        ("divide", 1, 0, "int32"),
        ("left_shift", 1, 32, "int32"),
    ],
)
def test_undefined_arithmetic_is_refused(name, left, right, dtype):
    builder = Builder()
    with pytest.raises(Undefined):
        builder.call(name, builder.input([left], dtype), builder.input([right], dtype))


def test_one_fault_has_one_signature_on_every_executor_and_program(worker):
    cases = [chain([1], "uint8", "sign"), chain([[1, 2]], "uint64", "transpose", "sign")]
    signatures = {
        sign(worker.run(case, Config(executor))) for case in cases for executor in ("graph", "vm", "debug")
    }
    (signature,) = signatures
    assert signature.kind == "error"
    assert signature.names_cause
    assert (
        sign(worker.run(chain([1], "uint64", ("clip", {"a_min": 0, "a_max": 3})), Config())) not in signatures
    )


def test_the_type_checkers_own_complaint_is_kept(worker):
    outcome = worker.run(chain([1], "float16", ("nn.l2_normalize", {"eps": 1.0})), Config())
    assert parse_error(outcome.log).message == "data types float16 and float32 do not match in BroadcastRel"


def test_a_refusal_at_run_time_is_one_missing_feature(worker):
    outcomes = [
        worker.run(chain([2, 1], dtype, name), Config(executor))
        for dtype, name, executor in [("uint8", "argsort", "graph"), ("int16", "sort", "vm")]
    ]
    (signature,) = set(map(sign, outcomes))
    assert signature.kind == "unsupported"


def cause(case, kind="mismatch", culprit=None, check="values", site=""):
    workaround = Workaround(disabled=(culprit,)) if culprit else None
    return Cause(Signature(kind, check, site), Trigger.of(case, (("graph", 2),)), culprit, workaround)


def test_a_trigger_matches_what_is_essential_and_no_less():
    narrowing = ("cast", {"dtype": "float16"})
    trigger = cause(chain([1], "float64", narrowing)).trigger
    assert trigger.find(dataflow(chain([[1, 2]], "float64", "exp", narrowing, "abs").program))
    assert trigger.find(dataflow(chain([1], "float32", narrowing).program)) is None
    pair = cause(chain([1], "float32", "exp", "copy")).trigger
    assert pair.find(dataflow(chain([1], "float32", "exp", "abs").program))
    assert pair.find(dataflow(chain([1], "float32", "abs", "exp").program)) is None


def test_duplicates_are_told_from_other_faults():
    argmax = cause(chain([0], "uint32", "argmax"))
    assert explains(argmax, cause(chain([[127]], "int8", "argmin")))
    assert not explains(argmax, cause(chain([1], "uint32", "sum")))
    assert not explains(
        cause(chain([0], "float32", "argmax")),
        cause(chain([0], "float32", "argmax"), "error", None, "a check", "reduce.cc"),
    )
    simplified = cause(chain([1], "float32", "exp", "log"), culprit="SimplifyExpr")
    assert not explains(simplified, cause(chain([1], "float32", "sqrt", "abs"), culprit="SimplifyExpr"))
    assert not explains(simplified, cause(chain([1], "float32", "exp", "log"), culprit="FastMath"))


def test_an_ignored_attribute_is_one_fault_whatever_its_symptoms():
    def pool(**attrs):
        return chain(np.ones((1, 2, 2, 2)), "float32", ("nn.max_pool2d", attrs))

    error = cause(pool(layout="NHWC"), "error", None, "Divide by zero", "pooling.h")
    wrong = cause(pool(layout="NHWC", strides=(2, 2)))
    assert explains(error, wrong)
    assert supersedes(wrong, error)
    assert not explains(error, cause(pool(strides=(2, 2)), "error", None, "another check", "pooling.h"))


def test_a_call_that_passes_a_fault_on_is_no_new_fault():
    root = cause(chain([1], "uint16", "abs"), "error", None, "Assert fail:")
    longer = cause(chain([1], "uint16", "abs", "sum"), "error", None, "dtypes differ", "reduce.cc")
    assert not explains(root, longer)
    assert explains(root, replace(longer, companions=(root.signature,)))


def test_a_guess_covers_the_family_at_that_dtype():
    first = cause(chain([0.5], "float16", "acos")).trigger
    guess = first.guess_at(chain([0.5], "float16", "abs", "asin").program, named="")
    assert guess.find(dataflow(chain([0.5], "float16", "atan").program))
    assert guess.find(dataflow(chain([0.5], "float32", "atan").program)) is None


def test_local_paths_are_removed():
    text = 'File "/home/a b/venv/tvm/relay/op.py", at /opt/me/tvm/src/a.cc:3 in /home/me/run.py; 1/2/3'
    assert without_local_paths(text) == 'File "tvm/relay/op.py", at tvm/src/a.cc:3 in run.py; 1/2/3'


def test_a_syntax_error_is_signed_and_told_by_its_own_words(worker):
    def parsed(body):
        text = f'#[version = "0.0.5"]\ndef @main() {{ {body} }}'
        return worker.execute([(Phase.COMPILE, f"relay.fromtext({text!r})")])

    large, larger = parsed("9223372036854775808i64"), parsed("9223372036854775809i64")
    assert parse_error(large.log).message.startswith("invalid integer number")
    assert sign(large) == sign(larger) != sign(parsed("let %a: ref(int8) = 1; %a"))
    assert sign(parsed("add(1, 2f)")) == Signature("error", "DiagnosticError")


def test_an_error_from_one_of_tvms_threads_is_told_without_its_wrapper():
    error = parse_error(
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    search()\n'
        "TVMError: Parallel_for error with [17:06:53] /tvm/src/rules.cc:769: InternalError: Check failed: (a)"
    )
    assert (error.type, error.message) == ("InternalError", "Check failed: (a)")
    assert error.check_file == "/tvm/src/rules.cc"


def test_a_tensor_in_the_place_of_a_tuple_can_be_reported():
    tensor = np.ones(1)
    failure = Failure(
        Signature("mismatch", "structure"), None, Difference("structure", (), (tensor,), tensor)
    )
    assert actual_behavior(failure, 1, 1) == ("There is no error, but the result is:", "a tensor")
