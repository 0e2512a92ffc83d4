"""Stands for a vendor's package: it registers an operator with TVM, and has a pass."""

import tvm
from tvm import relay, te, topi

relay.op.op.register("acme.squared_difference")
OP = relay.op.get("acme.squared_difference")
OP.set_num_inputs(2)
OP.add_type_rel("Broadcast")
relay.op.register_pattern(OP.name, relay.op.OpPattern.BROADCAST)
relay.op.op.register_stateful(OP.name, False)


@relay.op.register_compute(OP.name)
def compute(attrs, inputs, out_type):
    difference = topi.subtract(*inputs)
    return [te.compute(difference.shape, lambda *at: difference[at] * difference[at], tag="elemwise")]


relay.op.op.register_broadcast_schedule(OP.name)


def squared_difference(x, y):
    return relay.Call(OP, [x, y])


@relay.transform.function_pass(opt_level=0)
class DropDoubleRounding:
    """Has a fault for the campaign to find: it takes `floor(ceil(x))` for `floor(x)`."""

    def transform_function(self, function, mod, context):
        return Rounding().visit(function)


class Rounding(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)
        if is_rounding(call) and is_rounding(call.args[0]):
            return relay.Call(call.op, call.args[0].args)
        return call


def is_rounding(expression):
    is_call = isinstance(expression, relay.Call) and isinstance(expression.op, tvm.ir.Op)
    return is_call and expression.op.name in ("floor", "ceil")
