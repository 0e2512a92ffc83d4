"""A convolution to one channel, which is then squeezed away."""

import numpy as np
import tvm
from tvm import relay

rng = np.random.default_rng(0)
image = relay.var("image", shape=(2, 2, 6, 6))
kernel = relay.const(rng.normal(size=(1, 2, 3, 3)), "float32")
heat = relay.nn.conv2d(relay.nn.relu(image), kernel, strides=(2, 2), padding=(1, 1))
mask = relay.sigmoid(relay.squeeze(heat, axis=[1]))

with tvm.transform.PassContext(opt_level=3):
    relay.build(tvm.IRModule.from_expr(mask), target="llvm")
