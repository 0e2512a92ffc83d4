"""Warps an image of one row, reflecting at its borders."""

import numpy as np
import tvm
from tvm import relay

image = relay.var("image", shape=(1, 2, 1, 5))
flow = relay.var("flow", shape=(1, 2, 3, 3))
grid = relay.tanh(flow) * relay.const(np.float32(1.5))
warped = relay.image.grid_sample(image, grid, padding_mode="reflection", align_corners=True)

with tvm.transform.PassContext(opt_level=3):
    relay.build(tvm.IRModule.from_expr(relay.mean(warped, axis=[1])), target="llvm")
