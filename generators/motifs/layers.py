"""Convolutions and dense layers as networks have them: known weights, and one number for each channel."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from generators.motifs.motif import Canvas
from generators.motifs.parts import Link, coefficient, either_way, fresh, known, near_miss, small
from generators.values import draw_array
from program.operators.layouts import channel_first, draw_layout, reorder, spatial_letters
from program.operators.site import Operand, Shape
from program.operators.spec import require
from program.operators.windows import draw_padding, draw_steps, draw_window, margins, padded_shape
from program.types import FLOATS, NUMBERS

DENSE, CONV2D = 0, 2  # a layer's rank is its number of spatial axes
ANY_RANK = (CONV2D, CONV2D, CONV2D, DENSE, DENSE, 3)
# Several divisors, so that `AlterOpLayout` splits neighbouring layers into different blocks.
_CHANNELS = {1: 1, 2: 3, 3: 3, 4: 5, 6: 2, 8: 2, 16: 1}


def draw_channels(canvas: Canvas) -> int:
    return canvas.choices.weighted(_CHANNELS)


def draw_weight(canvas: Canvas, shape: Shape, dtype: str) -> Operand:
    """A long sum in half precision is too vague to compare unless its terms are small."""
    scale = {"float16": 2**-3, "bfloat16": 2**-6}.get(dtype, 1)
    return known(canvas, (draw_array(canvas.choices, shape, dtype, -1, 1) * scale).astype(dtype))


def draw_features(canvas: Canvas, rank: int, dtypes: Sequence[str] | None = None) -> tuple[Operand, str]:
    """What a layer takes, and its layout."""
    choices = canvas.choices
    layout = draw_layout(canvas, rank) if rank else "NC"
    dtypes = dtypes or (NUMBERS if choices.chance(0.35) else FLOATS)
    if choices.chance(0.3):
        return small(canvas, dtypes, rank=len(layout)), layout
    batch = choices.weighted({1: 3, 2: 1}) if rank else choices.integer(1, 5)
    sizes = [batch, draw_channels(canvas), *(choices.integer(2, 8 - rank) for _ in range(rank))]
    if choices.chance(0.25):  # a rewrite that takes the wrong axis then stays well typed
        sizes[1:] = [choices.integer(2, 4)] * (rank + 1)
    return fresh(canvas, dtypes, reorder(sizes, _canonical(layout), layout)), layout


def _canonical(layout: str) -> str:
    return channel_first(len(layout) - 2) if len(layout) > 2 else layout


@dataclass(frozen=True)
class Layer:
    """A call that lacks only its operands."""

    layout: str
    channels: int
    window: Shape = ()
    groups: int = 1
    declared: bool = True  # the attributes repeat the weight's sizes, as an importer's do
    attrs: dict[str, Any] = field(default_factory=dict)

    def having(self, **attrs: Any) -> Layer:
        return replace(self, attrs=self.attrs | attrs)

    def weight_shape(self, data: Operand) -> Shape:
        inputs = data.shape[self.layout.index("C")]
        sizes = (self.channels, inputs // self.groups, *self.window)
        return reorder(sizes, f"OI{_canonical(self.layout)[2:]}", self._kernel_layout(data))

    def on(self, canvas: Canvas, data: Operand, weight: Operand | None = None) -> Operand:
        weight = weight or draw_weight(canvas, self.weight_shape(data), data.dtype)
        if not self.window:
            units = self.channels if self.declared else None
            return canvas.call("nn.dense", data, weight, units=units, **self.attrs)
        attrs = dict(self.attrs)
        if self.declared:
            attrs |= {"channels": self.channels, "kernel_size": self.window}
        if self.groups > 1:
            attrs["groups"] = self.groups
        if self.layout[1] != "C":
            attrs |= {"data_layout": self.layout, "kernel_layout": self._kernel_layout(data)}
        return canvas.call(f"nn.conv{len(self.window)}d", data, weight, **attrs)

    def _kernel_layout(self, data: Operand) -> str:
        if self.layout[1] == "C":
            return f"OI{self.layout[2:]}"
        depthwise = self.layout == "NHWC" and 1 < self.groups == self.channels == data.shape[-1]
        return spatial_letters(len(self.window)) + ("OI" if depthwise else "IO")


def draw_layer(canvas: Canvas, data: Operand, layout: str, grouped: float = 0.35) -> Layer:
    choices, rank = canvas.choices, len(layout) - 2
    _, inputs, *sizes = reorder(data.shape, layout, _canonical(layout))
    channels = inputs if choices.chance(0.3) else draw_channels(canvas)
    layer = Layer(layout, channels, declared=not near_miss(canvas))
    if not rank:
        return layer
    if rank > 1 and inputs > 1 and choices.chance(grouped):
        groups = choices.pick([inputs, *(count for count in range(2, inputs + 1) if inputs % count == 0)])
        layer = replace(layer, groups=groups, channels=groups * choices.weighted({1: 3, 2: 1}))
    padding, dilation = draw_padding(choices, (1,) * rank), draw_steps(choices, rank, 0.1)
    window = draw_window(choices, padded_shape(tuple(sizes), margins(padding, rank)), dilation)
    steps = {"strides": draw_steps(choices, rank, 0.2), "dilation": dilation}
    attrs = {name: value for name, value in steps.items() if max(value) > 1}
    return replace(layer, window=window, attrs=attrs | ({"padding": padding} if any(padding) else {}))


def add_layer(canvas: Canvas, data: Operand, layout: str) -> Operand:
    return draw_layer(canvas, data, layout).on(canvas, data)


def axis_of(letter: str, data: Operand, layout: str) -> int:
    require(data.rank == len(layout), "a call in between has changed the rank")
    return layout.index(letter)


def _channel_axis(canvas: Canvas, data: Operand, layout: str) -> int:
    axis = axis_of("C", data, layout)
    return canvas.choices.integer(0, data.rank - 1) if near_miss(canvas) else axis


def channel_shape(canvas: Canvas, data: Operand, layout: str) -> Shape:
    """The shape of one number for each channel or, as a near miss, any that broadcasts."""
    if near_miss(canvas):
        return canvas.broadcastable(data.shape) if canvas.choices.chance(0.6) else ()
    axis = _channel_axis(canvas, data, layout)
    shape = tuple(size if each == axis else 1 for each, size in enumerate(data.shape))
    return shape if canvas.choices.chance(0.3) else shape[axis:]


def per_channel(layout: str, *names: str, positive: float = 0) -> Link:
    """A binary call on each channel. `positive` is the chance that all its numbers are above zero."""

    def link(canvas: Canvas, data: Operand) -> Operand:
        low = 0.25 if canvas.choices.chance(positive) else -2
        other = coefficient(canvas, channel_shape(canvas, data, layout), data.dtype, low)
        return either_way(canvas, canvas.choices.pick(names), data, other)

    return link


def bias_add(layout: str) -> Link:
    def link(canvas: Canvas, data: Operand) -> Operand:
        axis = _channel_axis(canvas, data, layout) - data.rank * canvas.choices.chance(0.3)
        bias = coefficient(canvas, (data.shape[axis],), data.dtype)
        return canvas.call("nn.bias_add", data, bias, axis=axis)

    return link


def batch_norm(layout: str) -> Link:
    """With known statistics, so that it turns into a scale and a bias that can be folded."""

    def link(canvas: Canvas, data: Operand) -> Operand:
        choices = canvas.choices
        axis = _channel_axis(canvas, data, layout) - data.rank * choices.chance(0.3)
        lows = (-2 if choices.chance(0.3) else 0.25, -2, -2, 0.5)
        vectors = [coefficient(canvas, (data.shape[axis],), data.dtype, low) for low in lows]
        flags = {name: False for name in ("center", "scale") if near_miss(canvas)}
        epsilon = choices.pick((None, 1e-3, 0.25))
        return canvas.call("nn.batch_norm", data, *vectors, axis=axis, epsilon=epsilon, **flags)

    return link
