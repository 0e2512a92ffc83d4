"""Operators that read a shape, or give the same elements another one."""

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from program.operators.movement import (
    NOT_SCALAR,
    checked_axes,
    checked_axis,
    checked_shape,
    either_end,
    index_dtype,
)
from program.operators.site import MAX_RANK, Draft, Shape, Site
from program.operators.spec import Operator, python_call, require
from program.types import DTYPES, NUMBERS

# The special values of `newshape`.
COPY, INFER, COPY_REST, MERGE, SPLIT = 0, -1, -2, -3, -4


def _shape_of(data: np.ndarray, dtype: str = "int32") -> np.ndarray:
    require(dtype in NUMBERS, "not a numeric dtype")
    require(data.ndim > 0, "TVM types the shape of a scalar as a scalar, whose value is not documented")
    return np.array(data.shape, np.int64)


def _ndarray_size(data: np.ndarray, dtype: str = "int32") -> np.ndarray:
    return _shape_of(data.reshape(-1), dtype)[0]


def _draw_measure(ranks: range, site: Site) -> Draft:
    data = site.tensor(rank=ranks)
    dtype = site.dtype(NUMBERS) if site.choices.chance(0.15) else index_dtype(site, data.array.size)
    return [data], {"dtype": dtype}


def _resolve(newshape: Sequence[int], shape: Shape) -> list[int]:
    """Replace each special value but `INFER`. Every entry uses up one old dimension, or says otherwise."""
    sizes: list[int] = []
    entries, position = iter(newshape), 0
    for entry in entries:
        if entry == COPY:
            sizes.append(shape[position])
        elif entry == COPY_REST:
            sizes += shape[position:]
            position = len(shape)
        elif entry == MERGE:
            sizes.append(shape[position] * shape[position + 1])
            position += 1
        elif entry == SPLIT:
            sizes += _infer([next(entries, 0), next(entries, 0)], shape[position])
        else:
            sizes.append(entry)
        position += 1
    return sizes


