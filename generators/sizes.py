"""How large tensors and their values are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from program.choices import Choices
from program.estimate import leaves
from program.operators.site import MAX_RANK, Shape
from program.operators.spec import require

MAX_ELEMENTS = 6000
COMMON_DTYPES = {"float32": 6, "int32": 2, "float16": 2, "float64": 2}  # the others have weight 1
_NEW_ELEMENTS = 400
# A compiler may multiply two constants first, so the square of a value must still fit its dtype.
_LARGEST = {"float16": 250, "float32": 1e9, "float64": 1e12}
# A value that is less certain than this leaves nothing to compare further on.
_VAGUEST = 0.04
_DIMENSIONS = {1: 6, 2: 8, 3: 7, 4: 7, 5: 3, 6: 2, 7: 2, 8: 3, 9: 1, 16: 1, 17: 1}
_RANKS = {0: 2, 1: 4, 2: 6, 3: 5, 4: 5, 5: 2}


def draw_dimension(choices: Choices) -> int:
    return choices.weighted(_DIMENSIONS)


def draw_shape(choices: Choices, rank: int | range) -> Shape:
    if isinstance(rank, range):
        rank = choices.weighted({each: _RANKS.get(each, 1) for each in rank})
    sizes = [draw_dimension(choices) for _ in range(rank)]
    while math.prod(sizes) > _NEW_ELEMENTS:
        axis = choices.integer(0, rank - 1) if choices.chance(0.5) else sizes.index(max(sizes))
        sizes[axis] = (sizes[axis] + 1) // 2
    return tuple(sizes)


def require_comparable(value: Any) -> None:
    for leaf in leaves(value):
        array = leaf.array
        require(0 < array.size <= MAX_ELEMENTS and array.ndim <= MAX_RANK, "too large")
        if array.dtype.name in _LARGEST:
            require(np.abs(array) <= _LARGEST[array.dtype.name], "too far from 1")
        if leaf.radius is not None:
            require(leaf.radius <= _VAGUEST * np.maximum(np.abs(array.astype(np.float64)), 1), "too vague")
