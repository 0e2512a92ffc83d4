"""How large tensors and their values are."""

import math
from typing import Any

import numpy as np

from program.choices import Choices
from program.estimate import leaves
from program.operators.site import MAX_RANK, Shape
from program.operators.spec import require

MAX_ELEMENTS = 6000
COMMON_DTYPES = {"float32": 6, "int32": 2, "float16": 2, "float64": 2}  # the others have weight 1
EMPTY_SHARE = 0.04  # of programs that may hold empty tensors
INT64_SHARE = 0.04  # of programs whose sizes are int64, as an importer's often are
_NEW_ELEMENTS = 400
# A compiler may multiply two constants first, so the square of a value must still fit its dtype.
_LARGEST = {"float16": 250, "bfloat16": 1e9, "float32": 1e9, "float64": 1e12}
# A value that is less certain than this leaves nothing to compare further on.
_VAGUEST = 0.04
# One library call in bfloat16 is vaguer already. Up to here, the thorough estimate stays conclusive.
_VAGUEST_BFLOAT16 = 0.06
_DIMENSIONS = {1: 6, 2: 8, 3: 7, 4: 7, 5: 3, 6: 2, 7: 2, 8: 3, 9: 1, 16: 1}
# Schedules split loops by these widths, and treat the remainder apart.
_WIDTHS = {8: 6, 16: 6, 32: 5, 64: 3, 128: 1, 256: 1}
_WIDE_SHARE = 0.15
_WIDE_ELEMENTS = 800
_RANKS = {0: 2, 1: 4, 2: 6, 3: 5, 4: 5, 5: 2}


def draw_dimension(choices: Choices) -> int:
    return _draw_wide(choices) if choices.chance(_WIDE_SHARE) else choices.weighted(_DIMENSIONS)


def _draw_wide(choices: Choices) -> int:
    return choices.weighted(_WIDTHS) + choices.integer(-1, 1)


def draw_shape(choices: Choices, rank: int | range) -> Shape:
    if isinstance(rank, range):
        rank = choices.weighted({each: _RANKS.get(each, 1) for each in rank})
    if not (rank and choices.chance(_WIDE_SHARE)):
        return tuple(_draw_sizes(choices, rank, _NEW_ELEMENTS))
    wide = _draw_wide(choices)
    sizes = _draw_sizes(choices, rank - 1, _WIDE_ELEMENTS // wide)
    # The last axis is the one that is vectorized, and the second holds the channels.
    sizes.insert(choices.pick((rank - 1, 1, choices.integer(0, rank - 1))), wide)
    return tuple(sizes)


def _draw_sizes(choices: Choices, rank: int, most_elements: int) -> list[int]:
    sizes = [choices.weighted(_DIMENSIONS) for _ in range(rank)]
    while math.prod(sizes) > most_elements:
        axis = choices.integer(0, rank - 1) if choices.chance(0.5) else sizes.index(max(sizes))
        sizes[axis] = (sizes[axis] + 1) // 2
    return sizes


def emptied(choices: Choices, shape: Shape) -> Shape:
    axis = choices.integer(0, len(shape) - 1)
    return (*shape[:axis], 0, *shape[axis + 1 :])


def require_comparable(value: Any) -> None:
    for leaf in leaves(value):
        array = leaf.array
        require(array.size <= MAX_ELEMENTS and array.ndim <= MAX_RANK, "too large")
        if array.dtype.name in _LARGEST:
            require(np.abs(array) <= _LARGEST[array.dtype.name], "too far from 1")
        if leaf.radius is not None:
            vaguest = _VAGUEST_BFLOAT16 if array.dtype.name == "bfloat16" else _VAGUEST
            size = np.abs(array.astype(np.float64))
            # A quantized level is as vague as any other in its tensor, so the whole range is its measure.
            unit = size.max(initial=128) if "int" in array.dtype.name else 1
            require(leaf.radius <= vaguest * np.maximum(size, unit), "too vague")
