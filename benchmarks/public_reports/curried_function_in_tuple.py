"""A function that returns a function, kept in a tuple and run by the interpreter."""

import numpy as np
import tvm
from tvm import relay

x = relay.var("x", shape=(3,))
scale, value = relay.var("scale", shape=(3,)), relay.var("value", shape=(3,))
make_scaler = relay.Function([scale], relay.Function([value], value * scale))
table = relay.Tuple([make_scaler, relay.abs(x)])
scaler = relay.TupleGetItem(table, 0)(relay.exp(x))
mod = tvm.IRModule.from_expr(relay.Function([x], relay.Call(scaler, [relay.TupleGetItem(table, 1)])))

relay.create_executor("debug", mod=mod, target="llvm").evaluate()(np.ones(3, "float32"))
