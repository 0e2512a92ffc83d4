import os

os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs

import numpy as np
import tvm
from tvm import relay

fn_f0 = relay.GlobalVar("f0")
x = relay.var("x", shape=(1,), dtype="float32")
v0 = relay.TupleGetItem(relay.Tuple([fn_f0, x]), 0)
v1 = relay.Call(v0, [x])
v2 = relay.Call(v1, [x])
p0 = relay.var("p", shape=(1,), dtype="float32")
p1 = relay.var("p", shape=(1,), dtype="float32")
c0 = relay.const(np.array([1.0], "float32"))
v3 = relay.Function([p1], c0)
mod = tvm.IRModule()
mod[fn_f0] = relay.Function([p0], v3, relay.FuncType([relay.TensorType((1,), "float32")], relay.TensorType((1,), "float32")))
mod["main"] = relay.Function([x], v2)
mod = relay.transform.InferType()(mod)

with tvm.transform.PassContext(opt_level=0):
    run = relay.create_executor("debug", mod=mod, target="llvm").evaluate()
