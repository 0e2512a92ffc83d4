"""Pools over regions of interest. A region is (image, left, top, right, bottom)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from program.operators.layouts import convert, draw_layout, reorder
from program.operators.movement import checked_indices, checked_shape, require_same
from program.operators.sampling import (
    WIDE_FLOATS,
    coordinate_error,
    interpolate,
    nearest_whole,
    require_clear,
)
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require


def _regions(
    x: np.ndarray, rois: np.ndarray, pooled_size: Shape, spatial_scale: float, dtypes: Sequence[str]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each region's image, and its first and last corner as (row, column)."""
    require_same(dtypes)
    require(rois.ndim == 2 and rois.shape[1] == 5 and len(checked_shape(pooled_size)) == 2, "wrong shape")
    require(0 < spatial_scale <= 1 and (rois[:, 0] % 1 == 0).all(), "invalid scale or image")
    require(rois[:, 1:3] <= rois[:, 3:], "the corners are crossed")
    corners = rois * spatial_scale
    require_clear(corners)
    return zip(x[checked_indices(rois[:, 0], len(x))], corners[:, 2:0:-1], corners[:, :2:-1], strict=True)


def _bin_samples(start: float, end: float, bins: int, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples on one axis as (bin, sample), and which of them are near enough to the image to count."""
    width = max(end - start, 1) / bins
    if count <= 0:
        require_clear(width, max(round(width), 1))
        count = math.ceil(width)
    at = start + width * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count)
    require_clear(at, -1, size)
    return at.clip(0, size - 1), (at > -1) & (at < size)


def _roi_align(
    x: np.ndarray,
    rois: np.ndarray,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sample_ratio: int = -1,
    layout: str = "NCHW",
    mode: str = "avg",
    dtypes: Sequence[str],
) -> np.ndarray:
    """As in Mask R-CNN: regular samples in each bin, with no shift by half a pixel."""
    x, results = convert(x, layout, "NCHW"), []
    pool: Any = {"avg": np.mean, "max": np.max}[mode]
    for image, start, end in _regions(x, rois, pooled_size, spatial_scale, dtypes):
        lines = map(_bin_samples, start, end, pooled_size, x.shape[2:], [sample_ratio] * 2, strict=True)
        (rows, good_rows), (columns, good_columns) = lines
        counted = good_rows[..., None, None] & good_columns
        require(mode == "avg" or counted.all(), "what the outside adds to a maximum is open")
        results.append(pool(interpolate(image, [rows[..., None, None], columns]) * counted, (2, 4)))
    return convert(np.stack(results), "NCHW", layout)


def _align_error(x: np.ndarray, rois: np.ndarray, *, spatial_scale: float, **attrs: Any) -> float:
    reach = np.abs(rois[:, 1:]).max() * spatial_scale + 1
    # Two coordinates are rounded, and a bin adds up to `reach` squared samples.
    return coordinate_error(x, 3 * reach, attrs["dtypes"][0])


def _bins(first: int, last: int, count: int) -> list[slice]:
    length = last - first + 1
    edges = ((first + i * length // count, first - (-(i + 1) * length // count)) for i in range(count))
    return [slice(max(start, 0), max(end, 0)) for start, end in edges]


def _roi_pool(
    x: np.ndarray,
    rois: np.ndarray,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    layout: str = "NCHW",
    dtypes: Sequence[str],
) -> np.ndarray:
    """As in Fast R-CNN: the corners snap to pixels, bins grow to whole pixels, and an empty bin gives 0."""
    require(layout == "NCHW" and x.ndim == 4, "the shapes are documented for channels first")
    result = np.zeros((len(rois), x.shape[1], *pooled_size))
    for pooled, (image, *corners) in zip(
        result, _regions(x, rois, pooled_size, spatial_scale, dtypes), strict=True
    ):
        rows, columns = map(_bins, *nearest_whole(np.array(corners)).astype(int), pooled_size, strict=True)
        for row, column in np.ndindex(*pooled_size):
            if (pixels := image[:, rows[row], columns[column]]).size:
                pooled[:, row, column] = pixels.max((1, 2))
    return result


def _draw_regions(site: Site, layout: str) -> Draft:
    choices, data, rng = site.choices, site.tensor(rank=4), site.choices.rng()
    batch, _, height, width = reorder(data.shape, layout, "NCHW")
    count, scale = choices.integer(1, 3), choices.pick((1.0, 0.5, 0.25, 0.3))
    margin = 2 * choices.chance(0.25)
    corners = rng.uniform(-margin, np.add((width, height), margin - 0.5), (count, 2, 2)) / scale
    rois = np.column_stack([rng.integers(batch, size=count), np.sort(corners, 1).reshape(count, 4).round(2)])
    return [data, site.given(rois.astype(data.dtype))], {
        "pooled_size": (choices.integer(1, 3), choices.integer(1, 4)),
        "spatial_scale": scale,
        "layout": layout,
    }


def _draw_roi_align(site: Site) -> Draft:
    operands, attrs = _draw_regions(site, draw_layout(site, 2))
    ratio, mode = site.choices.pick((-1, -1, 1, 2, 3)), site.choices.pick(("avg", "max"))
    return operands, attrs | {"sample_ratio": ratio, "mode": mode}


SPECS = [
    # The regions are steady because they hold an index. `scale` covers their rounding.
    Operator(
        "vision.roi_align",
        _roi_align,
        _draw_roi_align,
        WIDE_FLOATS,
        rounding=2,
        scale=_align_error,
        steady=(1,),
    ),
    Operator("vision.roi_pool", _roi_pool, lambda site: _draw_regions(site, "NCHW"), WIDE_FLOATS),
]
