"""The sliding windows that convolutions and pools share. The spatial axes come last."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from program.choices import Choices
from program.operators.site import Shape
from program.operators.spec import require

Margins = Sequence[tuple[int, int]]  # before and after, for each axis


def margins(padding: Shape, rank: int) -> Margins:
    """Reads a `padding`: one number for each axis, or all the leading ones and then all the trailing."""
    require(len(padding) in (rank, 2 * rank) and min(padding) >= 0, "invalid padding")
    sides = tuple(padding) * (2 * rank // len(padding))
    return list(zip(sides[:rank], sides[rank:], strict=True))


def require_positive(rank: int, *attributes: Shape) -> None:
    for sizes in attributes:
        require(len(sizes) == rank and min(sizes) > 0, "each axis needs one positive number")


def extents(sizes: Shape, steps: Shape) -> Shape:
    """How far this many elements reach when they are `steps` apart."""
    return tuple((size - 1) * step + 1 for size, step in zip(sizes, steps, strict=True))


def _last_axes(slices: Iterable[slice]) -> Any:
    return ..., *slices


def spread(array: np.ndarray, steps: Shape, fill: Any = 0) -> np.ndarray:
    """Moves the elements of the last axes `steps` apart."""
    kept = array.ndim - len(steps)
    result = np.full(array.shape[:kept] + extents(array.shape[kept:], steps), fill, array.dtype)
    result[_last_axes(slice(None, None, step) for step in steps)] = array
    return result


def surround(array: np.ndarray, widths: Margins, fill: Any = 0) -> np.ndarray:
    """Pads the last axes. Unlike `np.pad`, it keeps Python's integers in an object array."""
    widths = [(0, 0)] * (array.ndim - len(widths)) + list(widths)
    axes = list(zip(array.shape, widths, strict=True))
    result = np.full([before + size + after for size, (before, after) in axes], fill, array.dtype)
    result[tuple(slice(before, before + size) for size, (before, _) in axes)] = array
    return result


def crop(array: np.ndarray, widths: Margins) -> np.ndarray:
    axes = list(zip(array.shape[array.ndim - len(widths) :], widths, strict=True))
    require(all(min(pair) >= 0 and sum(pair) < size for size, pair in axes), "nothing is left")
    return array[_last_axes(slice(before, size - after) for size, (before, after) in axes)]


def windows(array: np.ndarray, sizes: Shape, strides: Shape, dilation: Shape) -> np.ndarray:
    """A view with the shape (leading axes, position of the window, position in the window)."""
    require_positive(len(sizes), sizes, strides, dilation)
    axes: Any = tuple(range(-len(sizes), 0))
    view = sliding_window_view(array, extents(sizes, dilation), axes)
    return view[_last_axes(slice(None, None, step) for step in (*strides, *dilation))]


def draw_steps(choices: Choices, rank: int, chance: float) -> Shape:
    """Strides or dilations, which are all 1 unless the chance comes up."""
    if not choices.chance(chance):
        return (1,) * rank
    return (2,) * rank if choices.chance(0.4) else tuple(choices.integer(1, 3) for _ in range(rank))


def draw_padding(choices: Choices, limits: Shape) -> Shape:
    """No padding, even padding or uneven padding, up to a limit for each axis."""
    sides = choices.weighted({0: 3, 1: 4, 2: 3})
    return tuple(choices.integer(0, limit) for limit in limits * sides) or (0,) * len(limits)


def draw_window(choices: Choices, room: Shape, dilation: Shape) -> Shape:
    """A window that fits the room. It is often square, since schedules single out 1x1 and 3x3."""
    options = {1: 3, 2: 3, 3: 6, 4: 1, 5: 1}
    wanted = [choices.weighted(options) for _ in room]
    if choices.chance(0.5):
        wanted = wanted[:1] * len(room)
    axes = zip(wanted, room, dilation, strict=True)
    return tuple(min(size, (space - 1) // step + 1) for size, space, step in axes)


def padded_shape(shape: Shape, widths: Margins) -> Shape:
    return tuple(size + sum(pair) for size, pair in zip(shape, widths, strict=True))
