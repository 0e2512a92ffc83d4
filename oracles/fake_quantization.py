"""What `FakeQuantizationToInteger` may cost.

The pass computes a region between `qnn.dequantize` and `qnn.quantize` in integers. Each value inside is then
a level of some grid: that of an operand, or that of the final `qnn.quantize`. So a value that comes from a
`qnn.dequantize` remembers how it was computed, and `qnn.quantize` computes it again with those roundings.
What does not fit its grid saturates or wraps, and is unknown.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from program.estimate import Caution, Estimate, estimate_call, leaves, map_leaves, unknown
from program.inexact import SELECTING
from program.ir import Attrs
from program.operators.spec import Operator

_PRODUCTS = ("nn.conv2d", "nn.conv2d_transpose", "nn.dense", "nn.batch_matmul")
# How many levels each may be off. Rounding to the nearest costs half of one, and truncation a whole one.
_ON_OPERANDS_GRID = {"nn.bias_add": 0, "nn.pad": 0, "clip": 1, "mean": 1, "image.resize2d": 1}
_BINARY = {"add": 1, "subtract": 1, "multiply": 0.5, "maximum": 0.5, "minimum": 0.5}
_ON_OUTPUT_GRID = {
    **dict.fromkeys(("sqrt", "rsqrt", "exp", "erf", "sigmoid", "tanh", "abs", "log", "concatenate"), 0.5),
    **dict.fromkeys(
        ("nn.avg_pool2d", "nn.global_avg_pool2d", "nn.adaptive_avg_pool1d", "nn.leaky_relu"), 1.5
    ),
    **_BINARY,
}
_ALMOST_EQUAL = 2e-5  # the pass takes two scales that are this close for one
_DEEPEST = 60  # calls in a region; beyond, nothing is known of it anyway


@dataclass(frozen=True)
class _Grid:
    """With a scale for each channel, the widest step and the narrowest range."""

    step: float
    low: float
    high: float
    dtype: str

    @staticmethod
    def of(scale: Any, zero_point: Any, dtype: str) -> _Grid:
        limits, scale, zero_point = np.iinfo(dtype), np.float64(scale), np.float64(zero_point)
        low, high = (limits.min - zero_point) * scale, (limits.max - zero_point) * scale
        return _Grid(float(np.max(scale)), float(np.max(low)), float(np.min(high)), dtype)

    def holding(self, value: Estimate, levels: float) -> _Fake:
        wide = value.array.astype(np.float64)
        radius = (0 if value.radius is None else value.radius) + levels * self.step
        radius = radius + _ALMOST_EQUAL * (np.abs(wide) + self.step)
        fits = (self.low <= wide - radius) & (wide + radius <= self.high)
        return _Fake(value.array, np.where(fits, radius, np.inf), self)


@dataclass(frozen=True, eq=False)
class _Origin:
    spec: Operator
    operands: tuple[Any, ...]
    attrs: Attrs
    depth: int


@dataclass(frozen=True, eq=False, slots=True)
class _Fake(Estimate):
    """A float that the pass may turn into levels."""

    grid: _Grid | None = None  # where it is known without the region's output
    origin: _Origin | None = None  # None for `qnn.dequantize`
    position: int = 0  # among the results of its origin


@dataclass(frozen=True)
class FakeQuantization:
    use_qat: bool = False  # calls on dequantized values are rewritten even if no `qnn.quantize` follows

    def __call__(self, spec: Operator, operands: tuple[Any, ...], attrs: Attrs, caution: Caution) -> Any:
        result = estimate_call(spec, operands, attrs, caution)
        if spec.name == "qnn.dequantize":
            data, scale, zero_point = (operand.array for operand in operands)
            return _Fake(result.array, result.radius, _Grid.of(scale, zero_point, data.dtype.name))
        fakes = [leaf for leaf in leaves(operands) if isinstance(leaf, _Fake)]
        if not fakes:
            return result
        if spec.name == "qnn.quantize":
            data, scale, zero_point = operands
            output = _Grid.of(scale.array, zero_point.array, result.array.dtype.name)
            data = _Region(output, caution).again(data)
            return estimate_call(spec, (data, scale, zero_point), attrs, caution)
        if self.use_qat and all(fake.grid for fake in fakes) and _needs_no_output(spec.name):
            result = _Region(None, caution).rewritten(spec, operands, attrs)
        depth = 1 + max(fake.origin.depth if fake.origin else 0 for fake in fakes)
        origin, positions = _Origin(spec, operands, attrs, depth), iter(range(len(leaves(result))))
        return map_leaves(
            lambda leaf: _Fake(leaf.array, leaf.radius, _grid_of(leaf), origin, next(positions)), result
        )


def _needs_no_output(name: str) -> bool:
    return name in SELECTING or name in _PRODUCTS or name in _ON_OPERANDS_GRID


def _grid_of(value: Estimate) -> _Grid | None:
    return value.grid if isinstance(value, _Fake) else None


class _Region:
    def __init__(self, output: _Grid | None, caution: Caution) -> None:
        self.output, self.caution = output, caution
        self._results: dict[_Origin, list[Estimate]] = {}

    def again(self, value: Estimate) -> Estimate:
        if not isinstance(value, _Fake) or (origin := value.origin) is None:
            return value
        if origin.depth > _DEEPEST:
            return unknown(value)
        if origin not in self._results:
            operands = map_leaves(self.again, origin.operands)
            self._results[origin] = leaves(self.rewritten(origin.spec, operands, origin.attrs))
        return self._results[origin][value.position]

    def rewritten(self, spec: Operator, operands: tuple[Any, ...], attrs: Attrs) -> Any:
        name, grids = spec.name, [_grid_of(leaf) for leaf in leaves(operands)]
        own = next(filter(None, grids), None)
        if own and (name in SELECTING or name == "topk"):
            result = estimate_call(spec, operands, attrs, self.caution)
            return map_leaves(lambda leaf: _Fake(leaf.array, leaf.radius, own), result)
        if own and name in _PRODUCTS:
            step = float(np.prod([grid.step for grid in grids if grid]))
            # Whole levels are off by all of their radius, which the samples of a sum would underrate.
            result = estimate_call(spec, map_leaves(self._widened, operands), attrs, self.caution)
            return _Grid.of(step, 0, "int32").holding(result, 0)
        if own and name in _ON_OPERANDS_GRID:
            operands = (operands[0], *(own.holding(other, 0.5) for other in operands[1:]))
            return own.holding(estimate_call(spec, operands, attrs, self.caution), _ON_OPERANDS_GRID[name])
        if own and self.output and name in _ON_OUTPUT_GRID:
            grid = self.output
            if name in _BINARY:
                operands = tuple(each if _grid_of(each) else own.holding(each, 0.5) for each in operands)
                grid = grid if grid.dtype == own.dtype else own
            return grid.holding(estimate_call(spec, operands, attrs, self.caution), _ON_OUTPUT_GRID[name])
        # An earlier pass may have turned this call into ones that are rewritten, as `DivToMul` does.
        return map_leaves(unknown, estimate_call(spec, operands, attrs, self.caution))

    def _widened(self, value: Estimate) -> Estimate:
        return value if value.radius is None else replace(value, radius=value.radius * self.caution.factor)
