"""A linear model of one sample, with no batch dimension."""

import numpy as np
import tvm
from tvm import relay

rng = np.random.default_rng(0)
sample = relay.var("sample", shape=(3,))
centred = sample - relay.const(rng.normal(size=3), "float32")
score = relay.nn.dense(centred, relay.const(rng.normal(size=(1, 3)), "float32"))

with tvm.transform.PassContext(opt_level=3):
    relay.build(tvm.IRModule.from_expr(relay.sigmoid(score)), target="llvm")
