"""bfloat16, empty tensors, and sizes around the widths that schedules split by."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from generators.programs import Vocabulary, draw_program
from generators.scope import Scope
from generators.sizes import draw_shape
from harness.client import Worker
from minimizer.reproducer import reproducer
from minimizer.titles import subject
from oracles.signature import FailureKind, Signature
from oracles.trigger import Trigger, dataflow
from oracles.values import Reference, differences
from oracles.verdict import Failure
from program.case import Config
from program.choices import Choices
from program.editing import Editor
from program.estimate import Estimate
from program.evaluator import evaluate, plain
from program.operators import operators_of, registry
from program.operators.spec import Undefined
from program.printer import Arrays
from program.script import Phase, Script
from program.types import DTYPES, tensors
from tests.building import Builder, chain
from tests.test_reduction import reduced


@pytest.fixture(scope="module")
def worker_without_ml_dtypes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    (folder / "ml_dtypes.py").write_text("raise ImportError")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        with Worker() as started:
            yield started


def scaled_in_bfloat16():
    builder = Builder()
    data = builder.input(np.random.default_rng(0).normal(size=(30, 3)), "bfloat16")
    scaled = builder.call("multiply", data, builder.input([0.1, -3, 1000], "bfloat16"))
    return builder.case(builder.call("add", scaled, builder.input(0.5, "bfloat16", constant=True)))


def all_tensors(case):
    return [tensor for node in case.program.nodes for tensor in tensors(node.type)]


def runs_exp(case, on=lambda tensor: True):
    return case.config.gives_values and "exp" in case.program.operators and any(map(on, all_tensors(case)))


@pytest.mark.parametrize("config", [Config("graph", 3, ("y",)), Config("vm", 2), Config("debug", 0)], ids=str)
def test_bfloat16_needs_no_ml_dtypes_beside_tvm(worker_without_ml_dtypes, config):
    case = scaled_in_bfloat16()
    config = replace(config, bound=tuple(case.inputs)[1:] if config.bound else ())
    result = worker_without_ml_dtypes.run(case, config).result
    assert result.dtype.name == "bfloat16"
    assert Reference(case).compare(config, result) is None
    assert Reference(case).compare(config, (result * 1.5).astype("bfloat16")) is not None


def test_a_bfloat16_constant_is_lifted_with_its_values(worker_without_ml_dtypes):
    script = Script(scaled_in_bfloat16())
    sections = [*script.typed_module(), (Phase.CHECK, "assert 'bfloat16' not in np.sctypeDict")]
    program = worker_without_ml_dtypes.execute(sections, script.arrays.large, lift="all").module
    (constant,) = (node.value for node in program.nodes if node.value is not None)
    assert (constant.dtype.name, float(constant)) == ("bfloat16", 0.5)


def test_every_bfloat16_is_printed_exactly(worker):
    with np.errstate(invalid="ignore"):
        every = np.arange(2**16, dtype="uint16").view("bfloat16")
        every = every[~np.isnan(every)]
    case = chain(every, "bfloat16", "copy")
    assert np.array_equal(worker.run(case, Config("graph", 0)).result, every)


def test_bfloat16_is_printed_with_few_digits():
    values = np.array([0.1, -2.5, 0.73], "bfloat16")
    assert Arrays().spell(values) == 'bfloat16(np.array([0.1, -2.5, 0.73], "float32"))'


@pytest.mark.parametrize(("factor", "fails"), [(1, False), (2, True)])
def test_a_reproducer_compares_bfloat16_by_value(worker, factor, fails):
    case = scaled_in_bfloat16()
    outcome, right = worker.run(case, case.config), evaluate(case).result
    expected = Estimate((right.array * factor).astype("bfloat16"), right.radius)
    difference = next(differences(expected, -outcome.result))
    failure = Failure(Signature(FailureKind.MISMATCH, "values", ""), outcome, difference=difference)
    written = reproducer(case, failure, worker)
    body = written.source.replace("data = np.load", "# ")
    assert all(array.dtype == "float32" for array in written.arrays.values())
    assert ("AssertionError" in worker.execute([(Phase.RUN, body)], written.arrays).log) == fails


@pytest.mark.parametrize("runs", [True, False])
def test_a_reproducer_defines_the_bfloat16_helper_only_if_it_calls_it(worker, runs):
    case = chain([1], "bfloat16", "copy", config=Config(runs=runs))
    failure = Failure(Signature(FailureKind.ERROR, "", ""), outcome := worker.run(case, case.config))
    source = reproducer(case, failure, worker).source
    assert ("def bfloat16" in source) == runs
    assert worker.execute([(Phase.RUN, source)]).status == outcome.status == "ok"


def test_reduction_keeps_bfloat16_only_where_it_matters():
    case = chain([[0.37, -1.2]], "bfloat16", "exp")
    needed, _ = reduced(case, lambda case: runs_exp(case, lambda tensor: tensor.dtype == "bfloat16"))
    assert (needed.inputs["x"].dtype.name, needed.inputs["x"].tolist()) == ("bfloat16", [1])
    needless, _ = reduced(case, runs_exp)
    assert needless.inputs["x"].dtype == "float32"


def test_an_empty_dimension_that_stays_is_named():
    case = chain(np.ones((3, 0, 2)), "float32", "exp")
    needless, _ = reduced(case, runs_exp)
    assert needless.inputs["x"].shape == (1,)
    needed, _ = reduced(case, lambda case: runs_exp(case, lambda tensor: 0 in tensor.shape))
    assert needed.inputs["x"].shape == (0,)
    assert subject(needed.program) == "exp with an empty tensor"
    trigger = Trigger.of(needed, ())
    assert trigger.find(dataflow(case.program))
    assert trigger.find(dataflow(needless.program)) is None


@pytest.mark.parametrize(
    ("name", "attrs", "expected"),
    [
        ("sum", {"axis": (1,)}, [0, 0]),
        ("prod", {"axis": (1,)}, [1, 1]),
        ("max", {"axis": (0,)}, []),
        ("reshape", {"newshape": (0,), "allowzero": True}, []),
        ("max", {"axis": (1,)}, None),
        ("mean", {"axis": (1,)}, None),
        ("argmin", {"axis": (1,)}, None),
        ("reshape", {"newshape": (0, -1)}, None),
        ("nn.l2_normalize", {"eps": 1.0}, None),
    ],
)
def test_an_empty_operand_has_a_settled_meaning_or_none(name, attrs, expected):
    with pytest.raises(Undefined) if expected is None else contextlib.nullcontext():
        case = chain(np.ones((2, 0)), "float32", (name, attrs))
        assert plain(evaluate(case).result).tolist() == expected


def test_only_operators_that_allow_it_get_empty_tensors():
    with_empty = set()
    for name, spec in operators_of().items():
        for number in range(6):
            scope = Scope(Editor(), Choices.seeded(name, number), DTYPES)
            scope.has_empties = True
            for shape in ((0,), (2, 0), (0, 2, 3), (1, 2, 0, 3)):
                scope.add_param(Estimate(np.ones(shape, "float32")))
            with contextlib.suppress(Undefined):
                nodes = scope.editor.nodes
                call = nodes[scope.add_call(spec)]
                types = [call.type, *(nodes[arg].type for arg in call.args)]
                if any(0 in tensor.shape for type_ in types for tensor in tensors(type_)):
                    with_empty.add(name)
    assert {"add", "concatenate", "nn.dense", "strided_slice", "sum"} <= with_empty
    assert all(registry()[name].takes_empty for name in with_empty)


def test_empty_tensors_and_bfloat16_are_drawn_now_and_then():
    programs = []
    for number in range(300):
        with contextlib.suppress(Undefined):
            programs.append(all_tensors(draw_program(Choices.seeded(number), Vocabulary(max_calls=6))))
    assert 2 <= sum(any(0 in tensor.shape for tensor in each) for each in programs) <= 30
    dtypes = [tensor.dtype for each in programs for tensor in each]
    assert 0.005 < dtypes.count("bfloat16") / len(dtypes) < 0.08


def test_sizes_lie_on_both_sides_of_each_width_and_stay_small():
    choices = Choices.seeded("widths")
    shapes = [draw_shape(choices, 4) for _ in range(4000)]
    wanted = {width + offset for width in (8, 16, 32, 64, 128, 256) for offset in (-1, 0, 1)}
    assert wanted <= {shape[1] for shape in shapes} | {shape[3] for shape in shapes}
    assert np.median(np.prod(shapes, 1)) < 150


def test_cubic_resizing_keeps_a_parabola():
    """With alpha = -0.5, Keys' kernel is exact up to the second degree."""
    attrs = {"size": (15,), "method": "cubic", "coordinate_transformation_mode": "align_corners"}
    case = chain([[np.arange(8) ** 2]], "float64", ("image.resize1d", attrs))
    np.testing.assert_allclose(plain(evaluate(case).result)[0, 0, 2:-2], (np.arange(2, 13) / 2) ** 2)


def test_a_crop_extrapolates_outside_the_image():
    attrs = {"size": (3,), "roi": (0.25, 1.25), "extrapolation_value": 7.0}
    attrs["coordinate_transformation_mode"] = "tf_crop_and_resize"
    case = chain([[[0, 10, 20]]], "float32", ("image.resize1d", attrs))
    assert plain(evaluate(case).result).tolist() == [[[5, 15, 7]]]
