import os

os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs

import numpy as np
import tvm
from tvm import relay

x = relay.var("x", shape=(1,), dtype="float32")
v0 = relay.clip(x, a_min=1.0, a_max=2147483647.0)
v1 = relay.cast(v0, dtype="int32")
v2 = relay.cast(v1, dtype="float32")
mod = tvm.IRModule({"main": relay.Function([x], v2)})
mod = relay.transform.InferType()(mod)

with tvm.transform.PassContext(opt_level=0):
    run = relay.create_executor("graph", mod=mod, target="llvm").evaluate()
result = run(np.array([1.5], "float32"))

expected = np.array([1.0], "float32")
np.testing.assert_array_equal(result.numpy(), expected)
