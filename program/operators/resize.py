"""Nearest, linear and cubic resizing. TVM's documents refer to ONNX's `Resize` for the coordinates."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from program.operators.layouts import along, channel_first, draw_image, spatial_axes
from program.operators.movement import converted
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require
from program.operators.windows import require_positive
from program.types import FLOATS, NUMBERS, float_limits

_NEAREST = "nearest_neighbor"
_CROP = "tf_crop_and_resize"
_HALF = Fraction(1, 2)
_SINGLE_EPSILON = float(float_limits(np.float32).eps)
# Ways to pick a pixel. All in one entry must agree, because `round` does not say where a half goes.
_ROUNDINGS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "floor": (np.floor,),
    "ceil": (np.ceil,),
    "round_prefer_floor": (lambda at: np.ceil(at - 0.5),),
    "round_prefer_ceil": (lambda at: np.floor(at + 0.5),),
}
_ROUNDINGS["round"] = _ROUNDINGS["round_prefer_floor"] + _ROUNDINGS["round_prefer_ceil"]
# TVM documents no default. TensorFlow has one for these modes; for the rest it differs from ONNX's.
_USUAL_ROUNDINGS = {"asymmetric": "floor", "tf_half_pixel_for_nn": "floor", "align_corners": "round"}


def _line(old: int, new: int, mode: str, region: Sequence[float]) -> tuple[Fraction, Fraction]:
    """The coordinate in the input of the first output pixel, and the step to the next."""
    step = Fraction(old, new)
    if mode == _CROP:
        first, last = (Fraction(share) * (old - 1) for share in region)
        return (first, (last - first) / (new - 1)) if new > 1 else ((first + last) / 2, Fraction(0))
    if mode == "align_corners":
        require(new > 1, "one pixel cannot lie in both corners")
        return Fraction(0), Fraction(old - 1, new - 1)
    starts = {
        "asymmetric": Fraction(0),
        "half_pixel": step / 2 - _HALF,
        "pytorch_half_pixel": (step / 2 - _HALF) * (new > 1),
        "tf_half_pixel_for_nn": step / 2,
    }
    return starts[mode], step


def _coordinates(old: int, new: int, mode: str, region: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Where each output pixel lies in the input, and how far a compiler's idea of that may be off."""
    start, step = _line(old, new, mode, region)
    # Single precision is exact for short binary fractions, and may otherwise cross a tie.
    doubt = np.full(new, 1e-4 + 8 * _SINGLE_EPSILON * old)
    if 2**12 % start.denominator == 0:
        # The formula for a crop divides last, which may become a product with the reciprocal.
        divisors = (step.denominator, max(new - 1, 1) if mode == _CROP else 1)
        doubt[: new if all(2**12 % each == 0 for each in divisors) else 1] = 0
    return float(start) + float(step) * np.arange(new), doubt


