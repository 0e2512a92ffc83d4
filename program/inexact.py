"""Which calls can take an integer that is only known to within a radius, as quantized results are.

The ends of a radius say nothing about what lies between them if the integer is an index, a divisor or a
pattern of bits. So a result is unknown unless its operator is listed here, as monotone in the operand.
"""

from collections.abc import Sequence

import numpy as np

from program.ir import Attrs
from program.operators.spec import Operator
from program.types import is_float

# Each element of the result is one element of the first operand, or zero.
SELECTING = frozenset(
    {
        *("copy", "reshape", "squeeze", "expand_dims", "transpose", "layout_transform", "broadcast_to"),
        *("strided_slice", "split", "take", "gather", "reverse", "tile", "repeat", "max", "min", "nn.relu"),
        *("nn.batch_flatten", "nn.depth_to_space", "nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d"),
    }
)
_MONOTONE = SELECTING | {"concatenate", "stack", "nn.pad", "clip", "sum", "negative", "abs"}
_MONOTONE_IN_BOTH = {"add", "subtract", "multiply", "maximum", "minimum", "nn.bias_add"}


def tolerant_operands(spec: Operator, attrs: Attrs, dtypes: Sequence[str]) -> int:
    """How many leading operands may be inexact integers."""
    if spec.name == "cast":
        target = attrs["dtype"]
        return int(is_float(target) or np.can_cast(dtypes[0], target))  # a narrowing cast wraps
    return spec.quantized or (2 if spec.name in _MONOTONE_IN_BOTH else int(spec.name in _MONOTONE))
