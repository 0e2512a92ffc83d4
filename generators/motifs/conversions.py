"""Chains of casts and clips."""

import numpy as np

from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import ELEMENTWISE, chain, follow, near_miss, seldom_shared, small
from program.operators.site import Operand
from program.types import DTYPES, INTEGERS, NUMBERS, float_limits, is_float


def _cast(canvas: Canvas, data: Operand, dtype: str = "") -> Operand:
    dtype = dtype or canvas.dtype(DTYPES)
    if canvas.choices.chance(0.15):
        return canvas.call("cast_like", data, canvas.tensor(dtype))
    return canvas.call("cast", data, dtype=dtype)


def _wider(canvas: Canvas, data: Operand) -> str:
    """At least as many bits, which need not mean that every value fits."""
    return canvas.dtype([dtype for dtype in NUMBERS if np.dtype(dtype).itemsize >= data.array.itemsize])


def _widen(canvas: Canvas, data: Operand) -> Operand:
    return _cast(canvas, data, _wider(canvas, data))


def _limits(dtype: str) -> tuple[float, float]:
    if is_float(dtype):
        return float(float_limits(dtype).min), float(float_limits(dtype).max)
    limits = np.iinfo(dtype)
    # A bound is a double, which rounds a 64-bit maximum up and out of the range.
    return float(limits.min), float(limits.max if limits.bits < 64 else limits.max + 1 - 2048)


def _saturate(canvas: Canvas, data: Operand, dtype: str) -> Operand:
    """Clips to the range of `dtype`, or to one that is a little off."""
    (low, high), (least, most) = _limits(dtype), _limits(data.dtype)
    low, high = (bound + canvas.choices.pick((1, -1)) * near_miss(canvas) for bound in (low, high))
    return canvas.call("clip", data, a_min=max(low, least), a_max=min(high, most))


def _cast_chain(canvas: Canvas) -> None:
    data = canvas.tensor(canvas.dtype(DTYPES))
    data = follow(canvas, data, (_widen, _widen, _cast))
    chain(canvas, seldom_shared(canvas, data), (_cast,), 1, 3)


def _cast_round_trip(canvas: Canvas) -> None:
    data = canvas.tensor(canvas.dtype(NUMBERS))
    _cast(canvas, chain(canvas, data, (_widen, _widen, _cast), 0, 2), data.dtype)


def _clip_and_casts(canvas: Canvas) -> None:
    data, narrow = canvas.tensor(canvas.dtype(NUMBERS)), canvas.dtype(INTEGERS)
    clipped = canvas.apply("clip", data) if canvas.choices.chance(0.4) else _saturate(canvas, data, narrow)
    result = _cast(canvas, seldom_shared(canvas, clipped), narrow)
    if canvas.choices.chance(0.6):
        result = _cast(canvas, seldom_shared(canvas, result), data.dtype)
    chain(canvas, result, (_cast, _cast, "clip"), 0, 2)


def _idle_clip(canvas: Canvas) -> None:
    data = canvas.tensor(canvas.dtype(NUMBERS))
    data = follow(canvas, data, (_cast,)) if canvas.choices.chance(0.5) else data
    if data.dtype in NUMBERS:
        chain(canvas, _saturate(canvas, data, data.dtype), ("clip", _cast), 0, 1)


def _shared_cast(canvas: Canvas) -> None:
    data = small(canvas, ("int8", "uint8", "int16", "float16", "int32", "float32"))
    wider = [dtype for dtype in NUMBERS if np.dtype(dtype).itemsize > data.array.itemsize]
    wide = canvas.call("cast", data, dtype=canvas.dtype(NUMBERS if near_miss(canvas) else wider))
    left, right = (follow(canvas, wide, ELEMENTWISE) for _ in range(2))
    if canvas.choices.chance(0.6):
        canvas.call(canvas.choices.pick(("add", "maximum")), left, right)


MOTIFS = [
    Motif(_cast_chain, ("SimplifyExpr",), weight=2),
    Motif(_cast_round_trip, ("SimplifyExpr",)),
    Motif(_clip_and_casts, ("SimplifyExpr",), weight=2),
    Motif(_idle_clip, ("SimplifyExpr",)),
    Motif(_shared_cast, ("CanonicalizeCast",)),
]
