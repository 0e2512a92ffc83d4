"""Layouts name a tensor's axes: `NCHW` is batch, channel, height and width."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.site import Operand, Site
from program.operators.spec import require


def spatial_letters(rank: int) -> str:
    return "DHW"[-rank:]


def channel_first(rank: int) -> str:
    return f"NC{spatial_letters(rank)}"


def channel_last(rank: int) -> str:
    return f"N{spatial_letters(rank)}C"


def draw_layout(site: Site, rank: int) -> str:
    return channel_last(rank) if site.choices.chance(0.35) else channel_first(rank)


def draw_channel_axis(site: Site, data: Operand) -> int:
    return 1 if data.rank > 1 and site.choices.chance(0.5) else site.axis(data.rank)


def draw_image(site: Site, rank: int) -> tuple[Operand, str]:
    """A tensor with `rank` spatial axes, and its layout, which may split the channels as `NCHW4c` does."""
    if rank == 2 and site.choices.chance(0.08):
        data = site.tensor(rank=5)
        return data, f"NCHW{data.shape[-1]}c"
    return site.tensor(rank=rank + 2), draw_layout(site, rank)


def reorder(items: Sequence[Any], old: str, new: str) -> tuple[Any, ...]:
    """One item for each axis, taken from one layout's order to another's."""
    require(sorted(old) == sorted(new) and len(items) == len(old), "the layout does not fit")
    return tuple(items[old.index(letter)] for letter in new)


def convert(array: np.ndarray, old: str, new: str) -> np.ndarray:
    return array.transpose(reorder(range(array.ndim), old, new))


def spatial_axes(shape: Sequence[int], layout: str, rank: int) -> tuple[int, ...]:
    """Where the spatial axes are, for an operator that leaves batch and channels alone."""
    if split := re.fullmatch(r"(\D+)(\d+)c", layout):
        require(shape[-1] == int(split[2]), "the channel block differs from the layout's")
        shape, layout = shape[:-1], split[1]
    return reorder(range(len(shape)), layout, channel_first(rank))[2:]


def along(vector: np.ndarray, data: np.ndarray, axis: int) -> np.ndarray:
    """A vector with one element for each position on an axis of `data`, shaped to broadcast with it."""
    require(vector.shape == (data.shape[axis],), "the vector does not match the axis")
    return vector.reshape(len(vector), *[1] * (data.ndim - 1 - axis % data.ndim))
