"""A transposed convolution on data that has its channels last."""

import numpy as np
from tvm import relax

code = relax.Var("code", relax.TensorType((1, 4, 4, 3), "float32"))
weight = relax.const(np.random.default_rng(0).random((3, 2, 2, 2), "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [code]):
    with builder.dataflow():
        image = relax.op.nn.conv2d_transpose(relax.op.nn.relu(code), weight, (2, 2), data_layout="NHWC")
        result = builder.emit_output(relax.op.tanh(image))
    builder.emit_func_output(result)

relax.build(builder.get(), target="llvm")
