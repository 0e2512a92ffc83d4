"""Upsampling of volumes, which is resizing by a scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from program.operators import resize
from program.operators.layouts import draw_image, spatial_axes
from program.operators.site import Draft, Site
from program.operators.spec import require
from program.operators.variants import spec_in
from program.types import is_float

_RESIZE = spec_in(resize, "image.resize3d")
_NEAREST = "nearest_neighbor"


def _upsampling3d(
    x: np.ndarray,
    *,
    scale_d: float = 1,
    scale_h: float = 1,
    scale_w: float = 1,
    layout: str = "NCDHW",
    method: str = _NEAREST,
    coordinate_transformation_mode: str = "half_pixel",
    dtypes: Sequence[str],
) -> np.ndarray:
    size = np.take(x.shape, spatial_axes(x.shape, layout, 3)) * np.array([scale_d, scale_h, scale_w])
    require(size % 1 == 0, "the rounding of the size is not documented")
    require(coordinate_transformation_mode in ("half_pixel", "align_corners", "asymmetric"), "no such mode")
    return _RESIZE.reference(
        x,
        size=tuple(map(int, size)),
        layout=layout,
        method={_NEAREST: _NEAREST, "trilinear": "linear"}[method],
        coordinate_transformation_mode=coordinate_transformation_mode,
        dtypes=dtypes,
    )


def _draw_upsampling3d(site: Site) -> Draft:
    choices, (data, layout) = site.choices, draw_image(site, 3)
    linear = is_float(data.dtype) and choices.chance(0.5)
    modes = {"asymmetric": 3, "align_corners": 2, "half_pixel": 3 if linear else 1}
    scales = {
        f"scale_{letter}": choices.weighted({1: 3, 2: 4, 3: 1} | ({} if size % 2 else {1.5: 1, 0.5: 1}))
        for letter, size in zip(layout.lower(), data.shape, strict=True)
        if letter in "dhw"
    }
    return [data], scales | {
        "layout": layout,
        "method": "trilinear" if linear else _NEAREST,
        "coordinate_transformation_mode": choices.weighted(modes),
    }


SPECS = [replace(_RESIZE, name="nn.upsampling3d", reference=_upsampling3d, draw=_draw_upsampling3d)]
