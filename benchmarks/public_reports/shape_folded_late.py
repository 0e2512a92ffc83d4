"""A reshape to a shape that is a parameter, under the target's own pipeline."""

import numpy as np
import tvm
from tvm import relax

flat = relax.Var("flat", relax.TensorType((12,), "float32"))
sizes = relax.Var("sizes", relax.TensorType((2,), "int64"))
builder = relax.BlockBuilder()
with builder.function("main", [flat, sizes]):
    with builder.dataflow():
        shape = builder.emit(relax.op.tensor_to_shape(sizes))
        table = builder.emit(relax.op.reshape(relax.op.tanh(flat), shape))
        result = builder.emit_output(table + table)
    builder.emit_func_output(result)

mod = relax.transform.BindParams("main", {"sizes": np.array([3, 4], "int64")})(builder.get())
target = tvm.target.Target("llvm")
relax.build(mod, target=target, relax_pipeline=relax.get_default_pipeline(target))
