"""An importer's int64 shape in a broadcast that changes nothing, before argmax."""

import tvm
from tvm import relay

logits = relay.var("logits", shape=(4, 3), dtype="float64")
scores = relay.broadcast_to(relay.tanh(logits), relay.const([4, 3], "int64"))
outputs = relay.Tuple([relay.exp(scores), relay.argmax(scores, axis=[0])])

relay.build(tvm.IRModule.from_expr(outputs), target="llvm")
