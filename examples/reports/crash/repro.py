import os

os.environ["TOPHUB_LOCATION"] = "NONE"  # no download of tuning logs

import numpy as np
import tvm
from tvm import relay

x = relay.var("x", shape=(1,), dtype="float32")
v0 = relay.nn.l2_normalize(x, eps=1.0)
mod = tvm.IRModule({"main": relay.Function([x], v0)})
mod = relay.transform.InferType()(mod)

with tvm.transform.PassContext(opt_level=0):
    mod = relay.transform.ConvertLayout(desired_layouts={"nn.global_avg_pool2d": ["NCHW"]})(mod)