def _infer(sizes: list[int], total: int) -> list[int]:
    known = math.prod(checked_shape([size for size in sizes if size != INFER]))
    inferred = [total // known if size == INFER else size for size in sizes]
    require(sizes.count(INFER) <= 1 and math.prod(inferred) == total, "the sizes do not match")
    return inferred


def reshape(data: np.ndarray, newshape: Sequence[int], allowzero: bool = False) -> np.ndarray:
    if not data.size:
        # Elsewhere 0 is a special value, and nothing can be inferred from no elements.
        require(allowzero, "0 is no size here")
        return data.reshape(checked_shape(newshape, empty=True))
    require(not (allowzero and COPY in newshape), "the result is empty")
    return data.reshape(_infer(_resolve(newshape, data.shape), data.size))


def _reverse_reshape(data: np.ndarray, newshape: Sequence[int], allowzero: bool = False) -> np.ndarray:
    require(SPLIT not in newshape, "which side holds the two parts is not documented")
    require(not allowzero, "the Python API cannot set this")
    return data.reshape(reshape(data.T, newshape[::-1]).shape[::-1])


def _divisor(site: Site, size: int) -> int:
    return site.choices.pick([each for each in range(1, size + 1) if size % each == 0])


def draw_factors(site: Site, size: int, least_rank: int = 0, most_rank: int = MAX_RANK) -> Shape:
    """A shape with this many elements."""
    factors = [size] if size > 1 or least_rank or site.choices.chance(0.6) else []
    for _ in range(site.choices.integer(0, most_rank - 1) if factors else 0):
        axis = site.choices.integer(0, len(factors) - 1)
        first = _divisor(site, factors[axis])
        factors[axis : axis + 1] = first, factors[axis] // first
    return tuple(factors)


def _draw_special_values(site: Site, shape: Shape, specials: Sequence[int]) -> list[int]:
    entries: list[int] = []
    left = list(shape)
    while left:
        size = left.pop(0)
        entry = site.choices.pick([size, *(each for each in specials if left or each != MERGE)])
        entries.append(entry)
        if entry == COPY_REST:
            return entries + [1] * site.choices.integer(0, 2)
        if entry == MERGE:
            left.pop(0)
        elif entry == SPLIT:
            first = _divisor(site, size)
            entries += site.choices.pick([(first, size // first), (first, INFER), (INFER, first)])
    return entries


def draw_newshape(site: Site, shape: Shape, specials: Sequence[int]) -> tuple[int, ...]:
    if specials and site.choices.chance(0.35):
        entries = _draw_special_values(site, shape, specials)
    else:
        entries = list(draw_factors(site, math.prod(shape)))
    # TVM's type checker puts the inferred size in the wrong place after these two.
    end = next((place for place, entry in enumerate(entries) if entry in (COPY_REST, SPLIT)), len(entries))
    plain = [place for place in range(end) if entries[place] > 0]
    if plain and site.choices.chance(0.35):
        entries[site.choices.pick(plain)] = INFER
    return tuple(entries)


def _draw_reshape(site: Site) -> Draft:
    data = site.tensor()
    if not data.array.size:
        return [data], {"newshape": site.shape(NOT_SCALAR), "allowzero": True}
    newshape = draw_newshape(site, data.shape, (COPY, COPY_REST, MERGE, SPLIT))
    return [data], {"newshape": newshape, "allowzero": COPY not in newshape and site.choices.chance(0.2)}


def _draw_reverse_reshape(site: Site) -> Draft:
    data = site.tensor()
    return [data], {"newshape": draw_newshape(site, data.shape[::-1], (COPY, COPY_REST, MERGE))[::-1]}


def _span(begin: int, end: int | None, rank: int) -> tuple[int, int]:
    first, last = (bound + rank * (bound < 0) for bound in (begin, rank if end is None else end))
    require(0 <= first <= last <= rank, "not a range of axes")
    return first, last


def _reshape_like(
    data: np.ndarray,
    like: np.ndarray,
    lhs_begin: int = 0,
    lhs_end: int | None = None,
    rhs_begin: int = 0,
    rhs_end: int | None = None,
) -> np.ndarray:
    begin, end = _span(lhs_begin, lhs_end, data.ndim)
    middle = like.shape[slice(*_span(rhs_begin, rhs_end, like.ndim))]
    return data.reshape(data.shape[:begin] + middle + data.shape[end:])


def _draw_reshape_like(site: Site) -> Draft:
    data = site.tensor()
    if not data.rank or not site.choices.chance(0.5):
        return [data, site.tensor(shape=draw_factors(site, data.array.size))], {}
    begin = site.choices.integer(0, data.rank - 1)
    end = site.choices.integer(begin + 1, data.rank)
    middle = draw_factors(site, math.prod(data.shape[begin:end]), 1, 3)
    before, after = ((site.choices.integer(1, 3),) * site.choices.integer(0, 1) for _ in range(2))
    like = site.tensor(shape=before + middle + after)
    return [data, like], {
        "lhs_begin": either_end(site, begin, data.rank),
        "lhs_end": either_end(site, end, data.rank) if end < data.rank else site.choices.pick((None, end)),
        "rhs_begin": either_end(site, len(before), like.rank),
        "rhs_end": either_end(site, like.rank - 1, like.rank) if after else None,
    }


def _transpose(data: np.ndarray, axes: Sequence[int] | None = None) -> np.ndarray:
    return data.T if axes is None else data.transpose(checked_axes(axes, data.ndim))


def _draw_transpose(site: Site) -> Draft:
    data = site.tensor()
    axes = tuple(site.choices.shuffled(range(data.rank)))
    if site.choices.chance(0.3):
        axes = tuple(either_end(site, axis, data.rank) for axis in axes)
    return [data], {"axes": axes if site.choices.chance(0.8) else None}


def _squeeze(data: np.ndarray, axis: Sequence[int] | None = None) -> np.ndarray:
    return data.squeeze(None if axis is None else checked_axes(axis, data.ndim))


def _draw_squeeze(site: Site) -> Draft:
    data = site.tensor(where=None if site.choices.chance(0.1) else lambda shape: 1 in shape)
    units = [either_end(site, axis, data.rank) for axis, size in enumerate(data.shape) if size == 1]
    chosen = tuple(site.choices.subset(units, at_least=min(len(units), 1)))
    return [data], {"axis": chosen if site.choices.chance(0.7) else None}


def _expand_dims(data: np.ndarray, axis: int, num_newaxis: int = 1) -> np.ndarray:
    require(0 <= num_newaxis <= 32, "not a number of axes")
    place = checked_axis(axis, data.ndim + 1)
    return data.reshape(data.shape[:place] + (1,) * num_newaxis + data.shape[place:])


def _draw_expand_dims(site: Site) -> Draft:
    data = site.tensor(rank=range(MAX_RANK))
    count = min(site.choices.weighted({1: 6, 2: 2, 3: 1, 0: 1}), MAX_RANK - data.rank)
    return [data], {"axis": site.axis(data.rank + 1), "num_newaxis": count}


def _parse_layout(layout: str) -> tuple[list[str], dict[str, int]]:
    """The letter of each axis, and the size of each block. In `NCHW4c`, `c` is a block of 4 within `C`."""
    require(re.fullmatch(r"([A-Z]|[1-9]\d*[a-z])+", layout) is not None, "not a layout")
    letters = re.findall("[A-Za-z]", layout)
    blocks = {letter: int(size) for size, letter in re.findall(r"(\d+)([a-z])", layout)}
    require(len(set(letters)) == len(letters), "an axis is repeated")
    require(all(letter.upper() in letters for letter in blocks), "a block belongs to no axis")
    return letters, blocks


def _layout_transform(data: np.ndarray, src_layout: str, dst_layout: str) -> np.ndarray:
    (source, source_blocks), (target, target_blocks) = _parse_layout(src_layout), _parse_layout(dst_layout)
    sizes = dict(zip(source, data.shape, strict=True))
    require(all(sizes[letter] == size for letter, size in source_blocks.items()), "a block has another size")
    axes = sorted(filter(str.isupper, source))
    require(axes == sorted(filter(str.isupper, target)), "the layouts have different axes")
    split: dict[str, int] = {}
    for axis in axes:
        size, block = sizes[axis] * sizes.get(axis.lower(), 1), target_blocks.get(axis.lower(), 1)
        require(size % block == 0, "the padding of a partial block is not documented")
        split |= {axis: size // block, axis.lower(): block}
    canonical = data.transpose([source.index(letter) for letter in split if letter in source])
    order = [letter for letter in split if letter in target]
    return canonical.reshape([split[letter] for letter in order]).transpose(list(map(order.index, target)))


def _draw_layout_transform(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    blocked = data.rank == MAX_RANK or (data.rank > 1 and site.choices.chance(0.3))
    source = site.choices.shuffled(("NCHW", "CHW", "NC", "C")[4 - data.rank + blocked])
    shape = list(data.shape)
    place = site.choices.integer(0, data.rank - 1) if site.choices.chance(0.3) else data.rank - 1
    block = shape.pop(place) if blocked else 1
    sizes = dict(zip(source, shape, strict=True))
    target = site.choices.shuffled(source)
    if blocked:
        axis = site.choices.pick(source)
        sizes[axis] *= block
        source.insert(place, f"{block}{axis.lower()}")
    for axis in site.choices.subset(list(sizes))[: MAX_RANK - len(sizes)]:
        place = site.choices.integer(0, len(target)) if site.choices.chance(0.3) else len(target)
        target.insert(place, f"{_divisor(site, sizes[axis])}{axis.lower()}")
    return [data], {"src_layout": "".join(source), "dst_layout": "".join(target)}


SPECS = [
    Operator("shape_of", _shape_of, partial(_draw_measure, NOT_SCALAR), DTYPES, empty=True),
    Operator("ndarray_size", _ndarray_size, partial(_draw_measure, range(MAX_RANK + 1)), DTYPES, empty=True),
    Operator("reshape", reshape, _draw_reshape, DTYPES, weight=2, empty=True),
    Operator(
        "contrib_reverse_reshape",
        _reverse_reshape,
        _draw_reverse_reshape,
        DTYPES,
        spell=lambda data, newshape, **_: python_call("relay.reverse_reshape", data, newshape=newshape),
        family="reshape",
    ),
    Operator("reshape_like", _reshape_like, _draw_reshape_like, DTYPES, family="reshape"),
    Operator("transpose", _transpose, _draw_transpose, DTYPES, empty=True),
    Operator("squeeze", _squeeze, _draw_squeeze, DTYPES, empty=True),
    Operator("expand_dims", _expand_dims, _draw_expand_dims, DTYPES, empty=True),
    Operator("layout_transform", _layout_transform, _draw_layout_transform, DTYPES),
]
