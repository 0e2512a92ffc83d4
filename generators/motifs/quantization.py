"""The graphs that importers make of quantized networks."""

from typing import Any

import numpy as np

from generators.motifs.motif import Canvas, Motif
from generators.motifs.parts import Link, either_way, follow, near_miss, seldom_shared
from generators.values import draw_array
from program.operators.layouts import reorder
from program.operators.quantized_levels import BYTES, Grid, draw_input_grid, draw_output_grid
from program.operators.site import Operand, Shape
from program.operators.spec import require
from program.operators.windows import draw_padding, draw_steps

_LOWERING = ("qnn.CanonicalizeOps", "qnn.Legalize")


def _levels(canvas: Canvas, shape: Shape, dtype: str) -> np.ndarray:
    return draw_array(canvas.choices, shape, dtype, -120, 250)


def _byte(canvas: Canvas) -> str:
    return canvas.dtype(BYTES)


def _dequantize(canvas: Canvas, data: Operand, grid: Grid) -> Operand:
    return canvas.call("qnn.dequantize", data, *grid.operands, axis=grid.axis)


def _dequantized(canvas: Canvas, data: Operand, **grid: Any) -> Operand:
    return _dequantize(canvas, data, draw_input_grid(canvas, data, **grid))


def _quantize(canvas: Canvas, data: Operand, dtype: str, channels: float = 0) -> tuple[Operand, Grid]:
    grid = draw_output_grid(canvas, data.array, dtype, channels=channels)
    return canvas.call("qnn.quantize", data, *grid.operands, axis=grid.axis, out_dtype=dtype), grid


def _round_trips(canvas: Canvas) -> None:
    """Pairs that cancel, or that come to one `qnn.requantize`."""
    dtype = _byte(canvas)
    data, grid = _quantize(canvas, canvas.tensor("float32", low=-50, high=50), dtype, channels=0.3)
    for _ in range(canvas.choices.integer(1, 2)):
        values = seldom_shared(canvas, _dequantize(canvas, data, grid))
        if canvas.choices.chance(0.5):
            data = canvas.call("qnn.quantize", values, *grid.operands, axis=grid.axis, out_dtype=dtype)
        else:
            dtype = _byte(canvas)
            data, grid = _quantize(canvas, values, dtype, channels=0.2)
    if canvas.choices.chance(0.5):
        _dequantize(canvas, data, grid)


def _picked_after_dequantizing(canvas: Canvas) -> None:
    """`SimplifyExpr` picks from the levels, and leaves out the `qnn.dequantize`."""
    data = canvas.tensor(_byte(canvas), rank=range(1, 5))
    values = _dequantized(canvas, data, channels=0.3)
    follow(canvas, values, ("argmax", "argmin", "argsort"))


def _second_operand(canvas: Canvas, shape: Shape, dtype: str) -> Operand:
    if canvas.choices.chance(0.3):
        return canvas.constant(draw_array(canvas.choices, shape, "float32", -1, 1))
    if near_miss(canvas):
        return canvas.tensor("float32", shape=shape, low=-2, high=2)
    return _dequantized(canvas, canvas.given(_levels(canvas, shape, dtype)))


def _region_links(dtype: str) -> list[Link]:
    """The operators that `FakeQuantizationToInteger` has rules for."""

    def binary(canvas: Canvas, data: Operand) -> Operand:
        name = canvas.choices.pick(("add", "add", "subtract", "multiply", "maximum", "minimum"))
        return either_way(
            canvas, name, data, _second_operand(canvas, canvas.broadcastable(data.shape), dtype)
        )

    def bias(canvas: Canvas, data: Operand) -> Operand:
        require(data.rank > 1, "no channels")
        return canvas.call("nn.bias_add", data, _second_operand(canvas, data.shape[1:2], dtype))

    def join(canvas: Canvas, data: Operand) -> Operand:
        require(data.rank, "no axis")
        other = _dequantized(canvas, canvas.given(_levels(canvas, data.shape, dtype)))
        return canvas.call("concatenate", [data, other], axis=canvas.axis(data.rank))

    def pad(canvas: Canvas, data: Operand) -> Operand:
        require(data.rank, "no axis")
        widths = tuple((canvas.choices.integer(0, 1), canvas.choices.integer(0, 1)) for _ in data.shape)
        value = canvas.constant(np.array(canvas.choices.pick((0, 0, 0.5)), "float32"))
        return canvas.call("nn.pad", data, value, pad_width=widths)

    return [
        *(binary, binary, binary, binary, bias, join, pad),
        *("reshape", "squeeze", "strided_slice", "transpose", "expand_dims", "broadcast_to", "take", "split"),
        *("nn.batch_flatten", "nn.depth_to_space", "image.resize2d", "max", "min", "mean", "nn.max_pool2d"),
        *("nn.avg_pool2d", "nn.global_avg_pool2d", "nn.adaptive_avg_pool1d", "clip", "nn.relu", "nn.softmax"),
        *("nn.leaky_relu", "sqrt", "rsqrt", "exp", "erf", "sigmoid", "tanh", "abs", "log"),
    ]


def _finish_region(canvas: Canvas, values: Operand, dtype: str, least: int) -> None:
    for _ in range(canvas.choices.integer(least, 2)):
        links = ("negative", "sin", "copy") if near_miss(canvas) else _region_links(dtype)
        values = follow(canvas, seldom_shared(canvas, values), links)
    if canvas.choices.chance(0.7):  # without its end, only `use_qat` rewrites a region
        _quantize(canvas, values, _byte(canvas) if near_miss(canvas) else dtype)


