"""Softplus with a beta of 0, which is infinite everywhere."""

import tvm
from tvm import relay

x = relay.var("x", shape=(3, 5), dtype="float64")
beta = relay.const(0, "float64")
softplus = relay.log(relay.exp(x * beta) + relay.const(1, "float64")) / beta

with tvm.transform.PassContext(opt_level=3):
    relay.build(tvm.IRModule.from_expr(softplus), target="llvm")
