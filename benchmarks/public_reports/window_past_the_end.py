"""With ceil_mode, a pooling window starts past the end of the data. PyTorch drops that one."""

import numpy as np
import tvm
from tvm import relay

signal = relay.var("signal", shape=(1, 6, 4), dtype="float64")
pooled = relay.nn.avg_pool1d(relay.abs(signal), pool_size=(1,), strides=(2,), ceil_mode=True)
mod = tvm.IRModule.from_expr(relay.sqrt(pooled))

samples = np.random.default_rng(0).normal(size=(1, 6, 4))
with tvm.transform.PassContext(opt_level=3):
    result = relay.create_executor("graph", mod=mod, target="llvm").evaluate()(samples)
np.testing.assert_allclose(result.numpy(), np.sqrt(np.abs(samples))[..., ::2], rtol=1e-5)
