"""Doubles an image by its nearest pixels, with ties rounded up."""

import numpy as np
import tvm
from tvm import relay

image = relay.var("image", shape=(1, 2, 4, 4))
doubled = relay.image.resize2d(
    relay.nn.relu(image),
    size=(8, 8),
    method="nearest_neighbor",
    coordinate_transformation_mode="asymmetric",
    rounding_method="round_prefer_ceil",
)
mod = tvm.IRModule.from_expr(doubled + relay.const(1.0))

pixels = np.random.default_rng(0).random((1, 2, 4, 4), "float32")
nearest = np.minimum((np.arange(8) + 1) // 2, 3)
result = relay.create_executor("graph", mod=mod, target="llvm").evaluate()(pixels)
np.testing.assert_allclose(result.numpy(), pixels[:, :, nearest][..., nearest] + 1, rtol=1e-5)
