"""Average pooling over four channels that are three wide."""

import numpy as np
from tvm import relax

image = relax.Var("image", relax.TensorType((1, 4, 6, 3), "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [image]):
    with builder.dataflow():
        pooled = relax.op.nn.avg_pool2d(relax.op.nn.relu(image), pool_size=(2, 2))
        result = builder.emit_output(relax.op.flatten(pooled * relax.const(np.float32(2))))
    builder.emit_func_output(result)

relax.build(builder.get(), target="llvm")
