"""Sizes that are int64, and calls that are valid although nothing may use their result."""

from dataclasses import replace

import numpy as np
import pytest

from generators.programs import Vocabulary, draw_sweep
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from oracles.values import Reference
from oracles.verdict import Trial, judge
from program.case import Config, Step
from program.choices import Choices
from program.evaluator import evaluate, plain
from program.operators import registry
from program.operators.spec import Undefined
from tests.building import Builder, chain
from tests.test_operators import lifted


def broadcast_before_argmax(is_output, config):
    builder = Builder()
    x = builder.input([[1, 3], [4, 2]])
    wide = builder.call("broadcast_to", x, shape=(2, 2))
    builder.editor.change(wide, int64_sizes=("shape",))
    return builder.case(*[wide] * is_output, builder.call("argmax", wide, axis=(0,)), config=config)


def verdict(worker, case):
    return judge(Trial(case.config, worker.run(case, case.config), Reference(case)))


def test_int64_sizes_survive_printing_and_lifting(worker):
    builder = Builder()
    x = builder.input([1, 2])
    wide = builder.call("broadcast_to", builder.call("tile", x, reps=(2,)), shape=(3, 4))
    for index in (x, wide):
        builder.editor.change(index, int64_sizes=("shape",))
    twice = lifted(worker, lifted(worker, builder.case(wide)))
    assert [node.int64_sizes for node in twice.program.nodes[:3]] == [("shape",), (), ("shape",)]


def test_an_index_may_have_the_dtype_of_the_sizes(worker):
    case = broadcast_before_argmax(False, Config("graph"))
    assert worker.run(case, case.config).result.dtype == "int64"
    assert verdict(worker, case) is None
    plain_sizes = chain([[1, 3], [4, 2]], "float32", ("argmax", {"axis": (0,)}))
    assert Reference(plain_sizes).compare(Config(), np.array([1, 0], "int64")).aspect == "dtype"


def test_a_pass_may_change_the_dtype_of_sizes(worker):
    case = chain([1, 2], "float32", "exp", config=Config(None, checked=True))
    outcome = worker.run(case, case.config)
    before = outcome.results[0][0]
    for after, is_kept in (("[T.int64(2)]", True), ("[T.int64(3)]", False)):
        changed = replace(outcome, results=((before, before.replace("[2]", after)),))
        assert (judge(Trial(case.config, changed, Reference(case))) is None) == is_kept


def test_no_other_pass_is_blamed_for_what_type_inference_does_by_itself(worker):
    case = broadcast_before_argmax(True, Config(None, steps=(Step.builtin("FoldConstant"),)))
    investigation = Investigation(case, verdict(worker, case), Examiner([worker]))
    investigation.reduce()
    investigation.blame()
    assert [step.name for step in investigation.case.config.steps] == [investigation.culprit] == ["InferType"]
    assert "with int64 sizes" in investigation.report().title


def test_a_window_that_starts_past_the_data_has_no_settled_meaning():
    attrs = {"pool_size": (1,), "strides": (2,), "ceil_mode": True}
    assert plain(evaluate(chain([[[1, 2, 3]]], "float32", ("nn.max_pool1d", attrs))).result).size == 2
    with pytest.raises(Undefined, match="wholly in the padding"):
        chain([[[1, 2, 3, 4]]], "float32", ("nn.max_pool1d", attrs))


def test_a_sweep_divides_by_zero_and_nothing_uses_the_quotient():
    infinite = 0
    for seed in range(20):
        case = draw_sweep(Choices.seeded(seed), Vocabulary(("divide",)))
        program, values = case.program, evaluate(case).values
        for index in (index for index in program.calls if not np.isfinite(values[index].array).all()):
            infinite += 1
            assert set(program.users[index]).isdisjoint(program.calls)
    assert infinite


def test_vectors_have_a_dense_product():
    product = registry()["nn.dense"].reference(np.ones(3), np.ones((2, 3)), dtypes=["float32"] * 2)
    assert product.tolist() == [3, 3]
