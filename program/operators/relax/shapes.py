"""Operators that give the same elements another shape or order, or repeat them."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR, checked_axes, checked_axis, converted
from program.operators.relax.creation import scalar_of
from program.operators.relax.deriving import Base, adapted, alike, native, relay, unchanged
from program.operators.shapes import COPY, INFER, reshape
from program.operators.site import MAX_RANK, Draft, Operand, Shape, Site
from program.operators.spec import python_call, require
from program.types import DTYPES

MATCH_CAST = "relax.match_cast"
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}  # by Relax's names


def _match_cast(x: np.ndarray, *, shape: Sequence[int | None]) -> np.ndarray:
    """None stands for a new symbolic size."""
    require(all(size in (None, has) for size, has in zip(shape, x.shape, strict=True)), "the shapes differ")
    return x


def _draw_match_cast(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return [data], {"shape": tuple(None if site.choices.chance(0.4) else size for size in data.shape)}


def _reshape(base: Base, x: np.ndarray, *, shape: Shape) -> Any:
    require(x.size > 0 and min(shape, default=COPY) >= INFER, "not a shape")
    return base(x, newshape=shape)


def _from_reshape(_: Site, x: Operand, newshape: Shape, allowzero: bool) -> Draft:
    is_documented = all(size > 0 or size == INFER for size in newshape)
    return [x], {"shape": tuple(newshape) if is_documented else reshape(x.array, newshape, allowzero).shape}


def _expand_dims(base: Base, x: np.ndarray, *, axis: int | Shape) -> Any:
    """The axes are places in the result."""
    axes = (axis,) if isinstance(axis, int) else axis
    require(len(axes), "no new axis")
    for place in sorted(checked_axes(axes, x.ndim + len(axes))):
        x = base(x, axis=place)
    return x


def _from_expand_dims(_: Site, x: Operand, axis: int, num_newaxis: int) -> Draft:
    require(num_newaxis > 0, "no new axis")
    step = -1 if axis < 0 else 1
    return [x], {"axis": tuple(range(axis, axis + step * num_newaxis, step))}


def _draw_expand_dims(site: Site) -> Draft:
    data = site.tensor(rank=range(MAX_RANK))
    rank = min(data.rank + site.choices.weighted({1: 3, 2: 2, 3: 1}), MAX_RANK)
    axes = site.choices.shuffled(range(rank))[: rank - data.rank]
    return [data], {"axis": tuple(axis - rank * site.choices.chance(0.3) for axis in axes)}


def _require_axes(_: np.ndarray, *, axis: Shape | None, **__: object) -> None:
    require(axis != (), "an empty list may mean all axes or none")


def _require_vectors(tensors: Sequence[np.ndarray], **_: object) -> None:
    require([each.ndim == 1 for each in tensors], "the type rule takes vectors alone")


def _split(base: Base, x: np.ndarray, *, indices_or_sections: int | Shape, axis: int = 0) -> Any:
    if isinstance(indices_or_sections, int):
        require(indices_or_sections > 1, "one section is no tuple in Relax")
        length = math.ceil(x.shape[checked_axis(axis, x.ndim)] / indices_or_sections)
        indices_or_sections = tuple(length * part for part in range(1, indices_or_sections))
    require(len(indices_or_sections), "one section is no tuple in Relax")
    return base(x, indices_or_sections=indices_or_sections, axis=axis)


def _draw_split(site: Site) -> Draft:
    operands, attrs = relay("split").draw(site)
    return operands, attrs | (
        {"indices_or_sections": site.choices.integer(2, 3)} if site.choices.chance(0.3) else {}
    )


def _repeat(base: Base, x: np.ndarray, *, repeats: int, axis: int | None = None) -> Any:
    return base(x.reshape(-1) if axis is None else x, repeats=repeats, axis=axis or 0)


def _draw_repeat(site: Site) -> Draft:
    operands, attrs = relay("repeat").draw(site)
    return operands, attrs | ({"axis": None} if site.choices.chance(0.25) else {})


def _collapse_sum_to(base: Base, x: np.ndarray, *, shape: Shape, dtypes: Sequence[str]) -> Any:
    return base(x, np.array(shape, np.int64), dtypes=[dtypes[0], "int64"])


def _pad(
    base: Base,
    x: np.ndarray,
    *,
    pad_width: Shape,
    pad_mode: str = "constant",
    pad_value: float = 0.0,
    dtypes: Sequence[str],
) -> Any:
    require(min(pad_width) >= 0, "a negative width is not documented")
    widths = tuple(zip(pad_width[::2], pad_width[1::2], strict=True))
    if pad_mode == "circular":
        require(np.max(widths, 1) <= x.shape, "it wraps more than once")
        return np.pad(x, widths, "wrap")
    return base(x, converted(pad_value, dtypes[0]), pad_width=widths, pad_mode=_PAD_MODES[pad_mode])


def _from_pad(_: Site, x: Operand, value: Operand, pad_width: Sequence[Shape], pad_mode: str) -> Draft:
    mode = next(ours for ours, theirs in _PAD_MODES.items() if theirs == pad_mode)
    fill = float(scalar_of(value, x.dtype)) if mode == "constant" else None
    return [x], {"pad_width": sum(map(tuple, pad_width), ()), "pad_mode": mode, "pad_value": fill}


def _draw_pad(site: Site) -> Draft:
    operands, attrs = relay("nn.pad").draw(site)
    operands, attrs = _from_pad(site, *operands, **attrs)  # type: ignore[arg-type]
    return operands, attrs | ({"pad_mode": "circular", "pad_value": None} if site.choices.chance(0.2) else {})


def _spell_layout_transform(x: str, src_layout: str, dst_layout: str) -> str:
    """`NC` to `NC4c` is `lambda n, c: (n, c // 4, c % 4)`."""
    source, target = (re.findall(r"(\d*)(\D)", layout) for layout in (src_layout, dst_layout))
    names = {letter: letter.lower() + "i" * letter.islower() for _, letter in source}
    whole = {letter: name for letter, name in names.items() if letter.isupper()}
    whole |= {letter.upper(): f"({letter} * {size} + {names[letter]})" for size, letter in source if size}
    blocks = {letter.upper(): size for size, letter in target if size}
    indices = (
        f"{whole[letter.upper()]} % {size}"
        if size
        else whole[letter] + (f" // {blocks[letter]}" if letter in blocks else "")
        for size, letter in target
    )
    listed = ", ".join(indices) + "," * (len(target) == 1)
    return python_call("R.layout_transform", x, f"lambda {', '.join(names.values())}: ({listed})")


def _pixel_shuffle(base: Base, x: np.ndarray, *, upscale_factor: int) -> Any:
    return base(x, block_size=upscale_factor, mode="CRD")


def _from_depth_to_space(_: Site, x: Operand, block_size: int, layout: str, mode: str) -> Draft:
    require(layout == "NCHW" and mode != "DCR", "another order of the blocks")
    return [x], {"upscale_factor": block_size}


def _draw_pixel_shuffle(site: Site) -> Draft:
    factor, (batch, channels, *sizes) = site.choices.integer(1, 3), (min(size, 4) for size in site.shape(4))
    return [site.tensor(shape=(batch, channels * factor**2, *sizes))], {"upscale_factor": factor}


SPECS = [
    native(
        "match_cast",
        _match_cast,
        _draw_match_cast,
        DTYPES,
        dynamic=True,
        weight=3,
        open_axes=lambda _, attrs: [axis for axis, size in enumerate(attrs["shape"]) if size is None],
    ),
    adapted("reshape", "reshape", _reshape, _from_reshape, empty=False),
    native("flatten", lambda x: x.reshape(-1), relay("copy").draw, DTYPES, empty=True),
    alike("nn.batch_flatten", check=lambda x, **_: require(x.ndim > 1, "wrong rank")),
    alike("transpose", "permute_dims", weight=2),
    alike("squeeze", check=_require_axes),
    adapted("expand_dims", "expand_dims", _expand_dims, _from_expand_dims, draw=_draw_expand_dims),
    alike("layout_transform", spell=_spell_layout_transform, any_operands=""),
    alike("concatenate", "concat", defaults={"axis": 0}, any_operands="all", weight=2),
    alike("stack", defaults={"axis": 0}, any_operands="all"),
    alike("meshgrid", check=_require_vectors),
    adapted("split", "split", _split, unchanged, draw=_draw_split, weight=2),
    alike("broadcast_to"),
    alike("collapse_sum_like"),
    adapted(
        "collapse_sum_to",
        "collapse_sum_to",
        _collapse_sum_to,
        lambda _, x, sizes, shape: ([x], {"shape": tuple(sizes.array.tolist())}),
    ),
    alike("tile", renamed={"reps": "repeats"}),
    adapted("repeat", "repeat", _repeat, unchanged, draw=_draw_repeat),
    alike("reverse", "flip"),
    alike("reverse_sequence"),
    adapted("nn.pad", "nn.pad", _pad, _from_pad, draw=_draw_pad),
    adapted(
        "nn.pixel_shuffle",
        "nn.depth_to_space",
        _pixel_shuffle,
        _from_depth_to_space,
        draw=_draw_pixel_shuffle,
    ),
]
