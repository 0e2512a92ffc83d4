"""Everything that is known about one operator."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from program.ir import Attrs
from program.operators.site import Draft, Site
from program.types import float_limits, is_float


class Undefined(Exception):
    """The call has no defined result: its operands or attributes are invalid, or the meaning is open."""


def require(condition: Any, reason: str) -> None:
    if not np.all(condition):
        raise Undefined(reason)


def require_fits(values: Any, dtype: str) -> None:
    """Refuse values, also those inside an operator such as a sum of squares, that overflow the dtype."""
    limits: Any = float_limits(dtype) if is_float(dtype) else np.iinfo(dtype)
    values = np.asarray(values)
    if values.size:
        low, high = np.asarray(values.min()).item(), np.asarray(values.max()).item()
        require(np.asarray(limits.min).item() <= low and high <= np.asarray(limits.max).item(), "overflow")


def literal(value: Any) -> str:
    """An attribute's value as Python source."""
    if isinstance(value, dict):
        if set(value) == {"python"}:
            return value["python"]
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def python_call(function: str, *operands: str, **attrs: Any) -> str:
    """Spell a call. The operands are source already; the attributes are values."""
    keywords = (f"{name}={literal(value)}" for name, value in attrs.items())
    return f"{function}({', '.join((*operands, *keywords))})"


@dataclass(frozen=True)
class Operator:
    """One spec: how to draw a call, what it means, and how it is spelled.

    `reference(*operands, **attrs)` is written from the documented meaning. Its operands and keywords are
    those of TVM's Call node, and its defaults are those of the Python API. Floats arrive as float64 and
    integers as int64, or as Python integers in an object array when they are large. It returns the
    mathematical result, and the evaluator rounds it or finds the overflow. A parameter named `dtypes`
    receives the true dtype of each operand. Invalid calls raise `Undefined`, or any error of NumPy's.
    """

    name: str
    reference: Callable[..., Any]
    draw: Callable[[Site], Draft]
    dtypes: Sequence[str]  # those for which the operand at `data` has a meaning
    data: int = 0
    # (dtypes, attrs) -> the result's dtype, or one for each field of a tuple. The default is the attribute
    # `out_dtype` or `dtype`, else bool for a boolean result, else the dtype of the operand at `data`.
    result_dtype: Callable[[Sequence[str], Attrs], str | tuple[str, ...]] | None = None
    # (*operand sources, **attrs) -> source. The default is `relay.<name>(*operands, **attrs)`.
    spell: Callable[..., str] | None = None
    # Operators that TVM builds from the same code share a family, so that their faults count once.
    family: str = ""
    weight: int = 1  # how often it is drawn
    # Draws a valid call that nothing may use, since its result is infinite or TVM 0.19 mistypes it.
    draw_last: Callable[[Site], Draft] | None = None
    elementwise: bool = False  # each element comes from the operands' broadcast elements alone
    dynamic: bool = False  # the result has dimensions that are `Any`
    # (the result's shape, attrs) -> which of them, where it is not all.
    open_axes: Callable[[Sequence[int], Attrs], Sequence[int]] | None = None
    empty: bool = False  # its meaning on empty tensors is settled, as that of any elementwise one is
    # Beyond those that `generators.any_dimensions` lists: "data" or "all", where these may be dynamic.
    any_operands: str = ""
    first_field_only: bool = False  # the other fields of its tuple serve training, and programs leave them

    # How far an honest float result may stray. See `program.estimate`.
    rounding: float = 0  # in machine epsilons, of the operands and of the result; 0 moves or selects
    terms: Callable[..., int] | None = None  # like `reference`; how many terms one element accumulates
    # The error is relative to at least this, where the usual formula cancels near zero.
    scale: float | Callable[..., float] = 0  # a function is called like `reference`
    fast_math: float = 0  # the further error, relative or absolute, that `FastMath` is allowed
    steady: tuple[int, ...] = ()  # float operands that are used as they are, such as an exponent
    critical: Callable[..., Any] | None = None  # like `reference`; zero at a pole or a test of equality
    nonfinite: bool = False  # its meaning on NaN and infinity is documented

    # How many leading operands hold quantized data. Scales and zero points follow, and must be exact.
    quantized: int = 0
    channelwise: bool = False  # elementwise in those operands, though its scales may follow any axis
    # Like `reference`; the least and the greatest result, where the rounding to whole numbers is open.
    bounds: Callable[..., tuple[Any, Any]] | None = None
    # (radii, *operands, **attrs) -> the result's radius, for a sum of products of inexact integers.
    reach: Callable[..., np.ndarray] | None = None

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.reference).parameters)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The attributes that may be left out, with the values they then have."""
        return {name: p.default for name, p in self._parameters.items() if p.default is not p.empty}

    @property
    def takes_empty(self) -> bool:
        return self.empty or self.elementwise

    def typed_shape(self, shape: Sequence[int], attrs: Attrs) -> list[int | None]:
        """A result's shape as its type has it, with None for `Any`."""
        axes = self.open_axes(shape, self.defaults | given(attrs)) if self.open_axes else range(len(shape))
        return [None if self.dynamic and axis in axes else size for axis, size in enumerate(shape)]

    def knows(self, attrs: Attrs) -> bool:
        return all(name in self._parameters for name in given(attrs))

    def keywords(self, attrs: Attrs, dtypes: Sequence[str]) -> dict[str, Any]:
        """What `reference`, `terms` and `critical` are called with."""
        return self.defaults | given(attrs) | ({"dtypes": dtypes} if "dtypes" in self._parameters else {})


def repeats_operand(value: Any) -> bool:
    return isinstance(value, dict) and "operand" in value


def read_shapes(attrs: Attrs) -> dict[str, Any]:
    """The attributes that are shapes read from an operand; see `Node`."""
    return {name: value for name, value in attrs.items() if repeats_operand(value) and "read_by" in value}


def given(attrs: Attrs) -> dict[str, Any]:
    """The attributes that say something. TVM stores an unset one as None or as an empty string."""
    return {
        name: value for name, value in attrs.items() if value not in (None, "") and not repeats_operand(value)
    }
