"""The layers of one-shot detectors: SSD's anchors, as MXNet defines them, and Darknet's reorganisation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import require_same
from program.operators.sampling import WIDE_FLOATS, draw_reals, require_clear, single_precision
from program.operators.site import Draft, Site
from program.operators.spec import Operator, python_call, require
from program.types import DTYPES


def _corners(centres: np.ndarray, sizes: np.ndarray, clip: bool) -> np.ndarray:
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
    return corners.clip(0, 1) if clip else corners


def _multibox_prior(
    x: np.ndarray,
    *,
    sizes: Sequence[float] = (1.0,),
    ratios: Sequence[float] = (1.0,),
    steps: Sequence[float] = (-1.0, -1.0),
    offsets: Sequence[float] = (0.5, 0.5),
    clip: bool = False,
    dtypes: Sequence[str],
) -> np.ndarray:
    """Around each pixel: a square of every size, then the first size in every further ratio."""
    _, _, height, width = x.shape
    require(ratios[0] == 1, "versions of MXNet disagree on whether the first ratio is used")
    require(min(*sizes, *ratios) > 0 and all(step > 0 or step == -1 for step in steps), "not positive")
    axes = zip((height, width), offsets, steps, strict=True)
    rows, columns = ((np.arange(n) + offset) * (step if step > 0 else 1 / n) for n, offset, step in axes)
    shapes = [(size, size) for size in sizes] + [(sizes[0] * r**0.5, sizes[0] / r**0.5) for r in ratios[1:]]
    centres = np.stack(np.meshgrid(columns, rows), -1)[:, :, None]
    return _corners(centres, np.multiply(shapes, (height / width, 1)), clip).reshape(1, -1, 4)


def _prior_error(x: np.ndarray, clip: bool, **attrs: Any) -> float:
    largest = np.abs(_multibox_prior(x, clip=False, **attrs)).max()
    return float(largest) * single_precision(attrs["dtypes"][0])


def _draw_multibox_prior(site: Site) -> Draft:
    choices = site.choices
    return [site.tensor(rank=4)], {
        "sizes": tuple(choices.subset((1.0, 0.5, 0.25, 0.1), at_least=1)[:3]),
        "ratios": (1.0, *choices.subset((2.0, 0.5, 3.0))),
        "steps": tuple(choices.pick((-1.0, -1.0, 0.1, 0.5)) for _ in range(2)),
        "offsets": tuple(choices.pick((0.5, 0.5, 0.0, 0.2)) for _ in range(2)),
        "clip": choices.chance(0.4),
    }


def _decoded(shifts: np.ndarray, anchors: np.ndarray, variances: Sequence[float], clip: bool) -> np.ndarray:
    shifts = shifts.reshape(len(shifts), -1, 4) * np.reshape(variances, 4)
    centres, sizes = (anchors[..., :2] + anchors[..., 2:]) / 2, anchors[..., 2:] - anchors[..., :2]
    return _corners(centres + shifts[..., :2] * sizes, sizes * np.exp(shifts[..., 2:]), clip)


def _transform_loc(
    probabilities: np.ndarray,
    shifts: np.ndarray,
    anchors: np.ndarray,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    keep_background: bool = False,
    dtypes: Sequence[str],
) -> Any:
    """Rows of (class, score, box), and their count. Class 0 of the probabilities is the background."""
    require_same(dtypes)
    batch, _, count = probabilities.shape
    require(shifts.shape == (batch, 4 * count) and anchors.shape == (1, count, 4), "the shapes differ")
    scores, classes = probabilities.max(1), probabilities.argmax(1) - (not keep_background)
    require((probabilities == scores[:, None]).sum(1) == 1, "the order of ties is open")
    require_clear(scores, threshold)
    require((scores > max(threshold, 0)) & (classes >= 0), "a dropped box leaves a row that is undefined")
    rows = np.dstack([classes, scores, _decoded(shifts, anchors, variances, clip)])
    return rows, np.full(batch, count)


def _loc_error(_: np.ndarray, shifts: np.ndarray, anchors: np.ndarray, **attrs: Any) -> float:
    largest = np.abs(_decoded(shifts, anchors, attrs["variances"], clip=False)).max()
    return max(float(largest), 1) * single_precision(attrs["dtypes"][0])


def _draw_transform_loc(site: Site) -> Draft:
    choices, rng = site.choices, site.choices.rng()
    batch, classes, count = choices.integer(1, 2), choices.integer(2, 4), choices.integer(1, 5)
    shifts, keep_background = site.tensor(shape=(batch, 4 * count), low=-4, high=4), choices.chance(0.3)
    scores = rng.random((batch, classes, count))
    scores[:, 0] *= keep_background
    scores = (scores.argsort(1).argsort(1) + rng.uniform(0.3, 0.9, scores.shape)) / classes
    anchors = draw_reals(site, (1, count, 4), (0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1), shifts.dtype)
    return [site.given(scores.round(2).astype(shifts.dtype)), shifts, anchors], {
        "clip": not choices.chance(0.5),
        "threshold": choices.pick((0.01, 0.5)),
        "variances": choices.pick(((0.1, 0.1, 0.2, 0.2), (0.1, 0.2, 0.3, 0.4))),
        "keep_background": keep_background,
    }


def _yolo_reorg(x: np.ndarray, *, stride: int) -> np.ndarray:
    """The documented example reads the buffer as a larger image with fewer channels, and splits that."""
    batch, channels, height, width = x.shape
    require(stride > 0 and not (channels % stride**2 or height % stride or width % stride), "no whole blocks")
    blocks = x.reshape(batch, -1, height, stride, width, stride).transpose(0, 3, 5, 1, 2, 4)
    return blocks.reshape(batch, -1, height // stride, width // stride)


def _draw_yolo_reorg(site: Site) -> Draft:
    stride = site.choices.weighted({2: 6, 3: 2, 1: 1})
    sizes = (factor * site.choices.integer(1, 2) for factor in (stride**2, stride, stride))
    return [site.tensor(shape=(1 + site.choices.chance(0.2), *sizes))], {"stride": stride}


SPECS = [
    Operator(
        "vision.multibox_prior",
        _multibox_prior,
        _draw_multibox_prior,
        WIDE_FLOATS,
        rounding=3,
        scale=_prior_error,
    ),
    Operator(
        "vision.multibox_transform_loc",
        _transform_loc,
        _draw_transform_loc,
        WIDE_FLOATS,
        result_dtype=lambda dtypes, _: (dtypes[0], "int32"),
        spell=lambda *operands, **attrs: (
            python_call("relay.vision.multibox_transform_loc", *operands, **attrs) + ".astuple()"
        ),
        rounding=3,
        scale=_loc_error,
    ),
    Operator("vision.yolo_reorg", _yolo_reorg, _draw_yolo_reorg, DTYPES),
]
