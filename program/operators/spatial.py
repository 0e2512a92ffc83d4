"""Operators that pad a tensor, or move blocks between its spatial axes and its channels or batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.layouts import convert, draw_layout, reorder
from program.operators.movement import NOT_SCALAR
from program.operators.site import MAX_RANK, Draft, Operand, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.operators.windows import Margins, crop, require_positive, spread, surround
from program.types import DTYPES, FLOATS, NUMBERS, SIGNED


def _filler(value: Any, x: np.ndarray, dtype: str) -> tuple[np.ndarray, Any]:
    """The data, and the value as one of its elements."""
    if dtype in FLOATS:
        return x, float(value)
    require(value == int(value), "the value is no element of this dtype")
    if dtype == "bool":
        require(value in (0, 1), "the value is no element of this dtype")
        return x, bool(value)
    require_fits(int(value), dtype)
    return x.astype(object) if abs(value) > np.iinfo(np.int64).max else x, int(value)


def _draw_filler(site: Site, data: Operand) -> float:
    others = (-1.5, 2.25) if data.dtype in FLOATS else (-3.0, 7.0) if data.dtype in SIGNED else ()
    return site.choices.pick((0.0, 1.0, *others))


def _require_widths(widths: Margins, rank: int) -> None:
    require(rank > 0 and np.shape(widths) == (rank, 2) and np.min(widths) >= 0, "invalid widths")


def _mirror(x: np.ndarray, widths: Margins, mode: Any) -> np.ndarray:
    require(np.max(widths, 1) <= np.subtract(x.shape, mode == "reflect"), "the mirror image is too short")
    return np.pad(x, widths, mode)


def _pad(
    x: np.ndarray, value: np.ndarray, *, pad_width: Margins, pad_mode: str = "constant", dtypes: Sequence[str]
) -> np.ndarray:
    if pad_mode == "constant" and np.min(pad_width) < 0:
        # TVM's type rule lets a negative width take elements away, as ONNX's and PyTorch's do.
        x = crop(x, [(max(-before, 0), max(-after, 0)) for before, after in pad_width])
        pad_width = [(max(before, 0), max(after, 0)) for before, after in pad_width]
    _require_widths(pad_width, x.ndim)
    require(x.size or pad_mode == "constant", "there is nothing to repeat")
    require(value.ndim == 0 and pad_mode in ("constant", "edge", "reflect"), "invalid value or mode")
    x, fill = _filler(value.item(), x, dtypes[0])
    if pad_mode == "constant":
        return surround(x, pad_width, fill)
    return np.pad(x, pad_width, "edge") if pad_mode == "edge" else _mirror(x, pad_width, "reflect")


def _mirror_pad(x: np.ndarray, *, pad_width: Margins, mode: str = "SYMMETRIC") -> np.ndarray:
    _require_widths(pad_width, x.ndim)
    return _mirror(x, pad_width, {"SYMMETRIC": "symmetric", "REFLECT": "reflect"}[mode])


def _draw_widths(site: Site, limits: Sequence[int]) -> Margins:
    # Padding that spares batch and channels can be folded into a convolution or a pool.
    spared = site.choices.pick(((), (0, 1), (0, len(limits) - 1))) if len(limits) > 2 else ()
    limits = [0 if axis in spared else min(limit, 3) for axis, limit in enumerate(limits)]
    return tuple((site.choices.integer(0, limit), site.choices.integer(0, limit)) for limit in limits)


def _draw_pad(site: Site) -> Draft:
    data, mode = site.tensor(rank=NOT_SCALAR), site.choices.weighted({"constant": 3, "edge": 1, "reflect": 1})
    if site.choices.chance(0.3):
        value = site.tensor(data.dtype, shape=())
    else:
        # The Python API makes an int32 or a float32 of a plain number, whatever the data is.
        dtype = site.choices.pick((data.dtype, "int32", "float32"))
        value = site.constant(np.array(_draw_filler(site, data)).astype(dtype))
    limits = [size - 1 if mode == "reflect" else 3 for size in data.shape]
    widths = list(_draw_widths(site, limits))
    if mode == "constant" and site.choices.chance(0.15):
        axis = site.axis(data.rank)
        cut = -site.choices.integer(1, 2)
        widths[axis] = site.choices.pick(((cut, widths[axis][1]), (widths[axis][0], cut)))
    return [data, value], {"pad_width": tuple(widths), "pad_mode": mode}


def _spell_pad(data: str, value: str, pad_width: Margins, **attrs: Any) -> str:
    return python_call("relay.nn.pad", data, pad_width=pad_width, pad_value={"python": value}, **attrs)


def _draw_mirror_pad(site: Site) -> Draft:
    data, mode = site.tensor(rank=NOT_SCALAR), site.choices.pick(("SYMMETRIC", "REFLECT"))
    limits = [size - (mode == "REFLECT") for size in data.shape]
    return [data], {"pad_width": _draw_widths(site, limits), "mode": mode}


def _dilate(
    x: np.ndarray, *, strides: Shape, dilation_value: float = 0.0, dtypes: Sequence[str]
) -> np.ndarray:
    require_positive(x.ndim, strides)
    x, fill = _filler(dilation_value, x, dtypes[0])
    return spread(x, strides, fill)


def _draw_dilate(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    strides = tuple(site.choices.weighted({1: 3, 2: 2, 3: 1}) for _ in data.shape)
    return [data], {"strides": strides, "dilation_value": _draw_filler(site, data)}


def _channels_first(x: np.ndarray, block_size: int, layout: str) -> np.ndarray:
    require(block_size > 0 and layout in ("NCHW", "NHWC"), "invalid block or layout")
    return convert(x, layout, "NCHW")


def _depth_to_space(x: np.ndarray, *, block_size: int, layout: str = "NCHW", mode: str = "DCR") -> np.ndarray:
    """ONNX defines the modes. Its CRD is spelled CDR in TVM's documents."""
    x = _channels_first(x, block_size, layout)
    order = {"DCR": "NyxCHW", "CDR": "NCyxHW", "CRD": "NCyxHW"}[mode]
    batch, channels, height, width = x.shape
    sizes = (batch, channels // block_size**2, height, block_size, width, block_size)
    blocks = convert(x.reshape(reorder(sizes, "NCHyWx", order)), order, "NCHyWx")
    return convert(blocks.reshape(batch, -1, height * block_size, width * block_size), "NCHW", layout)


def _space_to_depth(x: np.ndarray, *, block_size: int, layout: str = "NCHW") -> np.ndarray:
    x = _channels_first(x, block_size, layout)
    batch, channels, height, width = (*x.shape[:2], *(size // block_size for size in x.shape[2:]))
    blocks = convert(x.reshape(batch, channels, height, block_size, width, block_size), "NCHyWx", "NyxCHW")
    return convert(blocks.reshape(batch, -1, height, width), "NCHW", layout)


def _draw_multiple(site: Site, factors: Shape) -> Operand:
    """A tensor whose sizes are multiples of the factors."""
    if site.choices.chance(0.3):
        return site.tensor(shape=tuple(factor * site.choices.integer(1, 3) for factor in factors))
    return site.tensor(rank=len(factors), where=lambda shape: not np.remainder(shape, factors).any())


def _draw_depth_to_space(site: Site) -> Draft:
    block, layout = site.choices.weighted({1: 1, 2: 6, 3: 3}), draw_layout(site, 2)
    data = _draw_multiple(site, reorder((1, block**2, 1, 1), "NCHW", layout))
    return [data], {"block_size": block, "layout": layout, "mode": site.choices.pick(("DCR", "CDR"))}


def _draw_space_to_depth(site: Site) -> Draft:
    block, layout = site.choices.weighted({1: 1, 2: 6, 3: 3}), draw_layout(site, 2)
    data = _draw_multiple(site, reorder((1, 1, block, block), "NCHW", layout))
    return [data], {"block_size": block, "layout": layout}


def _whole_widths(x: np.ndarray, block_shape: Shape, widths: Margins) -> Margins:
    """Widths for the blocked axes, extended to every axis."""
    require(len(block_shape) < x.ndim and min(block_shape) > 0, "invalid blocks")
    _require_widths(widths, len(block_shape))
    return [(0, 0), *widths] + [(0, 0)] * (x.ndim - 1 - len(widths))


def _space_to_batch(
    x: np.ndarray, *, block_shape: Shape, paddings: Margins, pad_value: float = 0, dtypes: Sequence[str]
) -> np.ndarray:
    """As in TensorFlow, the position within the block is the major part of the new batch index."""
    x, fill = _filler(pad_value, x, dtypes[0])
    x = surround(x, _whole_widths(x, block_shape, paddings), fill)
    starts = np.ndindex(*block_shape)
    require(np.remainder(x.shape[1 : 1 + len(block_shape)], block_shape) == 0, "the blocks do not fit")
    return np.concatenate([x[_every_block(start, block_shape)] for start in starts])


def _batch_to_space(x: np.ndarray, *, block_shape: Shape, crops: Margins) -> np.ndarray:
    widths = _whole_widths(x, block_shape, crops)
    parts = np.split(x, math.prod(block_shape))
    factors = (1, *block_shape) + (1,) * (x.ndim - 1 - len(block_shape))
    result = np.empty(np.multiply(parts[0].shape, factors), x.dtype)
    for start, part in zip(np.ndindex(*block_shape), parts, strict=True):
        result[_every_block(start, block_shape)] = part
    return crop(result, widths)


def _every_block(position: Shape, block_shape: Shape) -> tuple[slice, ...]:
    """Selects the element at this position from each block."""
    return slice(None), *(slice(start, None, step) for start, step in zip(position, block_shape, strict=True))


def _draw_blocks(site: Site, rank: int) -> Shape:
    count = 2 if rank == 4 and site.choices.chance(0.6) else site.choices.integer(1, min(rank - 1, 3))
    return tuple(site.choices.weighted({1: 2, 2: 4, 3: 1}) for _ in range(count))


def _draw_space_to_batch(site: Site) -> Draft:
    data = site.tensor(rank=range(2, MAX_RANK + 1))
    blocks, paddings = _draw_blocks(site, data.rank), []
    for size, block in zip(data.shape[1:], blocks, strict=False):
        total = -size % block + block * site.choices.chance(0.25)
        before = site.choices.integer(0, total)
        paddings.append((before, total - before))
    return [data], {"block_shape": blocks, "paddings": tuple(paddings), "pad_value": _draw_filler(site, data)}


def _draw_batch_to_space(site: Site) -> Draft:
    rank = site.choices.integer(2, MAX_RANK)
    blocks = _draw_blocks(site, rank)
    data = _draw_multiple(site, (math.prod(blocks),) + (1,) * (rank - 1))
    crops = tuple(
        (site.choices.integer(0, block - 1), site.choices.integer(0, block // 2)) for block in blocks
    )
    return [data], {"block_shape": blocks, "crops": crops}


SPECS = [
    Operator("nn.pad", _pad, _draw_pad, DTYPES, spell=_spell_pad, weight=2, empty=True),
    Operator("nn.mirror_pad", _mirror_pad, _draw_mirror_pad, DTYPES),
    Operator("nn.dilate", _dilate, _draw_dilate, NUMBERS),
    Operator("nn.depth_to_space", _depth_to_space, _draw_depth_to_space, DTYPES),
    Operator("nn.space_to_depth", _space_to_depth, _draw_space_to_depth, DTYPES),
    Operator("nn.space_to_batch_nd", _space_to_batch, _draw_space_to_batch, DTYPES),
    Operator("nn.batch_to_space_nd", _batch_to_space, _draw_batch_to_space, DTYPES),
]
