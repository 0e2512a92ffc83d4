"""What `ToMixedPrecision` may cost: any call may take, compute and give its floats in the coarse dtype."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from program.estimate import VALUES_ONLY, Caution, Estimate, estimate_call, map_leaves, unknown
from program.ir import Attrs
from program.operators.spec import Operator, Undefined
from program.types import float_limits, is_float


@dataclass(frozen=True)
class MixedPrecision:
    dtype: str
    # Once lowered, a quantized operator is float arithmetic on scales and int32 levels that may not fit.
    reaches_qnn: bool = False

    def __call__(self, spec: Operator, operands: tuple[Any, ...], attrs: Attrs, caution: Caution) -> Any:
        def coarsen(leaf: Estimate) -> Estimate:
            return self._coarsened(leaf, caution.factor)

        data = spec.quantized or len(operands)
        rounded = map_leaves(coarsen, operands[:data]) + operands[data:]
        result = estimate_call(spec, rounded, attrs, replace(caution, coarse=(*caution.coarse, self.dtype)))
        if self.reaches_qnn if spec.quantized else self._overflows_inside(spec, operands, attrs):
            return map_leaves(unknown, result)
        return map_leaves(coarsen, result)

    def _coarsened(self, leaf: Estimate, factor: float) -> Estimate:
        if not is_float(leaf.array.dtype) or leaf.array.dtype == self.dtype:
            return leaf
        limits, wide = float_limits(self.dtype), leaf.array.astype(np.float64)
        radius = 0 if leaf.radius is None else leaf.radius
        largest = np.abs(wide) + radius
        with np.errstate(all="ignore"):
            # What the dtype holds exactly stays exact, so that comparisons of whole numbers still count.
            lost = np.abs(wide.astype(self.dtype).astype(np.float64) - wide)
            lost = np.where(radius > 0, largest * float(limits.eps) / 2, lost) * factor
        flushed = np.where(
            np.abs(wide) - radius < float(limits.tiny), np.minimum(largest, float(limits.tiny)), 0
        )
        radius = np.where(largest <= float(limits.max), radius + lost + flushed, np.inf)
        return replace(leaf, radius=radius) if radius.any() else leaf

    def _overflows_inside(self, spec: Operator, operands: tuple[Any, ...], attrs: Attrs) -> bool:
        """A reference refuses a sum of squares, say, that the dtype of its operands cannot hold."""
        if not spec.terms:
            return False

        def cast(leaf: Estimate) -> Estimate:
            return Estimate(leaf.array.astype(self.dtype)) if is_float(leaf.array.dtype) else leaf

        if is_float(attrs.get("out_dtype") or "bool"):
            attrs = {**attrs, "out_dtype": self.dtype}
        try:
            with np.errstate(all="ignore"):
                estimate_call(spec, map_leaves(cast, operands), attrs, VALUES_ONLY)
        except Undefined:
            return True
        return False
