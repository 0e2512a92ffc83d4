"""What the passes that trade precision for speed may cost."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oracles.fake_quantization import FakeQuantization
from oracles.mixed_precision import MixedPrecision
from program.case import Config
from program.estimate import THOROUGH, Caution, Estimate, estimate_call
from program.ir import Attrs
from program.operators.spec import Operator
from program.types import float_limits, is_float

_FAST_MATH_LEVEL = 4


def allowing_for(config: Config) -> Caution:
    """How to judge a result that seems wrong under this config."""
    return replace(
        THOROUGH, fast_math=_uses_fast_math(config), rewrites=tuple(dict.fromkeys(_rewrites(config)))
    )


def _rewrites(config: Config) -> Iterator[Callable[..., Any]]:
    """`FoldConstant(fold_qnn=True)` needs none: it runs the lowering that the operators' specs allow for."""
    names = [step.name for step in config.steps]
    if sources := [step.source for step in config.steps if step.name == "FakeQuantizationToInteger"]:
        # It goes first, since the others would drop what its values remember.
        yield FakeQuantization(use_qat=any("True" in source for source in sources))
    if sources or "DivToMul" in names:  # a prerequisite of the former
        yield _by_reciprocal
    for position, step in enumerate(config.steps):
        if step.name == "ToMixedPrecision":
            dtype = "bfloat16" if "bfloat16" in step.source else "float16"
            lowered = any(name.lower().startswith("qnn") for name in names[:position])
            yield MixedPrecision(dtype, reaches_qnn=lowered)


def _by_reciprocal(spec: Operator, operands: tuple[Any, ...], attrs: Attrs, caution: Caution) -> Any:
    """The second rounding is within a quotient's allowance, unless the reciprocal is no normal number."""
    if spec.name == "divide" and is_float(operands[1].array.dtype):
        dividend, divisor = operands
        size, limits = np.abs(divisor.array.astype(np.float64)), float_limits(divisor.array.dtype)
        normal = (1 / float(limits.max) <= size) & (size <= 1 / float(limits.tiny))
        radius = np.where(normal, 0 if divisor.radius is None else divisor.radius, np.inf)
        operands = dividend, Estimate(divisor.array, radius)
    return estimate_call(spec, operands, attrs, caution)


def _uses_fast_math(config: Config) -> bool:
    if {"FastMath", "FastMathTransform"} & {*config.required, *(step.name for step in config.steps)}:
        return True
    return (
        config.opt_level >= _FAST_MATH_LEVEL
        and config.executor != "debug"
        and "FastMath" not in config.disabled
    )


def may_change_dtypes(config: Config) -> bool:
    keeps_outputs = dict(config.options).get("relay.ToMixedPrecision.keep_orig_output_dtype")
    return not keeps_outputs and any(step.name == "ToMixedPrecision" for step in config.steps)
