"""Operators that cut, reverse or overwrite a regular part of a tensor."""

from collections.abc import Sequence

import numpy as np

from program.operators.movement import (
    MATRICES,
    NOT_SCALAR,
    USUAL_INDEX_DTYPES,
    checked_axes,
    checked_axis,
    converted,
    either_end,
    index_dtype,
    integer_vector,
    require_same,
)
from program.operators.site import Draft, Shape, Site
from program.operators.spec import Operator, python_call, require, require_fits
from program.types import DTYPES, FLOATS, INTEGERS

_Integers = tuple[int, ...]
# Importers write "to the end" as the largest integer.
_FAR = (2**31 - 1, 2**63 - 1)


def _slices(
    shape: Shape,
    begin: _Integers,
    end: _Integers,
    strides: _Integers,
    axes: _Integers | None = None,
    slice_mode: str = "end",
) -> tuple[slice, ...]:
    require(slice_mode in ("end", "size"), "no such mode")
    require_fits(np.array(begin + end + strides, object), "int64")
    if axes is None:
        axes, strides = tuple(range(len(begin))), strides + (1,) * (len(begin) - len(strides))
    require(checked_axes(axes, len(shape)) == axes, "negative axes are not documented")
    slices = [slice(None)] * len(shape)
    for axis, first, last, stride in zip(axes, begin, end, strides, strict=True):
        size = shape[axis]
        if slice_mode == "size":
            last, stride = size if last == -1 else first + last, 1 if stride else 0
            require(0 <= first < last <= size, "the slice does not lie inside")
        slices[axis] = slice(first, last, stride)
        # An empty slice may not end before it begins.
        start, stop, _ = slices[axis].indices(size)
        require((stop - start) * stride > 0 or (stride > 0 and start == stop), "the slice runs backwards")
    return tuple(slices)


def strided_slice(
    data: np.ndarray,
    begin: _Integers,
    end: _Integers,
    strides: _Integers = (1,),
    axes: _Integers | None = None,
    slice_mode: str = "end",
) -> np.ndarray:
    return data[_slices(data.shape, begin, end, strides, axes, slice_mode)]


def _draw_range(site: Site, size: int, far: Sequence[int]) -> _Integers:
    if not size or site.empties(0.3):
        return (place := site.choices.integer(0, size)), place, 1
    stride = site.choices.weighted({1: 8, 2: 3, -1: 3, 3: 1, -2: 1, -3: 1})
    low, high = sorted(site.choices.integer(0, size - 1) for _ in range(2))
    if site.choices.chance(0.3):
        low, high = 0, size - 1
    begin, end = (low, high + 1) if stride > 0 else (high, low - 1)
    if end in (-1, size):
        reach = site.choices.pick(far) if site.choices.chance(0.3) else size + (stride < 0)
        return begin, reach if stride > 0 else -reach, stride
    return begin, either_end(site, end, size), stride


def draw_ranges(site: Site, sizes: Shape, slice_mode: str, far: Sequence[int] = (1000,)) -> list[_Integers]:
    """The begins, ends and strides of a slice that is not empty. Each begin counts from the front."""
    ranges = []
    for size in sizes:
        begin, end, stride = _draw_range(site, size, [max(reach, size + 1) for reach in far])
        if slice_mode == "size":
            end = -1 if site.choices.chance(0.3) else site.choices.integer(1, size - begin)
            stride = stride if site.choices.chance(0.3) else 1
        ranges.append((begin, end, stride))
    return list(zip(*ranges, strict=True))


def _from_either_end(site: Site, positions: _Integers, sizes: Shape) -> _Integers:
    pairs = zip(positions, sizes, strict=True)
    return tuple(either_end(site, place, size) if place < size else place for place, size in pairs)


