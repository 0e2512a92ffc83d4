"""Reading an image between its pixels, and the errors that computed coordinates bring."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.site import Operand, Site
from program.operators.spec import require
from program.types import float_limits

# In 16 bits a coordinate is too coarse to say which pixel is meant.
WIDE_FLOATS = ("float32", "float64")
# Single precision moves no coordinate in an image of up to `_WIDEST` pixels this far.
DOUBT = 2e-3
_WIDEST = 2000


def single_precision(dtype: str) -> float:
    """The factor on a `scale` that lets coordinates and constants be float32, whatever the data is."""
    return float(float_limits("float32").eps) / float(float_limits(dtype).eps)


def require_clear(values: Any, *thresholds: Any) -> None:
    require(np.abs(values) <= _WIDEST, "too far out for single precision")
    for threshold in thresholds:
        require(np.abs(values - threshold) > DOUBT, "near a threshold")


def nearest_whole(values: np.ndarray) -> np.ndarray:
    require_clear(values, np.floor(values) + 0.5)
    return np.rint(values)


def interpolate(image: np.ndarray, coordinates: Sequence[np.ndarray]) -> np.ndarray:
    """Multilinear samples of a (channel, *space) image that zeros surround, as (channel, *points)."""
    neighbours = []
    for at, size in zip(coordinates, image.shape[1:], strict=True):
        require_clear(at)
        pixels = np.floor(at).astype(int), np.floor(at).astype(int) + 1
        neighbours.append(
            [
                (each.clip(0, size - 1), (1 - np.abs(at - each)) * (each >= 0) * (each < size))
                for each in pixels
            ]
        )
    total: Any = 0
    for corner in itertools.product(*neighbours):
        term = image[(slice(None), *(pixel for pixel, _ in corner))]
        for _, weight in corner:
            term = term * weight
        total = total + term
    return total


def coordinate_error(image: np.ndarray, reach: float, dtype: str) -> float:
    """A `scale`: a coordinate of this size is off by its rounding, which lets in some of any pixel."""
    return float(np.abs(image).max()) * (reach + 1) * single_precision(dtype)


def draw_reals(site: Site, shape: Sequence[int], low: Any, high: Any, dtype: str) -> Operand:
    """Unlike those of `Site.tensor`, these seldom land on a whole number or a half."""
    return site.given(site.choices.rng().uniform(low, high, tuple(shape)).round(2).astype(dtype))
