"""A broadcast to an int64 shape, fused with the argmax after it."""

import numpy as np
import tvm
from tvm import relay

votes = relay.var("votes", shape=(2, 3), dtype="int32")
quorum = relay.var("quorum", shape=(1, 3), dtype="int32")
margin = votes - relay.broadcast_to(relay.abs(quorum), relay.const([2, 3], "int64"))
mod = tvm.IRModule.from_expr(relay.Function([votes, quorum], relay.argmax(margin, axis=[1])))

elect = relay.create_executor("graph", mod=mod, target="llvm").evaluate()
elect(np.array([[1, 5, 2], [7, 0, 3]], "int32"), np.full((1, 3), 4, "int32"))
