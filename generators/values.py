"""Draws the elements of inputs and constants."""

import math

import numpy as np

from program.choices import Choices
from program.operators.site import Shape
from program.operators.spec import require
from program.types import is_float

_REACHES = {2: 6, 8: 3, 40: 1}
# With three digits, a sum or a steep function of larger values is too vague to compare.
_BFLOAT16_REACHES = {1: 6, 2: 3, 8: 1}


def draw_array(
    choices: Choices, shape: Shape, dtype: str, low: float | None, high: float | None
) -> np.ndarray:
    rng = choices.rng()
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    draw = _floats if is_float(dtype) else _integers
    array = draw(choices, rng, shape, dtype, low, high)
    # Simplifiers look for constants whose elements are all the same.
    return np.full(shape, array.flat[0], dtype) if array.size and choices.chance(0.06) else array


def _window(reach: float, low: float | None, high: float | None) -> tuple[float, float]:
    """The part of [low, high] that is nearest to [-reach, reach]."""
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    require(low <= high, "no value fits")
    return max(low, min(-reach, high - reach)), min(high, max(reach, low + reach))


def _floats(
    choices: Choices,
    rng: np.random.Generator,
    shape: Shape,
    dtype: str,
    low: float | None,
    high: float | None,
) -> np.ndarray:
    start, end = _window(choices.weighted(_BFLOAT16_REACHES if dtype == "bfloat16" else _REACHES), low, high)
    # Whole numbers and halves land on ties and thresholds; two decimals keep a report short.
    steps = choices.weighted({100: 6, 2: 2, 1: 1})
    values = np.round(rng.uniform(start, end, shape) * steps) / steps
    return np.asarray(np.clip(values, start, end) + 0.0).astype(dtype)  # adding zero turns -0 into 0


def _integers(
    choices: Choices,
    rng: np.random.Generator,
    shape: Shape,
    dtype: str,
    low: float | None,
    high: float | None,
) -> np.ndarray:
    limits = np.iinfo(dtype)
    least = limits.min if low is None else max(limits.min, math.ceil(low))
    most = limits.max if high is None else min(limits.max, math.floor(high))
    start, end = _window(choices.weighted({3: 4, 9: 4, 100: 3, 2**64: 5}), least, most)
    return np.asarray(rng.integers(int(start), int(end), shape, dtype=np.dtype(dtype), endpoint=True))
