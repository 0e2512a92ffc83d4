"""A buffer that keeps the latest slices of a stream."""

from collections.abc import Sequence

import numpy as np

from program.operators.movement import NOT_SCALAR, checked_axis, require_same
from program.operators.site import Draft, Site
from program.operators.spec import Operator, require
from program.types import DTYPES


def _fifo_buffer(x: np.ndarray, buffer: np.ndarray, *, axis: int, dtypes: Sequence[str]) -> np.ndarray:
    require_same(dtypes)
    require(axis == checked_axis(axis, x.ndim), "TVM neither documents nor takes a negative axis here")
    require(0 < x.shape[axis] <= buffer.shape[axis], "the buffer cannot hold the data")
    joined = np.concatenate([buffer, x], axis)
    return joined.take(range(x.shape[axis], joined.shape[axis]), axis)


def _draw_fifo_buffer(site: Site) -> Draft:
    buffer = site.tensor(rank=NOT_SCALAR)
    axis, shape = site.choices.integer(0, buffer.rank - 1), list(buffer.shape)
    shape[axis] = site.choices.integer(1, max(shape[axis], 1))
    return [site.tensor(buffer.dtype, shape=tuple(shape)), buffer], {"axis": axis}


SPECS = [Operator("nn.fifo_buffer", _fifo_buffer, _draw_fifo_buffer, DTYPES)]
