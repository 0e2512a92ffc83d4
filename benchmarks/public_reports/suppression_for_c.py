"""The end of a detector, built as C for a microcontroller."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.backend import Executor, Runtime

raw = relay.var("raw", shape=(1, 10, 6))
boxes = relay.clip(raw * relay.const(np.float32(0.5)), 0, 1)
valid = relay.vision.get_valid_counts(boxes, score_threshold=0.1)
kept = relay.vision.non_max_suppression(valid[1], valid[0], valid[2], max_output_size=4, return_indices=False)
corners = relay.strided_slice(kept, [0, 0, 2], [1, 4, 6])

executor = Executor("aot", {"unpacked-api": True, "interface-api": "c"})
with tvm.transform.PassContext(opt_level=3, config={"tir.disable_vectorize": True}):
    relay.build(tvm.IRModule.from_expr(corners), target="c", executor=executor, runtime=Runtime("crt"))
