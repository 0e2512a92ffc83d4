"""A transposed convolution whose weight has the output channels first."""

import numpy as np
import tvm
from tvm import relay

rng = np.random.default_rng(0)
code = relay.var("code", shape=(2, 3, 4, 4))
weight = relay.var("weight", shape=(1, 3, 2, 2))
image = relay.nn.conv2d_transpose(relay.nn.leaky_relu(code, 0.1), weight, kernel_layout="OIWH")
mod = tvm.IRModule.from_expr(relay.Function([code, weight], relay.tanh(image)))

with tvm.transform.PassContext(opt_level=0):
    decode = relay.create_executor("graph", mod=mod, target="llvm").evaluate()
decode(rng.random((2, 3, 4, 4), "float32"), rng.random((1, 3, 2, 2), "float32"))