def _outside(old: int, at: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    doubt = doubt * (old > 1)  # one pixel scales every coordinate to exactly 0
    lower, upper = ((at + shift < 0) | (at + shift > old - 1) for shift in (-doubt, doubt))
    require(lower == upper, "a coordinate is near the border")
    return lower


def _nearest_pixels(old: int, at: np.ndarray, doubt: np.ndarray, mode: str, rounding: str) -> np.ndarray:
    rounding = rounding or _USUAL_ROUNDINGS.get(mode, "")
    if (mode, rounding, len(at) % old) == ("asymmetric", "floor", 0):
        return np.arange(len(at)) // (len(at) // old)  # plain repetition
    rules = _ROUNDINGS[rounding] if rounding else _ROUNDINGS["floor"] + _ROUNDINGS["round"]
    picks = np.clip([rule(at + shift) for rule in rules for shift in (-doubt, doubt)], 0, old - 1)
    require(picks == picks[0], "a coordinate is near a tie")
    return picks[0].astype(int)


def _cubic(x: np.ndarray, axis: int, at: np.ndarray, alpha: float, exclude: int) -> np.ndarray:
    """Keys' kernel over four pixels. Those outside repeat the border, or are excluded from the mean."""
    pixels = np.floor(at).astype(int) + np.arange(-1, 3)[:, None]
    distance, inside = np.abs(pixels - at), pixels.clip(0, x.shape[axis] - 1)
    near, far = (alpha + 2, -(alpha + 3), 0, 1), np.multiply(alpha, (1, -5, 8, -4))
    weights = np.where(distance <= 1, np.polyval(near, distance), np.polyval(far, distance))
    if exclude:
        weights = weights * (pixels == inside)
        require(weights.sum(0) > 0.25, "too little of the kernel lies inside")
        weights = weights / weights.sum(0)
    taken = (x.take(each, axis) for each in inside)
    return np.sum([part * along(weight, part, axis) for part, weight in zip(taken, weights, strict=True)], 0)


def _linear(x: np.ndarray, axis: int, at: np.ndarray) -> np.ndarray:
    at = np.clip(at, 0, x.shape[axis] - 1)
    left, right = x.take(np.floor(at).astype(int), axis), x.take(np.ceil(at).astype(int), axis)
    share = along(at % 1, left, axis)
    return left * (1 - share) + right * share


def _resize(rank: int) -> Callable[..., np.ndarray]:
    canonical = channel_first(rank)

    def reference(
        x: np.ndarray,
        *,
        size: Shape,
        roi: Sequence[float] | None = None,
        layout: str = canonical,
        method: str = "linear",
        coordinate_transformation_mode: str = "half_pixel",
        rounding_method: str = "",
        cubic_alpha: float = -0.5,
        cubic_exclude: int = 0,
        extrapolation_value: float = 0.0,
        out_dtype: str = "",
        dtypes: Sequence[str],
    ) -> np.ndarray:
        require_positive(rank, size)
        require(roi is None or len(roi) == 2 * rank, "invalid region")
        require(method in (_NEAREST, "linear", "cubic"), "no such method")
        keeps_integers = method == _NEAREST and out_dtype in ("", dtypes[0])
        require(
            keeps_integers or (out_dtype or dtypes[0]) in FLOATS, "rounding to integers is not documented"
        )
        mode = coordinate_transformation_mode
        require(method == _NEAREST or mode != "tf_half_pixel_for_nn", "this mode is for the nearest neighbor")
        require(bool(roi) or mode != _CROP, "no region to crop")
        outside: Any = False
        for place, (axis, new) in enumerate(zip(spatial_axes(x.shape, layout, rank), size, strict=True)):
            old = x.shape[axis]
            at, doubt = _coordinates(old, new, mode, (roi or ())[place::rank])
            if method == _NEAREST:
                x = x.take(_nearest_pixels(old, at, doubt, mode, rounding_method), axis)
            elif method == "linear":
                x = _linear(x.astype(np.float64), axis, at)
            else:
                x = _cubic(x.astype(np.float64), axis, at, cubic_alpha, cubic_exclude)
            if mode == _CROP:
                outside = outside | along(_outside(old, at, doubt), x, axis)
        if mode == _CROP:
            return np.where(outside, converted(extrapolation_value, out_dtype or dtypes[0]), x)
        return x

    return reference


def _upsampling(
    x: np.ndarray,
    *,
    scale_h: float = 1,
    scale_w: float = 1,
    layout: str = "NCHW",
    method: str = _NEAREST,
    align_corners: bool = False,
    dtypes: Sequence[str],
) -> np.ndarray:
    scales = np.array([scale_h, scale_w])
    size = np.take(x.shape, spatial_axes(x.shape, layout, 2)) * scales
    require(size % 1 == 0, "the rounding of the size is not documented")
    # Without aligned corners no mode is documented, and only repetition is the same in all of them.
    require(align_corners or (method == _NEAREST and not (scales % 1).any()), "the coordinates are open")
    return _resize(2)(
        x,
        size=tuple(map(int, size)),
        layout=layout,
        method={_NEAREST: _NEAREST, "bilinear": "linear"}[method],
        coordinate_transformation_mode="align_corners" if align_corners else "asymmetric",
        dtypes=dtypes,
    )


def _weight_error(
    x: np.ndarray, *, method: str, layout: str, dtypes: Sequence[str], out_dtype: str = "", **_: object
) -> float:
    """Coordinates may be single precision, as ONNX's scales are. Their error lets in some of any pixel."""
    if method == _NEAREST:
        return 0
    reach = sum(size for size, letter in zip(x.shape, layout, strict=False) if letter in "DHW")
    if method == "cubic":  # its weights are steeper, and are sums of terms that cancel
        reach = 4 * reach + 16
    epsilon = max(float(float_limits(dtype).eps) for dtype in (dtypes[0], out_dtype) if dtype in FLOATS)
    return float(np.abs(x).max()) * reach * _SINGLE_EPSILON / epsilon


def _draw_resize(rank: int, site: Site) -> Draft:
    choices, (data, layout) = site.choices, draw_image(site, rank)
    old = [data.shape[axis] for axis in spatial_axes(data.shape, layout, rank)]
    modes = {"half_pixel": 3, "asymmetric": 3, "align_corners": 3, "pytorch_half_pixel": 2, _CROP: 4}
    attrs: dict[str, Any] = {
        "size": tuple(
            site.dimension() if choices.chance(0.5) else size * choices.integer(1, 3) for size in old
        ),
        "layout": layout,
        "out_dtype": site.dtype(FLOATS) if choices.chance(0.12) else "",
    }
    if data.dtype not in FLOATS or choices.chance(0.35):
        modes["tf_half_pixel_for_nn"] = 2
        attrs |= {"method": _NEAREST, "rounding_method": choices.pick(("", *_ROUNDINGS))}
    elif choices.chance(0.5 if rank < 3 else 0.15):  # over three axes, its 64 terms are slow to compile
        alpha, exclude = choices.pick((-0.5, -0.75, -1.0)), choices.integer(0, 1)
        attrs |= {"method": "cubic", "cubic_alpha": alpha, "cubic_exclude": exclude}
    mode = choices.weighted(modes)
    if mode == _CROP:
        starts = [choices.pick((0.0, 0.25, 0.125, -0.25)) for _ in old]
        ends = [choices.pick((0.75, 0.5, 1.0, 1.25)) for _ in old]
        attrs |= {"roi": (*starts, *ends), "extrapolation_value": choices.pick((0.0, 1.0, 7.0))}
    return [data], attrs | {"coordinate_transformation_mode": mode}


def _draw_upsampling(site: Site) -> Draft:
    choices, (data, layout) = site.choices, draw_image(site, 2)
    aligned = choices.chance(0.5)
    scales = {1: 2, 2: 5, 3: 2} | ({1.5: 1, 0.5: 1} if aligned else {})
    return [data], {
        "scale_h": choices.weighted(scales),
        "scale_w": choices.weighted(scales),
        "layout": layout,
        "method": "bilinear" if aligned and choices.chance(0.6) else _NEAREST,
        "align_corners": aligned,
    }


# Each axis adds two weighted pixels. `nn.upsampling` is computed by the code of `image.resize2d`.
_spec = partial(Operator, dtypes=NUMBERS, family="image.resize", rounding=2, scale=_weight_error)

SPECS = [
    *(
        _spec(f"image.resize{rank}d", _resize(rank), partial(_draw_resize, rank), weight=3)
        for rank in (1, 2, 3)
    ),
    _spec("nn.upsampling", _upsampling, _draw_upsampling),
]
