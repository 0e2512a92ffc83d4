"""Operators of `dyn` that are a static operator with some attributes passed as operands."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from program.ir import Attrs
from program.operators import creation, resize, scattering, shapes, sorting, spatial, upsampling
from program.operators.layouts import spatial_axes
from program.operators.movement import USUAL_INDEX_DTYPES
from program.operators.site import Draft, Site
from program.operators.spec import Operator, given, literal, python_call, require
from program.operators.variants import spec_in


@dataclass(frozen=True)
class _Moved:
    """An attribute that has become an operand."""

    name: str
    rank: int
    dtypes: Sequence[str] = USUAL_INDEX_DTYPES
    unset: Any = None  # what stands in for the static operator's None

    def read(self, array: np.ndarray, dtype: str) -> Any:
        require(array.ndim == self.rank and dtype in self.dtypes, f"not a valid {self.name}")
        return tuple(array.tolist()) if self.rank else array.item()


@dataclass(frozen=True)
class _Variant:
    static: Operator
    first: int  # the position of the first moved attribute among the operands
    moved: Sequence[_Moved]
    maker: str
    arguments: Sequence[int | str]  # of the maker: operands by position and attributes by name

    @property
    def positions(self) -> range:
        return range(self.first, self.first + len(self.moved))

    def _without_moved(self, items: Sequence[Any]) -> list[Any]:
        return [item for position, item in enumerate(items) if position not in self.positions]

    def adapted(self, function: Any) -> Any:
        """One of the static spec's functions, taking this operator's operands."""
        if not callable(function):
            return function

        def adapter(*operands: np.ndarray, dtypes: Sequence[str], **attrs: Any) -> Any:
            for each, position in zip(self.moved, self.positions, strict=True):
                attrs[each.name] = each.read(operands[position], dtypes[position])
            keywords = self.static.keywords(attrs, self._without_moved(dtypes))
            return function(*self._without_moved(operands), **keywords)

        adapter.__signature__ = self._signature()  # type: ignore[attr-defined]
        return adapter

    def _signature(self) -> inspect.Signature:
        """The Call node keeps each moved attribute, with a value that means nothing."""
        defaults = {
            name: p.default for name, p in inspect.signature(self.static.reference).parameters.items()
        }
        defaults |= {each.name: None for each in self.moved} | {"dtypes": inspect.Parameter.empty}
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Signature([inspect.Parameter(name, kind, default=defaults[name]) for name in defaults])

    def draw(self, site: Site) -> Draft:
        operands, drawn = self.static.draw(site)
        attrs, extra = given(drawn), []
        for each in self.moved:
            value = attrs.pop(each.name, self.static.defaults.get(each.name))
            value = each.unset if value is None else value
            require(value is not None and np.size(value) > 0, "no operand can say this")
            extra.append(site.given(np.array(value, site.choices.pick(each.dtypes))))
        return [*operands[: self.first], *extra, *operands[self.first :]], attrs

    def spell(self, *operands: str, **attrs: Any) -> str:
        # Most functions of the Python API would build the static operator from a constant.
        attrs = self.static.defaults | attrs
        sources = (
            operands[each] if isinstance(each, int) else literal(attrs[each]) for each in self.arguments
        )
        return python_call(self.maker, *sources)

    def spec(self, open_axes: Callable[[Sequence[int], Attrs], Sequence[int]] | None = None) -> Operator:
        return replace(
            self.static,
            name=f"dyn.{self.static.name}",
            reference=self.adapted(self.static.reference),
            scale=self.adapted(self.static.scale),
            draw=self.draw,
            spell=self.spell,
            family=self.static.family or self.static.name,
            dynamic=True,
            open_axes=open_axes,
            steady=tuple(self.positions),
        )


def _named_axis(shape: Sequence[int], attrs: Attrs) -> Sequence[int]:
    return [attrs["axis"] % len(shape)]


def _spatial(rank: int) -> Callable[[Sequence[int], Attrs], Sequence[int]]:
    return lambda shape, attrs: spatial_axes(shape, attrs["layout"], rank)


def _scales(letters: str) -> list[_Moved]:
    return [_Moved(f"scale_{letter}", 0, ("float32", "float64")) for letter in letters]


_MODE = "coordinate_transformation_mode"
_RESIZE_SETTINGS = ("rounding_method", "cubic_alpha", "cubic_exclude", "extrapolation_value", "out_dtype")

SPECS = [
    _Variant(
        spec_in(shapes, "expand_dims"), 1, [_Moved("axis", 0)], "relay.expand_dims", (0, 1, "num_newaxis")
    ).spec(),
    _Variant(spec_in(shapes, "squeeze"), 1, [_Moved("axis", 1)], "relay.op.dyn._make.squeeze", (0, 1)).spec(),
    _Variant(
        spec_in(creation, "one_hot"),
        3,
        [_Moved("depth", 0)],
        "relay.op.dyn._make.one_hot",
        (0, 1, 2, 3, "axis", "dtype"),
    ).spec(_named_axis),
    _Variant(
        spec_in(scattering, "sparse_to_dense"),
        3,
        [_Moved("output_shape", 1)],
        "relay.sparse_to_dense",
        (0, 3, 1, 2),
    ).spec(),
    _Variant(
        spec_in(sorting, "topk"),
        1,
        [_Moved("k", 0)],
        "relay.op.dyn._make.topk",
        (0, 1, "axis", "ret_type", "is_ascend", "dtype"),
    ).spec(_named_axis),
    _Variant(
        spec_in(spatial, "nn.pad"),
        1,
        [_Moved("pad_width", 2)],
        "relay.op.dyn.nn._make.pad",
        (0, 1, 2, "pad_mode"),
    ).spec(),
    _Variant(
        spec_in(resize, "image.resize2d"),
        1,
        [_Moved("size", 1), _Moved("roi", 1, ("float32",), unset=(0, 0, 0, 0))],
        "relay.op.dyn.image._make.resize2d",
        (0, 1, 2, "layout", "method", _MODE, *_RESIZE_SETTINGS),
    ).spec(_spatial(2)),
    _Variant(
        spec_in(resize, "nn.upsampling"),
        1,
        _scales("hw"),
        "relay.op.dyn.nn._make.upsampling",
        (0, 1, 2, "layout", "method", "align_corners"),
    ).spec(_spatial(2)),
    _Variant(
        spec_in(upsampling, "nn.upsampling3d"),
        1,
        _scales("dhw"),
        "relay.op.dyn.nn._make.upsampling3d",
        (0, 1, 2, 3, "layout", "method", _MODE),
    ).spec(_spatial(3)),
]
