"""Quantized results and lossy passes get the tolerance that they need, and no more."""

import numpy as np
import pytest

from harness.outcome import Status
from oracles.lossy import allowing_for, may_change_dtypes
from oracles.values import Reference
from program.case import Config, Step
from program.evaluator import evaluate
from tests.building import Builder, chain

FAKE = Config(steps=(Step.builtin("FakeQuantizationToInteger"),))
HALF = Config(steps=(Step.builtin("ToMixedPrecision"),))
BRAIN = Config(steps=(Step("ToMixedPrecision", 'relay.transform.ToMixedPrecision("bfloat16")'),))


def grid(builder, scale, zero_point=0):
    return builder.input(scale, constant=True), builder.input(zero_point, "int32", constant=True)


def with_a_tie(builder):
    """Levels 1 or 2, then exactly 3 and 127."""
    return builder.call("qnn.quantize", builder.input([0.75, 1.6, 500]), *grid(builder, 0.5))


def radius(case, config=None):
    result = evaluate(case, allowing_for(config)).result if config else evaluate(case).result
    return np.zeros(result.array.shape) if result.radius is None else result.radius


def test_only_a_tie_leaves_a_level_open():
    builder = Builder()
    assert radius(builder.case(with_a_tie(builder))).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("rounding", "levels"), [("UPWARD", [-1, 2]), ("TONEAREST", [-2, 2])])
def test_a_documented_rounding_settles_ties(rounding, levels):
    builder = Builder()
    data = builder.input([-3, 3], "int8")
    call = builder.call("qnn.requantize", data, *grid(builder, 0.25), *grid(builder, 0.5), rounding=rounding)
    result = evaluate(builder.case(call)).result
    assert (result.array.tolist(), result.radius) == (levels, None)


@pytest.mark.parametrize(
    ("name", "expected"), [("multiply", [5, 0, 0]), ("subtract", [1, 0, 0]), ("bitwise_xor", [np.inf, 0, 0])]
)
def test_an_open_level_carries_through_integer_calls(name, expected):
    builder = Builder()
    wide = builder.call("cast", with_a_tie(builder), dtype="int32")
    call = builder.call(name, wide, builder.input(5, "int32"))
    assert radius(builder.case(call)).tolist() == expected


def test_an_open_index_is_unknown():
    builder = Builder()
    index = builder.call("cast", with_a_tie(builder), dtype="int32")
    assert np.isinf(radius(builder.case(builder.call("take", builder.input([7, 8, 8, 9]), index)))[0])


def test_a_product_adds_up_the_worst_of_every_open_level():
    builder = Builder()
    data = builder.call("qnn.quantize", builder.input([[0.5] * 20]), *grid(builder, 1))
    weight, (scale, zero) = builder.input([[3, -3] * 10], "int8"), grid(builder, 1)
    call = builder.call("qnn.dense", data, weight, zero, zero, scale, scale, units=1)
    assert radius(builder.case(call)).tolist() == [[60]]


def region(output_scale):
    """Dequantize, add, tanh and quantize. The pass rounds the sum to the output's grid."""
    builder = Builder()
    left = builder.call("qnn.dequantize", builder.input(range(-60, 60), "int8"), *grid(builder, 0.013))
    right = builder.call("qnn.dequantize", builder.input(range(120), "int8"), *grid(builder, 0.007, 60))
    squashed = builder.call("tanh", builder.call("add", left, right))
    return builder.case(builder.call("qnn.quantize", squashed, *grid(builder, output_scale)))


def test_a_rewritten_region_may_be_a_few_levels_off_and_no_more(worker):
    case = region(0.011)
    outcome = worker.run(case, FAKE)
    assert outcome.status is Status.OK
    assert Reference(case).compare(FAKE, outcome.result) is None
    assert Reference(case).compare(Config(), outcome.result), "the pass lost nothing"
    assert radius(case, FAKE).max() <= 2


def test_what_saturates_inside_a_region_is_unknown():
    found = radius(region(0.008), FAKE)
    assert np.isinf(found[0])
    assert np.isfinite(found[60])


def layer():
    builder, rng = Builder(), np.random.default_rng(0)
    data, weight = (builder.input(rng.uniform(0.1, 1, (4, 8))) for _ in range(2))
    return builder.case(builder.call("sqrt", builder.call("nn.dense", data, weight)))


def test_mixed_precision_may_lose_the_digits_of_float16_and_no_more(worker):
    case = layer()
    outcome = worker.run(case, HALF)
    assert outcome.result.dtype == "float16"
    assert Reference(case).compare(HALF, outcome.result) is None
    assert Reference(case).compare(Config(), outcome.result.astype("float32"))
    assert Reference(case).compare(HALF, outcome.result * np.float16(1.05))
    assert may_change_dtypes(HALF)
    assert not may_change_dtypes(FAKE)
    keeping = (("relay.ToMixedPrecision.keep_orig_output_dtype", True),)
    assert not may_change_dtypes(Config(steps=HALF.steps, options=keeping))


def test_only_float16_overflows_and_bfloat16_is_coarser():
    case = chain([1.001, 70000, 2], "float32", "copy")
    half, brain = radius(case, HALF), radius(case, BRAIN)
    assert 0 < half[0] < brain[0]
    assert np.isinf(half[1])
    assert np.isfinite(brain[1])
    assert half[2] == brain[2] == 0


def test_a_divisor_with_no_normal_reciprocal_is_unknown_after_div_to_mul():
    builder = Builder()
    call = builder.call("divide", builder.input([9, 9], "float16"), builder.input([3, 60000], "float16"))
    found = radius(builder.case(call), Config(steps=(Step.builtin("DivToMul"),)))
    assert np.isfinite(found).tolist() == [True, False]
