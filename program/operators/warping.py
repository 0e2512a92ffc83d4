"""Operators that sample an image at coordinates which an operand holds, and the grids for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.layouts import convert, draw_layout, reorder
from program.operators.movement import (
    USUAL_INDEX_DTYPES,
    checked_indices,
    checked_shape,
    draw_indices,
    require_same,
)
from program.operators.sampling import (
    DOUBT,
    WIDE_FLOATS,
    coordinate_error,
    draw_reals,
    interpolate,
    nearest_whole,
    require_clear,
)
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require


def _affine_grid(matrices: np.ndarray, *, target_shape: Shape, dtypes: Sequence[str]) -> np.ndarray:
    require(matrices.shape[1:] == (2, 3) and len(target_shape) == 2, "not affine maps of the plane")
    require(min(checked_shape(target_shape)) > 1, "one pixel cannot span [-1, 1]")
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in target_shape), indexing="ij")
    return np.tensordot(matrices, np.stack([x, y, np.ones_like(x)]), 1)


def _draw_affine_grid(site: Site) -> Draft:
    matrices = site.tensor(shape=(site.choices.integer(1, 3), 2, 3))
    return [matrices], {"target_shape": tuple(site.choices.integer(2, 9) for _ in range(2))}


def _source(normalized: np.ndarray, size: int, padding_mode: str, align_corners: bool) -> np.ndarray:
    """A coordinate in pixels."""
    if padding_mode == "reflection":
        normalized = 1 - np.abs((normalized + 1) % 4 - 2)
    at = (size - 1) / 2 + normalized * (size - bool(align_corners)) / 2
    return at if padding_mode == "zeros" else at.clip(0, size - 1)


def _grid_sample(
    x: np.ndarray,
    grid: np.ndarray,
    *,
    method: str = "bilinear",
    layout: str = "NCHW",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same(dtypes)
    require(layout == {4: "NCHW", 5: "NCDHW"}[x.ndim], "the shapes are documented for channels first")
    require(grid.ndim == x.ndim and grid.shape[:2] == (len(x), x.ndim - 2), "the grid does not fit")
    require(method in ("bilinear", "nearest"), "the cubic spline is not documented")
    require(padding_mode in ("zeros", "border", "reflection"), "no such padding")
    require_clear(grid * max(x.shape[2:]))

    def sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
        axes = zip(points[::-1], image.shape[1:], strict=True)
        at = [_source(each, size, padding_mode, align_corners) for each, size in axes]
        return interpolate(image, list(map(nearest_whole, at)) if method == "nearest" else at)

    return np.stack(list(map(sample, x, grid, strict=True)))


def _grid_error(x: np.ndarray, grid: np.ndarray, *, dtypes: Sequence[str], **_: object) -> float:
    return coordinate_error(x, sum(x.shape[2:]) * (1 + np.abs(grid).max()), dtypes[0])


def _draw_grid_sample(site: Site) -> Draft:
    choices = site.choices
    data = site.tensor(rank=5 if choices.chance(0.3) else 4)
    shape = (data.shape[0], data.rank - 2, *(choices.integer(1, 3) for _ in data.shape[2:]))
    method, reach = choices.pick(("bilinear", "nearest")), choices.pick((1, 1.5, 4))
    if method == "bilinear" and choices.chance(0.5):
        grid = site.tensor(data.dtype, shape=shape, low=-reach, high=reach)
    else:
        grid = draw_reals(site, shape, -reach, reach, data.dtype)
    return [data, grid], {
        "method": method,
        "layout": "NCHW" if data.rank == 4 else "NCDHW",
        "padding_mode": choices.pick(("zeros", "border", "reflection")),
        "align_corners": not choices.chance(0.5),
    }


def _crop_line(start: float, end: float, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the samples lie on one axis, and which of them are in the image."""
    at = np.linspace(start, end, count)
    # An axis of one pixel scales every coordinate to exactly 0.
    if size > 1:
        require_clear(at * (size - 1), 0, size - 1)
    at = at * (size - 1)
    return at.clip(0, size - 1), (at > -DOUBT) & (at < size - 1 + DOUBT)


def _crop_and_resize(
    x: np.ndarray,
    boxes: np.ndarray,
    box_indices: np.ndarray,
    *,
    crop_size: Shape,
    layout: str,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    out_dtype: str = "",
    dtypes: Sequence[str],
) -> np.ndarray:
    """As in TensorFlow, a box is (top, left, bottom, right), with 0 and 1 at the outer pixels' centres."""
    x = convert(x, layout, "NCHW")
    require(boxes.shape == (*box_indices.shape, 4) and boxes.ndim == 2, "the boxes do not fit")
    require(dtypes[1] in WIDE_FLOATS and dtypes[2] in USUAL_INDEX_DTYPES, "wrong dtypes")
    require(len(crop_size) == 2 and min(checked_shape(crop_size)) > 1, "one sample cannot span a box")
    require(method in ("bilinear", "nearest_neighbor") and out_dtype in ("", *WIDE_FLOATS), "no meaning")

    def crop(box: np.ndarray, index: int) -> np.ndarray:
        (rows, good_rows), (columns, good_columns) = map(
            _crop_line, box[:2], box[2:], crop_size, x.shape[2:], strict=True
        )
        at = [rows[:, None], columns]
        pixels = interpolate(x[index], at if method == "bilinear" else list(map(nearest_whole, at)))
        return np.where(good_rows[:, None] & good_columns, pixels, extrapolation_value)

    return convert(
        np.stack(list(map(crop, boxes, checked_indices(box_indices, len(x)), strict=True))), "NCHW", layout
    )


def _crop_error(x: np.ndarray, boxes: np.ndarray, *_: object, layout: str, **attrs: Any) -> float:
    reach = sum(reorder(x.shape, layout, "NCHW")[2:]) * np.abs(boxes).max()
    narrowest = "float32" if "float32" in (attrs["out_dtype"], *attrs["dtypes"]) else "float64"
    return coordinate_error(np.append(x, attrs["extrapolation_value"]), reach, narrowest)


def _draw_crop_and_resize(site: Site) -> Draft:
    choices, data, count = site.choices, site.tensor(rank=4), site.choices.integer(1, 3)
    outside = 0.3 * choices.chance(0.5)
    boxes = draw_reals(site, (count, 4), 0.01 - outside, 0.99 + outside, "float32")
    return [data, boxes, draw_indices(site, (count,), data.shape[0], USUAL_INDEX_DTYPES)], {
        "crop_size": (choices.integer(2, 5), choices.integer(2, 5)),
        "layout": draw_layout(site, 2),
        "method": choices.pick(("bilinear", "nearest_neighbor")),
        "extrapolation_value": choices.pick((0.0, 1.0, -2.5)),
        "out_dtype": site.dtype(WIDE_FLOATS) if choices.chance(0.15) else "",
    }


SPECS = [
    Operator(
        "image.affine_grid",
        _affine_grid,
        _draw_affine_grid,
        WIDE_FLOATS,
        rounding=2,
        scale=lambda matrices, dtypes, **_: coordinate_error(matrices, 2, dtypes[0]),
    ),
    Operator(
        "image.grid_sample", _grid_sample, _draw_grid_sample, WIDE_FLOATS, rounding=2, scale=_grid_error
    ),
    Operator(
        "image.crop_and_resize",
        _crop_and_resize,
        _draw_crop_and_resize,
        WIDE_FLOATS,
        rounding=2,
        scale=_crop_error,
    ),
]
