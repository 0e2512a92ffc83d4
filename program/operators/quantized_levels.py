"""What the quantized operators share. An integer level stands for `scale * (level - zero_point)`."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from program.operators.layouts import along
from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, require, require_fits

BYTES = ("int8", "uint8")
# Passes of level 1. Without them only Hexagon can compile these operators, as TVM's refusal says.
# The last is for the vm, which computes the lookup tables under the same pass context.
QNN_LOWERING = ("QnnLegalize", "QnnCanonicalize", "ToANormalForm")
# Scales are float32, and a few products and quotients of them may be rounded as such.
_SCALE_ERROR = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Levels:
    """A result before it is rounded to whole levels and saturated."""

    exact: np.ndarray
    dtype: str
    slack: Any = 0.5  # in levels; each rounding to the nearest adds a half
    ties: Any = np.nan  # where the documentation settles a tie, the level that it goes to

    def nearest(self) -> np.ndarray:
        require(np.isfinite(self.exact), "no level stands for this value")
        if self.dtype == "int32":
            # Sums are int32 too, so they cannot saturate at its ends.
            require_fits(self.exact * 2, self.dtype)
        return self._settled(np.rint(self.exact))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        # The zero point is added in float32 as well.
        slack = self.slack + _SCALE_ERROR * (np.abs(self.exact) + 256)
        return self._settled(np.ceil(self.exact - slack)), self._settled(np.floor(self.exact + slack))

    def _settled(self, levels: np.ndarray) -> np.ndarray:
        limits = np.iinfo(self.dtype)
        return np.asarray(np.clip(np.where(np.isnan(self.ties), levels, self.ties), limits.min, limits.max))


def rounded(
    name: str,
    meaning: Callable[..., Levels],
    draw: Callable[[Site], Draft],
    dtypes: Sequence[str] = BYTES,
    **facts: Any,
) -> Operator:
    """The spec of an operator whose meaning is real arithmetic, followed by a rounding to levels."""

    @functools.wraps(meaning)
    def reference(*operands: Any, **attrs: Any) -> np.ndarray:
        return meaning(*operands, **attrs).nearest()

    def bounds(*operands: Any, **attrs: Any) -> tuple[np.ndarray, np.ndarray]:
        return meaning(*operands, **attrs).bounds()

    defaults: dict[str, Any] = {"quantized": 1, "channelwise": True}
    return Operator(name, reference, draw, dtypes, bounds=bounds, **defaults | facts)


def per_channel(values: np.ndarray, data: np.ndarray, axis: int | None) -> np.ndarray:
    """A scale or zero point, shaped to broadcast with the data. With no axis it must be a scalar."""
    if values.ndim == 0:
        return values
    require(axis is not None, "only one scale and zero point are taken")
    return along(values, data, axis or 0)


def require_grid(scale: np.ndarray, zero_point: np.ndarray) -> None:
    """TVM's type checker does not look at all of these dtypes."""
    require(
        scale.dtype.kind == "f" != zero_point.dtype.kind, "a scale is a float, and a zero point an integer"
    )
    require(scale > 0, "a scale must be positive")


def real(data: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, axis: int | None = None) -> np.ndarray:
    require_grid(scale, zero_point)
    offsets = np.asarray(data - per_channel(zero_point, data, axis), np.float64)
    require_fits(offsets, "int32")
    return np.asarray(offsets * per_channel(scale, data, axis))


def unrounded(values: Any, scale: np.ndarray, zero_point: np.ndarray, axis: int | None = None) -> np.ndarray:
    require_grid(scale, zero_point)
    exact = values / per_channel(scale, values, axis) + per_channel(zero_point, values, axis)
    return np.asarray(exact, np.float64)


@dataclass(frozen=True)
class Grid:
    """The constants that say what the levels of one tensor stand for."""

    scale: Operand
    zero_point: Operand
    axis: int = -1

    @property
    def operands(self) -> tuple[Operand, Operand]:
        return self.scale, self.zero_point

    def values_of(self, data: Operand) -> np.ndarray:
        return real(data.array.astype(np.int64), self.scale.array, self.zero_point.array, self.axis)


def _grid(site: Site, scale: Any, zero_point: Any, axis: int = -1) -> Grid:
    return Grid(
        site.constant(np.asarray(scale, "float32")), site.constant(np.asarray(zero_point, "int32")), axis
    )


def _draw_scale(site: Site, least: float) -> float:
    """A little above `least`. Powers of two give exact ties and are lowered to shifts."""
    if site.choices.chance(0.3):
        return float(2 ** np.ceil(np.log2(least)))
    return float(f"{least * site.choices.integer(106, 180) / 100:.2g}")


def _draw_zero_point(site: Site, dtype: str) -> int:
    middle = 128 * dtype.startswith("u")
    return middle if site.choices.chance(0.3) else middle + site.choices.integer(-20, 20)


def _varied(site: Site, draw: Callable[[], Any], channels: int, chance: float) -> Any:
    return [draw() for _ in range(channels)] if channels and site.choices.chance(chance) else draw()


def _draw_axis(site: Site, shape: tuple[int, ...], axis: int | None, chance: float) -> tuple[int, int]:
    """The axis, and its number of channels if they are to have scales of their own."""
    if not shape or not chance:
        return -1, 0
    axis = site.axis(len(shape)) if axis is None else axis
    return axis, shape[axis] * site.choices.chance(chance)


def draw_input_grid(
    site: Site,
    data: Operand,
    *,
    channels: float = 0,
    axis: int | None = None,
    below: bool = False,
    reach: float = 3,
) -> Grid:
    """A grid on which the data stands for values up to about `reach`, and with `below` for positive ones.

    `channels` is the chance that each channel gets a scale of its own.
    """
    levels = data.array.astype(np.int64)
    require(levels.size, "empty operand")
    axis, count = _draw_axis(site, data.shape, axis, channels)
    limits = np.iinfo(data.dtype)

    def zero_point() -> int:
        if below:
            return max(int(levels.min()) - site.choices.integer(1, 9), limits.min)
        if site.choices.chance(0.3):
            return 0
        centre = int(np.clip(levels.mean(), -128, 255)) + site.choices.integer(-5, 5)
        return int(np.clip(centre, limits.min, limits.max))

    zero_points = _varied(site, zero_point, count, 0.6)
    span = max(int(np.abs(levels - np.mean(zero_points)).max()), 64)
    return _grid(site, _varied(site, lambda: _draw_scale(site, reach / span), count, 0.9), zero_points, axis)


def draw_output_grid(
    site: Site, values: np.ndarray, dtype: str, *, channels: float = 0, axis: int | None = None
) -> Grid:
    """A grid that holds these values, as calibration would choose it, or at times one that saturates."""
    largest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1
    room = (100 if dtype in BYTES else site.choices.pick((100, 3000))) * site.choices.weighted({1: 7, 3: 1})
    axis, count = _draw_axis(site, values.shape, axis, channels)
    scale = _varied(site, lambda: _draw_scale(site, largest / room), count, 0.9)
    return _grid(site, scale, _varied(site, lambda: _draw_zero_point(site, dtype), count, 0.6), axis)
