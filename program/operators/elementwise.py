"""Operators on one element at a time."""

from __future__ import annotations

import numpy as np

from program.operators.site import Draft, Site
from program.operators.spec import Operator
from program.types import FLOATS, NUMBERS


def _draw_pair(site: Site) -> Draft:
    left = site.tensor()
    return [left, site.tensor(left.dtype, shape=site.broadcastable(left.shape))], {}


SPECS = [
    Operator("add", lambda a, b: a + b, _draw_pair, NUMBERS, elementwise=True, rounding=1),
    Operator(
        "exp",
        lambda x: np.exp(x),
        lambda site: ([site.tensor(high=5)], {}),
        FLOATS,
        elementwise=True,
        rounding=2,
    ),
]
