"""A positional encoding of any number of points."""

import numpy as np
import tvm
from tvm import relay

points = relay.var("points", shape=(relay.Any(), 3))
bands = relay.const(np.array([1, 2, 4], "float32"))
angles = relay.expand_dims(points, axis=2) * bands
encoding = relay.concatenate([relay.sin(angles), angles], axis=2)

with tvm.transform.PassContext(opt_level=3):
    relay.vm.compile(tvm.IRModule.from_expr(encoding), target="llvm")
