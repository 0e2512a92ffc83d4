"""Maximum and average pools: with a given window, adaptive and global."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from program.operators.layouts import channel_first, draw_image, spatial_axes
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, require, require_fits
from program.operators.windows import (
    Margins,
    draw_padding,
    draw_steps,
    draw_window,
    extents,
    margins,
    padded_shape,
    require_positive,
    surround,
    windows,
)
from program.types import FLOATS, NUMBERS

Reference = Callable[..., np.ndarray]


# Relay's documented formula keeps such a window, which holds no element, and Relax drops it.
_LATE = "a window lies wholly in the padding"


def _pooled_axes(x: np.ndarray, rank: int, layout: str, out_layout: str) -> Shape:
    require(out_layout in ("", layout), "a pool is not documented to change the layout")
    return spatial_axes(x.shape, layout, rank)


def overhangs(
    sizes: Sequence[int], window: Shape, strides: Shape, dilation: Shape, padding: Shape, ceil_mode: bool
) -> tuple[np.ndarray, np.ndarray]:
    """By axis, how far the last window reaches past the padding, and whether it starts past the data."""
    widths = margins(padding, len(sizes))
    slack = np.subtract(padded_shape(tuple(sizes), widths), extents(window, dilation))
    require(slack >= 0, "the window is larger than the padded data")
    overhang = -slack % strides * bool(ceil_mode)
    return overhang, (overhang > 0) & (slack + overhang >= np.add(sizes, [before for before, _ in widths]))


def require_no_late_window(sizes: Sequence[int], *geometry: Any) -> None:
    require(~overhangs(sizes, *geometry)[1], _LATE)


class _Pool:
    """The windows of one call."""

    def __init__(
        self,
        x: np.ndarray,
        axes: Shape,
        size: Shape,
        strides: Shape,
        dilation: Shape,
        padding: Shape,
        ceil_mode: bool,
    ) -> None:
        rank = len(axes)
        require_positive(rank, size, strides, dilation)
        self.axes, self.last, self.geometry = axes, tuple(range(-rank, 0)), (size, strides, dilation)
        self.x = np.moveaxis(x, axes, self.last)
        widths = margins(padding, rank)
        overhang, is_late = overhangs(self.x.shape[-rank:], size, strides, dilation, padding, ceil_mode)
        require(~is_late, _LATE)
        self.overhangs = bool(overhang.any())
        self.widths: Margins = [(a, b + extra) for (a, b), extra in zip(widths, overhang, strict=True)]
        self.counts = self._windows(np.ones(self.x.shape[-rank:], int), 0).sum(self.last)
        require(self.counts > 0, "a window lies wholly in the padding")

    def _windows(self, array: np.ndarray, fill: object) -> np.ndarray:
        return windows(surround(array, self.widths, fill), *self.geometry)

    def maximum(self) -> np.ndarray:
        return np.moveaxis(self._windows(self.x, self.x.min()).max(self.last), self.last, self.axes)

    def average(self, count_include_pad: bool) -> np.ndarray:
        require(not (count_include_pad and self.overhangs), "frameworks disagree on counting the overhang")
        divisor = math.prod(self.geometry[0]) if count_include_pad else self.counts
        return np.moveaxis(self._windows(self.x, 0).sum(self.last) / divisor, self.last, self.axes)


def _require_sum_fits(x: np.ndarray, terms: int, dtype: str) -> None:
    require_fits(np.abs(x[np.isfinite(x)]).max(initial=1) * terms, dtype)


def _windowed_references(rank: int) -> tuple[Reference, Reference]:
    ones, zeros, canonical = (1,) * rank, (0,) * rank, channel_first(rank)

    def maximum(
        x: np.ndarray,
        *,
        pool_size: Shape = ones,
        strides: Shape = ones,
        dilation: Shape = ones,
        padding: Shape = zeros,
        layout: str = canonical,
        out_layout: str = "",
        ceil_mode: bool = False,
    ) -> np.ndarray:
        axes = _pooled_axes(x, rank, layout, out_layout)
        return _Pool(x, axes, pool_size, strides, dilation, padding, ceil_mode).maximum()

    def average(
        x: np.ndarray,
        *,
        pool_size: Shape = ones,
        strides: Shape = ones,
        dilation: Shape = ones,
        padding: Shape = zeros,
        layout: str = canonical,
        out_layout: str = "",
        ceil_mode: bool = False,
        count_include_pad: bool = False,
        dtypes: Sequence[str],
    ) -> np.ndarray:
        axes = _pooled_axes(x, rank, layout, out_layout)
        _require_sum_fits(x, math.prod(pool_size), dtypes[0])
        return _Pool(x, axes, pool_size, strides, dilation, padding, ceil_mode).average(count_include_pad)

    return maximum, average


def _draw_layouts(site: Site, layout: str) -> dict[str, str]:
    return {"layout": layout, "out_layout": layout if site.choices.chance(0.1) else ""}


def _draw_windowed(rank: int, average: bool, site: Site) -> Draft:
    choices, (data, layout) = site.choices, draw_image(site, rank)
    sizes = tuple(data.shape[axis] for axis in spatial_axes(data.shape, layout, rank))
    dilation = draw_steps(choices, rank, 0.25)
    window = draw_window(choices, tuple(size + choices.chance(0.3) for size in sizes), dilation)
    geometry: dict[str, Any] = {
        "pool_size": window,
        "strides": draw_steps(choices, rank, 0.6),
        "dilation": dilation,
        "padding": draw_padding(choices, tuple(size - 1 for size in window)),
        "ceil_mode": choices.chance(0.35),
    }
    require_no_late_window(sizes, *geometry.values())
    attrs = geometry | _draw_layouts(site, layout)
    return [data], attrs | ({"count_include_pad": choices.chance(0.4)} if average else {})


def _adaptive_terms(x: np.ndarray, *, layout: str, output_size: Shape | None = (1,), **_: object) -> int:
    """No window is larger than this."""
    sizes = [size for size, letter in zip(x.shape, layout, strict=False) if letter in "DHW"]
    return math.prod(-(-size // min(output_size or (size,))) + 1 for size in sizes)


def _adaptive_reference(rank: int, average: bool) -> Reference:
    canonical = channel_first(rank)

    def reference(
        x: np.ndarray,
        *,
        output_size: Shape | None = None,
        layout: str = canonical,
        out_layout: str = "",
        dtypes: Sequence[str],
    ) -> np.ndarray:
        """Each window is the fewest elements that cover its share of the axis, as in PyTorch and MXNet."""
        axes = _pooled_axes(x, rank, layout, out_layout)
        if not output_size:
            return x
        counts = output_size * rank if len(output_size) == 1 else output_size
        require_positive(rank, counts)
        if average:
            _require_sum_fits(x, _adaptive_terms(x, layout=layout, output_size=output_size), dtypes[0])
        for axis, count in zip(axes, counts, strict=True):
            size = x.shape[axis]
            parts = (
                x.take(range(i * size // count, -(-(i + 1) * size // count)), axis) for i in range(count)
            )
            x = np.stack([part.mean(axis) if average else part.max(axis) for part in parts], axis)
        return x

    return reference


def _draw_adaptive(rank: int, site: Site) -> Draft:
    data, layout = draw_image(site, rank)
    given = site.choices.integer(0, 1) if site.choices.chance(0.2) else rank
    output_size = tuple(site.choices.weighted({1: 4, 2: 3, 3: 3, 4: 1, 5: 1, 7: 1}) for _ in range(given))
    return [data], {"output_size": output_size or None, **_draw_layouts(site, layout)}


def _global_reference(average: bool) -> Reference:
    adaptive = _adaptive_reference(2, average)

    def reference(
        x: np.ndarray, *, layout: str = "NCHW", out_layout: str = "", dtypes: Sequence[str]
    ) -> np.ndarray:
        return adaptive(x, output_size=(1,), layout=layout, out_layout=out_layout, dtypes=dtypes)

    return reference


def _draw_global(site: Site) -> Draft:
    data, layout = draw_image(site, 2)
    return [data], _draw_layouts(site, layout)


def _window_terms(_: np.ndarray, *, pool_size: Shape, **__: object) -> int:
    return math.prod(pool_size)


def _specs(kind: str) -> Iterator[Operator]:
    average = kind == "avg"
    # The average of integers has no documented rounding. That of floats is a sum and one quotient.
    spec = partial(Operator, dtypes=FLOATS if average else NUMBERS, rounding=int(average))
    adaptive = partial(spec, family=f"nn.adaptive_{kind}_pool", terms=_adaptive_terms)
    for rank in (1, 2, 3):
        yield spec(
            f"nn.{kind}_pool{rank}d",
            _windowed_references(rank)[average],
            partial(_draw_windowed, rank, average),
            family=f"nn.{kind}_pool",
            terms=_window_terms,
            weight=2,
        )
        yield adaptive(
            f"nn.adaptive_{kind}_pool{rank}d",
            _adaptive_reference(rank, average),
            partial(_draw_adaptive, rank),
        )
    # The Python API builds the global pools over one and three axes as adaptive ones.
    yield adaptive(f"nn.global_{kind}_pool2d", _global_reference(average), _draw_global)


SPECS = [*_specs("max"), *_specs("avg")]
