"""A dense layer whose result is broadcast to three dimensions in the same kernel."""

import numpy as np
import tvm
from tvm import relay

rng = np.random.default_rng(0)
query = relay.var("query", shape=(1, 4))
memory = relay.var("memory", shape=(1, 6))
gate = relay.sigmoid(memory)
gated = gate * relay.nn.dense(query, relay.const(rng.normal(size=(6, 4)), "float32"))

relay.build(tvm.IRModule.from_expr(relay.expand_dims(gate, axis=1) + gated), target="llvm")