def _fake_region(canvas: Canvas) -> None:
    data = canvas.tensor(_byte(canvas), rank=canvas.choices.weighted({1: 1, 2: 2, 3: 2, 4: 5}))
    values = _dequantized(canvas, data, channels=0.1, below=canvas.choices.chance(0.25))
    _finish_region(canvas, values, data.dtype, least=1)


def _draw_layer(canvas: Canvas, names: tuple[str, ...]) -> tuple[str, Operand, Shape, int, dict[str, Any]]:
    """A layer's name, its data, its weight's shape and axis of outputs, and its attributes."""
    choices, name, units = canvas.choices, canvas.choices.pick(names), canvas.choices.integer(1, 8)
    data = canvas.tensor(_byte(canvas), rank={"dense": 2, "batch_matmul": 3}.get(name, 4))
    if name == "dense":
        return name, data, (units, data.shape[1]), 0, {"units": units}
    if name == "batch_matmul":
        return name, data, (data.shape[0], units, data.shape[2]), 1, {}
    layout, kernel = choices.pick((("NCHW", "OIHW"), ("NHWC", "HWIO")))
    if name == "conv2d_transpose":
        layout, kernel = "NCHW", "IOHW"
    _, inputs, *sizes = reorder(data.shape, layout, "NCHW")
    window = tuple(min(size, choices.pick((1, 3))) for size in sizes)
    attrs = {
        "channels": units,
        "kernel_size": window,
        "strides": draw_steps(choices, 2, 0.3),
        "padding": draw_padding(choices, tuple(size // 2 for size in window)),
        "data_layout": layout,
        "kernel_layout": kernel,
    }
    return name, data, reorder((units, inputs, *window), "OIHW", kernel), kernel.index("O"), attrs


def _channel_axis(attrs: dict[str, Any]) -> int:
    return attrs["data_layout"].index("C") if "data_layout" in attrs else -1


def _fake_layer(canvas: Canvas) -> None:
    names = ("conv2d", "conv2d", "dense", "dense", "batch_matmul", "conv2d_transpose")
    name, data, shape, axis, attrs = _draw_layer(canvas, names)
    weight = canvas.constant(_levels(canvas, shape, _byte(canvas)))
    weights = _dequantized(canvas, weight, channels=0.3 * (name != "batch_matmul"), axis=axis, reach=1)
    values = canvas.call(f"nn.{name}", _dequantized(canvas, data), weights, **attrs)
    if canvas.choices.chance(0.6):
        axis = _channel_axis(attrs)
        values = canvas.call(
            "nn.bias_add", values, _second_operand(canvas, (values.shape[axis],), "int32"), axis=axis
        )
    _finish_region(canvas, values, data.dtype, least=0)


def _integer_layer(canvas: Canvas) -> None:
    """A product, a bias, `qnn.requantize` and an activation, as TFLite's models have them."""
    choices = canvas.choices
    name, data, shape, axis, attrs = _draw_layer(canvas, ("conv2d", "conv2d", "dense"))
    weight = canvas.constant(_levels(canvas, shape, _byte(canvas)))
    grid, weights = (
        draw_input_grid(canvas, data),
        draw_input_grid(canvas, weight, channels=0.4, axis=axis, reach=1),
    )
    settings = grid.zero_point, weights.zero_point, grid.scale, weights.scale
    sums, axis = canvas.call(f"qnn.{name}", data, weight, *settings, **attrs), _channel_axis(attrs)
    if choices.chance(0.7):
        bias = canvas.constant(_levels(canvas, (sums.shape[axis],), "int32"))
        sums = canvas.call("nn.bias_add", seldom_shared(canvas, sums), bias, axis=axis)
    scale = canvas.constant(grid.scale.array * weights.scale.array)
    grid = Grid(scale, canvas.constant(np.array(0, "int32")), axis)
    dtype = "int32" if choices.chance(0.25) else data.dtype
    output = draw_output_grid(canvas, grid.values_of(sums), data.dtype)
    levels = canvas.call("qnn.requantize", sums, *grid.operands, *output.operands, axis=axis, out_dtype=dtype)
    if dtype == "int32" or choices.chance(0.6):
        limits = np.iinfo(data.dtype)
        least = choices.pick((limits.min, output.zero_point.array.item()))
        levels = canvas.call("clip", levels, a_min=least, a_max=limits.max)
    if dtype == "int32":
        levels = canvas.call("cast", levels, dtype=data.dtype)
    follow(
        canvas, levels, ("qnn.add", "qnn.avg_pool2d", "nn.max_pool2d", "qnn.dequantize", "qnn.concatenate")
    )


def _constant_levels(canvas: Canvas) -> None:
    """`FoldConstant` leaves these for a vendor's patterns, unless it is given `fold_qnn`."""
    weight = canvas.constant(draw_array(canvas.choices, canvas.shape(range(1, 5)), "float32", -4, 4))
    levels, grid = _quantize(canvas, weight, _byte(canvas), channels=0.3)
    if canvas.choices.chance(0.5):
        values = _dequantize(canvas, levels, grid)
        canvas.call("multiply", canvas.tensor("float32", shape=values.shape), values)
    else:
        follow(canvas, levels, ("qnn.requantize", "qnn.add", "qnn.mul", "qnn.tanh", "qnn.dense", "transpose"))


MOTIFS = [
    Motif(_round_trips, ("FakeQuantizationToInteger", "qnn.CanonicalizeOps")),
    Motif(_picked_after_dequantizing, ("SimplifyExpr",)),
    Motif(_fake_region, ("FakeQuantizationToInteger",), weight=3),
    Motif(_fake_layer, ("FakeQuantizationToInteger",), weight=2),
    Motif(_integer_layer, ("ConvertLayout", *_LOWERING), weight=2),
    Motif(_constant_levels, ("FoldConstant", *_LOWERING)),
]
