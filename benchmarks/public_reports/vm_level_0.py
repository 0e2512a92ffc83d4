"""A perceptron on the vm, with optimization off."""

import numpy as np
import tvm
from tvm import relay

rng = np.random.default_rng(0)
features = relay.var("features", shape=(2, 8))
hidden = relay.nn.relu(relay.nn.dense(features, relay.const(rng.normal(size=(6, 8)), "float32")))
scores = relay.nn.softmax(relay.nn.dense(hidden, relay.const(rng.normal(size=(3, 6)), "float32")))

with tvm.transform.PassContext(opt_level=0):
    relay.vm.compile(tvm.IRModule.from_expr(scores), target="llvm")
