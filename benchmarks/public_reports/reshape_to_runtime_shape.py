"""A reshape to a shape that has been a tensor, under the target's own pipeline."""

import tvm
from tvm import relax

rows = relax.Var("rows", relax.TensorType((tvm.tirx.Var("count", "int64"), 5), "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [rows], pure=False):
    sizes = builder.emit(relax.op.shape_to_tensor(relax.op.shape_of(rows)))
    shape = builder.emit(relax.op.tensor_to_shape(sizes))
    with builder.dataflow():
        result = builder.emit_output(relax.op.reshape(relax.op.exp(relax.op.negative(rows)), shape))
    builder.emit_func_output(result)

target = tvm.target.Target("llvm")
relax.build(builder.get(), target=target, relax_pipeline=relax.get_default_pipeline(target))
