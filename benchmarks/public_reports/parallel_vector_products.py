"""A gated unit on one vector, whose two products are to be combined."""

import numpy as np
from tvm import relax

state = relax.Var("state", relax.TensorType((8,), "float32"))
gate, lift = (relax.Var(name, relax.TensorType((8, 12), "float32")) for name in ("gate", "lift"))
builder = relax.BlockBuilder()
with builder.function("main", [state, gate, lift]):
    with builder.dataflow():
        scaled = builder.emit(state * relax.const(np.float32(0.5)))
        opened = relax.op.sigmoid(relax.op.matmul(scaled, gate))
        result = builder.emit_output(opened * relax.op.matmul(scaled, lift))
    builder.emit_func_output(result)

relax.transform.CombineParallelMatmul()(builder.get())