def _draw_strided_slice(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    axes = tuple(site.choices.subset(range(data.rank), at_least=1))
    named = site.choices.chance(0.35)
    sizes = tuple(data.shape[axis] for axis in (axes if named else range(len(axes))))
    slice_mode = "size" if site.choices.chance(0.25) else "end"
    begin, end, strides = draw_ranges(site, sizes, slice_mode, (1000, *_FAR))
    if slice_mode == "end":
        begin = _from_either_end(site, begin, sizes)
    if not named and set(strides) == {1} and site.choices.chance(0.5):
        strides = (1,)
    attrs = {"begin": begin, "end": end, "strides": strides}
    return [data], attrs | {"axes": axes if named else None, "slice_mode": slice_mode}


def _strided_set(
    data: np.ndarray, part: np.ndarray, *bounds: np.ndarray, dtypes: Sequence[str]
) -> np.ndarray:
    require_same(dtypes[:2])
    require_same(["int32", *dtypes[2:]])
    begin, end, strides = (integer_vector(vector, "int32") for vector in bounds)
    slices = _slices(data.shape, begin, end, strides)
    for first, size in zip(begin, data.shape, strict=False):
        require(-size <= first < size, "the slice begins outside")
    require(data.ndim > 0 and data[slices].shape == part.shape, "the part has another shape")
    result = data.astype(np.result_type(data, part))
    result[slices] = part
    return result


def _draw_strided_set(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    sizes = data.shape[: site.choices.integer(1, data.rank)]
    begin, end, strides = draw_ranges(site, sizes, "end")
    begin = _from_either_end(site, begin, sizes)
    part = site.tensor(data.dtype, shape=strided_slice(data.array, begin, end, strides).shape)
    return [data, part, *(site.given(np.array(each, "int32")) for each in (begin, end, strides))], {}


def _slice_like(data: np.ndarray, like: np.ndarray, axes: _Integers | None = None) -> np.ndarray:
    require(axes != (), "no axes")
    if axes is None or min(axes) < 0:
        require(data.ndim == like.ndim, "the ranks differ")
    chosen = checked_axes(range(data.ndim) if axes is None else axes, data.ndim)
    sizes = tuple(like.shape[axis] for axis in chosen)
    return strided_slice(data, (0,) * len(chosen), sizes, (1,) * len(chosen), chosen, "size")


def _draw_slice_like(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    everywhere = site.choices.chance(0.4)
    axes = range(data.rank) if everywhere else site.choices.subset(range(data.rank), at_least=1)
    shape = tuple(site.choices.integer(1, size + (axis not in axes)) for axis, size in enumerate(data.shape))
    named = None if everywhere else tuple(either_end(site, axis, data.rank) for axis in axes)
    return [data, site.tensor(shape=shape)], {"axes": named}


def _reverse(data: np.ndarray, axis: int) -> np.ndarray:
    return np.flip(data, checked_axis(axis, data.ndim))


def _draw_reverse(site: Site) -> Draft:
    data = site.tensor(rank=NOT_SCALAR)
    return [data], {"axis": site.axis(data.rank)}


def _reverse_sequence(
    data: np.ndarray, lengths: np.ndarray, seq_axis: int = 1, batch_axis: int = 0, *, dtypes: Sequence[str]
) -> np.ndarray:
    require(dtypes[1] in USUAL_INDEX_DTYPES, "the lengths are neither int32 nor int64")
    result = data.copy()
    sequences = np.moveaxis(result, checked_axes((batch_axis, seq_axis), data.ndim), (0, 1))
    for sequence, length in zip(sequences, integer_vector(lengths, dtypes[1]), strict=True):
        head = sequence[: max(length, 1)]
        head[:] = head[::-1].copy()
    return result


def _draw_reverse_sequence(site: Site) -> Draft:
    data = site.tensor(rank=MATRICES)
    batch, sequence = site.choices.shuffled(range(data.rank))[:2]
    beyond = 2 * site.choices.chance(0.3)
    lengths = site.tensor(
        USUAL_INDEX_DTYPES, shape=(data.shape[batch],), low=1 - beyond, high=data.shape[sequence] + beyond
    )
    axes = {"seq_axis": sequence, "batch_axis": batch}
    return [data, lengths], {name: either_end(site, axis, data.rank) for name, axis in axes.items()}


def _sequence_mask(
    data: np.ndarray, lengths: np.ndarray, mask_value: float = 0, axis: int = 0, *, dtypes: Sequence[str]
) -> np.ndarray:
    require(axis in (0, 1), "the axis is neither 0 nor 1")
    result = data.astype(np.result_type(data, fill := converted(mask_value, dtypes[0])))
    for sequence, length in zip(
        result.swapaxes(0, 1 - axis), integer_vector(lengths, dtypes[1]), strict=True
    ):
        require(length > 0, "a length is not positive")
        sequence[length:] = fill.item()
    return result


def _draw_sequence_mask(site: Site) -> Draft:
    data = site.tensor(rank=MATRICES)
    axis = site.choices.integer(0, 1)
    lengths = site.tensor(index_dtype(site), shape=(data.shape[1 - axis],), low=1, high=data.shape[axis])
    fills = (0, 1.0, -2.0, 0.1) if data.dtype in FLOATS else (0, 1.0, -2.0, 100.0)
    return [data, lengths], {"mask_value": site.choices.pick(fills), "axis": axis}


def _trilu(data: np.ndarray, k: np.ndarray, upper: bool = True, *, dtypes: Sequence[str]) -> np.ndarray:
    require(k.ndim == 0 and dtypes[1] in INTEGERS, "the offset is not one integer")
    rows, columns = data.shape[-2:]
    require_fits(abs(k.item()) + max(rows, columns), "int32")
    offsets = np.arange(columns) - np.arange(rows)[:, None]
    return np.where(offsets >= k.item() if upper else offsets <= k.item(), data, np.zeros_like(data))


def _draw_trilu(site: Site) -> Draft:
    data = site.tensor(rank=MATRICES)
    k = site.tensor(index_dtype(site), shape=(), low=-data.shape[-2], high=data.shape[-1])
    return [data, k], {"upper": not site.choices.chance(0.5)}


def _band_shape(shape: Shape, k1: int, k2: int) -> Shape:
    """The shape in which the diagonals from `k2` down to `k1` are packed."""
    *batch, rows, columns = shape
    require(-rows < k1 <= k2 < columns, "the band does not lie inside")
    count = [k2 - k1 + 1] if k1 < k2 else []
    return (*batch, *count, min(rows + min(k2, 0), columns - max(k1, 0)))


def _matrix_set_diag(
    data: np.ndarray,
    diagonals: np.ndarray,
    k1: int = 0,
    k2: int = 0,
    super_diag_right_align: bool = True,
    sub_diag_right_align: bool = False,
    *,
    dtypes: Sequence[str],
) -> np.ndarray:
    require_same(dtypes)
    require(diagonals.shape == _band_shape(data.shape, k1, k2), "the diagonals have another shape")
    packed = diagonals if k1 < k2 else diagonals[..., None, :]
    result = data.astype(np.result_type(data, diagonals))
    for k in range(k1, k2 + 1):
        rows, columns = np.eye(data.shape[-2], data.shape[-1], k).nonzero()
        right = super_diag_right_align if k >= 0 else sub_diag_right_align
        result[..., rows, columns] = packed[
            ..., k2 - k, slice(-len(rows), None) if right else slice(len(rows))
        ]
    return result


def _draw_matrix_set_diag(site: Site) -> Draft:
    data = site.tensor(rank=MATRICES)
    k1, k2 = sorted(site.choices.integer(1 - data.shape[-2], data.shape[-1] - 1) for _ in range(2))
    k1, k2 = site.choices.pick([(0, 0), (k1, k1), (k1, k2), (k1, k2)])
    return [data, site.tensor(data.dtype, shape=_band_shape(data.shape, k1, k2))], {
        "k1": k1,
        "k2": k2,
        "super_diag_right_align": not site.choices.chance(0.4),
        "sub_diag_right_align": site.choices.chance(0.4),
    }


def _spell_matrix_set_diag(
    *operands: str,
    k1: int = 0,
    k2: int = 0,
    super_diag_right_align: bool = True,
    sub_diag_right_align: bool = False,
) -> str:
    align = "_".join("RIGHT" if right else "LEFT" for right in (super_diag_right_align, sub_diag_right_align))
    return python_call("relay.matrix_set_diag", *operands, k=k1 if k1 == k2 else (k1, k2), align=align)


SPECS = [
    Operator("strided_slice", strided_slice, _draw_strided_slice, DTYPES, weight=3, empty=True),
    Operator("strided_set", _strided_set, _draw_strided_set, DTYPES),
    Operator("slice_like", _slice_like, _draw_slice_like, DTYPES, family="strided_slice"),
    Operator("reverse", _reverse, _draw_reverse, DTYPES, empty=True),
    Operator("reverse_sequence", _reverse_sequence, _draw_reverse_sequence, DTYPES, family="reverse"),
    Operator("sequence_mask", _sequence_mask, _draw_sequence_mask, DTYPES),
    Operator("trilu", _trilu, _draw_trilu, DTYPES),
    Operator(
        "matrix_set_diag", _matrix_set_diag, _draw_matrix_set_diag, DTYPES, spell=_spell_matrix_set_diag
    ),
]
