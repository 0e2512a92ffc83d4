"""Integer division, with a zero among the divisors."""

import numpy as np
import tvm
from tvm import relax

totals = relax.Var("totals", relax.TensorType((4,), "int64"))
counts = relax.Var("counts", relax.TensorType((4,), "int64"))
builder = relax.BlockBuilder()
with builder.function("main", [totals, counts]):
    with builder.dataflow():
        means = relax.op.floor_divide(relax.op.abs(totals), counts)
        result = builder.emit_output(relax.op.maximum(means, relax.const(1, "int64")))
    builder.emit_func_output(result)

machine = relax.VirtualMachine(relax.build(builder.get(), target="llvm"), tvm.cpu())
machine["main"](*(tvm.runtime.tensor(np.array(row, "int64")) for row in ([8, 9, 6, 7], [2, 3, 0, 1])))
