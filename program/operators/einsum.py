"""Einstein's summation, in NumPy's notation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.joining import require_tuple, spell_on_tuple
from program.operators.movement import require_same
from program.operators.site import Draft, Site
from program.operators.spec import Operator, require, require_fits
from program.types import NUMBERS, is_float

_MOST_PRODUCTS = 20_000


def _einsum(tensors: tuple[np.ndarray, ...], equation: str, *, dtypes: Sequence[str]) -> Any:
    require_tuple(tensors)
    require_same(dtypes)
    # With no factor below 1, this bounds each partial product and sum, in any order.
    bounds = (np.maximum(np.abs(each.astype(np.float64)), 1) for each in tensors)
    require_fits(np.einsum(equation, *bounds) * (1 + 1e-9), dtypes[0])
    return np.einsum(equation, *(each if is_float(dtypes[0]) else each.astype(object) for each in tensors))


def _terms(tensors: tuple[np.ndarray, ...], equation: str, **_: object) -> int:
    sums = np.einsum(equation, *(np.ones(each.shape) for each in tensors))
    return int(sums.max()) * len(tensors)


def _draw_einsum(site: Site) -> Draft:
    choices, first = site.choices, site.tensor(rank=range(1, 5))
    # An implicit result has its letters in alphabetical order, which need not be the order of their use.
    unused = list("ijklmnop" if choices.chance(0.5) else "baDcAfeg")
    sizes: dict[str, int] = {}

    def label(size: int, reuse: float) -> str:
        alike = [letter for letter in sizes if sizes[letter] == size]
        letter = choices.pick(alike) if alike and choices.chance(reuse) else unused.pop(0)
        sizes[letter] = size
        return letter

    batch = first.shape[: choices.integer(1, first.rank)] if choices.chance(0.2) else ()
    dots = "..." * bool(batch)
    operands, labels = [first], [dots + "".join(label(size, 0.25) for size in first.shape[len(batch) :])]
    for _ in range(choices.weighted({1: 6, 0: 3, 2: 1})):
        shared = choices.subset(list(sizes))[:2]
        own = [label(choices.integer(1, 4), 0)] if not shared or choices.chance(0.5) else []
        letters = choices.shuffled(shared + own)
        shape = site.broadcastable(batch, grow=False) + tuple(sizes[letter] for letter in letters)
        operands.append(site.tensor(first.dtype, shape=shape, low=-3, high=3))
        labels.append(dots + "".join(letters))
    require(math.prod((*batch, *sizes.values())) <= _MOST_PRODUCTS, "too slow to evaluate")
    result = "" if choices.chance(0.2) else f"->{dots}{''.join(choices.subset(list(sizes)))}"
    return [operands], {"equation": ",".join(labels) + result}


SPECS = [
    Operator(
        "einsum",
        _einsum,
        _draw_einsum,
        NUMBERS,
        spell=lambda tensors, equation: spell_on_tuple("einsum", tensors, equation=equation),
        rounding=1,
        terms=_terms,
    )
]
